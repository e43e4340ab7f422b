"""Times the installed package `tuned` on drawn shapes, beside FAISS and NumPy, and checks answers.

    tune bake --untuned knn gemm --format python -o DIR && pip install ./DIR faiss-cpu
    compare.py knn gemm [--avx2]

--avx2 holds our kernels, FAISS and its BLAS to AVX2. Every call allocates its outputs.
"""

import itertools
import os
import statistics
import sys
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common import commands, peers
from common.data import embeddings, noise
from common.drawn import draw
from common.timing import race, repeated

# isort: split
import numpy as np

CHECKED_QUERIES = 2
FIXED = {"knn": {}, "gemm": {"type": "f32", "ta": 0, "tb": 0}}


def check_search(rows: np.ndarray, queries: np.ndarray, metric: str, ids: np.ndarray) -> None:
    """The rows have unit length, so every metric ranks as the inner product does, to rounding."""
    asked = queries[:CHECKED_QUERIES].astype(np.float64)
    exact = np.hstack([asked @ part.T for part in np.array_split(rows, 1 + rows.size // 10**6)])
    found = np.take_along_axis(exact, ids[:CHECKED_QUERIES], 1)
    best = -np.sort(np.partition(-exact, ids.shape[1] - 1)[:, : ids.shape[1]])
    np.testing.assert_allclose(found, best, rtol=0, atol=2e-6, err_msg=metric)


def knn(tuned: Any, n: int, dim: int, queries: int, k: int, metric: str) -> dict[str, Any]:
    rows, asked = embeddings(n, dim), embeddings(queries, dim, 1)
    index = tuned.Knn(rows, metric, keeps_input=True)
    check_search(rows, asked, metric, index.run(asked, k)[1])
    theirs = peers.faiss_searches(peers.faiss_index(rows, metric), asked, k)
    return {"tuned": repeated(lambda: index.run(asked, k))} | theirs


def gemm(tuned: Any, m: int, n: int, k: int, **_: object) -> dict[str, Any]:
    a, b = noise((m, k)), noise((k, n), seed=1)
    np.testing.assert_allclose(tuned.gemm(a, b), a @ b, rtol=0, atol=1e-6 * k)
    return {"tuned": repeated(lambda: tuned.gemm(a, b)), "NumPy": repeated(lambda: a @ b)}


def main() -> None:
    parser = commands.parser(__doc__)
    parser.add_argument("ops", nargs="+", choices=FIXED)
    parser.add_argument("--avx2", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--shapes", type=int, default=40)
    parser.add_argument("--most-bytes", type=float, default=1e9)
    options = parser.parse_args()
    if options.avx2:
        os.environ.update(TUNED_TARGET="avx2", FAISS_SIMD_LEVEL="AVX2", FAISS_OPT_LEVEL="AVX2")
    import tuned

    for op in options.ops:
        ratios = []
        drawn = draw(options.tune, op, options.seed, FIXED[op], options.most_bytes)
        for shape in itertools.islice(drawn, options.shapes):
            times = race({"knn": knn, "gemm": gemm}[op](tuned, **shape), rounds=3)
            ours = times.pop("tuned")
            ratios.append(min(times.values()) / ours)
            sizes = " ".join(f"{name}={value}" for name, value in shape.items())
            print(f"{op} {sizes}: {1e3 * ours:.3g} ms, {ratios[-1]:.2f}x", flush=True)
        mean = statistics.geometric_mean(ratios)
        print(
            f"{op}: geometric mean {mean:.2f}x, least {min(ratios):.2f}x, most {max(ratios):.2f}x"
        )


if __name__ == "__main__":
    main()
