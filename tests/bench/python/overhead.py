"""Times calls through an untuned Python package, beside the same header from C, FAISS and NumPy.

    taskset -c 0 overhead.py

Needs faiss-cpu. The times are the process's processor time, so they mean most on one core.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common import THREADS, commands, packages, peers, timing
from common.header import Header

# isort: split
import numpy as np

L2 = 1
# n, dim, queries and k.
SEARCHES = (16, 8, 1, 1), (1000, 64, 1, 10), (20000, 128, 1, 10), (20000, 128, 256, 10)
SIDES = 4, 64, 512


def install(tune: Path) -> tuple[Any, Header]:
    choices = "knn", "gemm", "--only", "metric=l2,type=f32,ta=0,tb=0"
    tuned = packages.install(packages.bake(tune, "--untuned", *choices))
    return tuned, Header(packages.library(tuned), "cpu", THREADS)


def report(title: str, in_c: timing.Contestant, rounds: int, **calls: Callable[[], object]) -> None:
    contestants = {"C": in_c} | {name: timing.repeated(call) for name, call in calls.items()}
    times = timing.race(contestants, rounds, least=0.002, fewest=4, clock=time.process_time)
    cells = " | ".join(f"{1e6 * taken:.2f}" for taken in times.values())
    print(f"| {title} | {cells} | {times['new'] / times['C']:.3f} |", flush=True)


def search(tuned: Any, header: Header, rounds: int, n: int, dim: int, count: int, k: int) -> None:
    rows = np.random.default_rng(0).standard_normal((n + count, dim), np.float32)
    db, queries = rows[:n], rows[n:]
    index, flat = tuned.Knn(db, "l2"), peers.faiss_index(db, "l2")
    out = index.run(queries, k)
    np.testing.assert_allclose(out[0], flat.search(queries, k)[0], rtol=1e-4)
    handle = header.prepare("knn", db, L2)
    report(
        f"`knn` n={n}, dim={dim}, queries={count}, k={k}",
        header.contestant_in_c("knn_run", queries, *out, first=handle),
        rounds,
        out=lambda: index.run(queries, out=out),
        new=lambda: index.run(queries, k),
        peer=lambda: flat.search(queries, k),
    )
    header.free("knn", handle)


def multiply(tuned: Any, header: Header, rounds: int, side: int) -> None:
    a, b, c = np.random.default_rng(0).standard_normal((3, side, side), np.float32)
    np.testing.assert_allclose(tuned.gemm(a, b), a @ b, atol=1e-3)
    report(
        f"`gemm` {side} x {side}",
        header.contestant_in_c("gemm", 0, 0, 1.0, 0.0, a, b, c),
        rounds,
        out=lambda: tuned.gemm(a, b, out=c),
        new=lambda: tuned.gemm(a, b),
        peer=lambda: a @ b,
    )


def main() -> None:
    parser = commands.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=201)
    options = parser.parse_args()
    tuned, header = install(options.tune)
    print("| microseconds | C | with `out=` | Python | FAISS or NumPy | Python over C |")
    print("|---" * 6 + "|")
    for sizes in SEARCHES:
        search(tuned, header, options.rounds, *sizes)
    for side in SIDES:
        multiply(tuned, header, options.rounds, side)


if __name__ == "__main__":
    main()
