"""Times qgemv through a baked header beside its peer, and measures its error.

    compare.py tune                 tune the shapes below into --db
    compare.py sweep                batch 1 on weights far larger than the cache, beside plain reads
    compare.py cached               8192 x 2048, batch 1
    compare.py prompts              8192 x 2048, batch 32 and 512
    compare.py q4_0,q8,896,4864,7   any format, act, rows, cols and batch

The processor's peer is ggml under $GGML_PREFIX. Any other target is an NVIDIA GPU, where the peers
are PyTorch's int4 kernel, and for prompts a float16 product with weights that it has decoded.
"""

import argparse
import itertools
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common import THREADS, commands, peers
from common.data import ACTS, FORMATS, decoded, noise, quantised
from common.header import Header, bake
from common.timing import Contestant, race, repeated_in_c

# isort: split
import numpy as np

SWEEP_BYTES, GPU_SWEEP_ROWS, JUDGED_ROWS = 512 << 20, 128256, 256

Case = tuple[str, str, int, int, int]


def cases(step: str, on_gpu: bool) -> list[Case]:
    def sweep_rows(name: str) -> int:
        values, size, _ = FORMATS[name]
        return GPU_SWEEP_ROWS if on_gpu else -(-SWEEP_BYTES * values // (2048 * size * 64)) * 64

    steps = {
        "sweep": [(name, act, sweep_rows(name), 2048, 1) for name in FORMATS for act in ACTS],
        "cached": [(name, "q8", 8192, 2048, 1) for name in FORMATS],
        "prompts": [(name, "q8", 8192, 2048, batch) for name in FORMATS for batch in (32, 512)],
    }
    steps["tune"] = steps["sweep" if on_gpu else "cached"] + steps["prompts"]
    words = step.split(",")
    return steps.get(step) or [(words[0], words[1], *map(int, words[2:]))]


def reads(size: int, on_gpu: bool) -> tuple[dict[str, Contestant], int]:
    """Ways to read memory, and how many bytes they read."""
    if on_gpu:
        import torch

        data = torch.rand(1 << 29, device="cuda")
        return {"read": peers.queued(data.sum)}, data.nbytes
    source = Path(__file__).with_name("reads.c").read_text()
    read, lines = commands.build(source, "-march=native", "-fopenmp").read_lines, noise(size // 4)
    return {
        f"read {way}": repeated_in_c(read, lines, size // 64, THREADS, *way)
        for way in itertools.product((1, 2, 4), (0, 32))
    }, size


def gpu_peers(name: str, weights: np.ndarray, x: np.ndarray) -> dict[str, Contestant]:
    import torch

    found = peers.torch_int4(len(weights), *x.shape[::-1]) if name == "q4_0" else {}
    if len(x) > 1:
        halves = [torch.from_numpy(array).cuda().half() for array in (x, decoded(name, weights))]
        found["PyTorch float16"] = peers.queued(lambda: halves[0].mm(halves[1].T))
    return found


def error(name: str, weights: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    exact = x @ decoded(name, weights[-JUDGED_ROWS:]).astype(np.float64).T
    return np.linalg.norm(y[:, -JUDGED_ROWS:] - exact) / np.linalg.norm(exact)


def compare(options: argparse.Namespace, header: Header, case: Case, sweeps: bool) -> None:
    (name, act, rows, cols, batch), on_gpu = case, options.target != "cpu"
    weights, y = quantised(name, rows, cols), noise((batch, rows))
    x = np.random.default_rng(1).standard_normal((batch, cols), np.float32)
    handle = header.prepare("qgemv", weights, list(FORMATS).index(name), ACTS.index(act))
    if on_gpu:
        held = header.upload(x), header.upload(y)
        ours = header.contestant(header.bind("qgemv_run", *held, first=handle))
        others = gpu_peers(name, weights, x)
    else:
        ours = header.contestant_in_c("qgemv_run", x, y, first=handle)
        others = {"ggml": peers.Ggml(name, weights, x)}
    readers, read_bytes = reads(weights.nbytes, on_gpu) if sweeps else ({}, 0)
    times = race({"ours": ours, **others, **readers}, options.rounds, pin=not on_gpu)

    work, unit = (2 * rows * cols * batch, "Gop/s") if batch > 1 else (weights.nbytes, "GB/s")
    rate = work / times["ours"]
    line = f"{','.join(map(str, case)):24} {times['ours'] * 1e6:8.1f} us {rate / 1e9:6.0f} {unit:5}"
    line += f"  error {error(name, weights, x, header.download(held[1]) if on_gpu else y):.1e}"
    if others:
        peer = min(others, key=times.__getitem__)
        line += f"  {times[peer] / times['ours']:.2f}x {peer}"
        line += "" if on_gpu else f" (error {error(name, weights, x, others[peer].answer()):.1e})"
    if readers:
        line += f"  {rate / read_bytes * min(times[reader] for reader in readers):.0%} of reads"
    print(f"{line}  {header.variant.split()[1]}" + "*" * ("untuned" in header.variant), flush=True)
    header.free("qgemv", handle)
    if on_gpu:
        header.release(*held)


def main() -> None:
    parser = commands.parser(__doc__)
    parser.add_argument("steps", nargs="+")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--db", type=Path, default="results/qgemv-bench.db")
    parser.add_argument("--budget", default="60s")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_intermixed_args()
    for step in options.steps:
        chosen = cases(step, options.target != "cpu")
        if step == "tune":
            shapes = (
                "--shape=format={},act={},rows={},cols={},batch={}".format(*c) for c in chosen
            )
            where = "--target", options.target, "--db", options.db
            print(commands.run(options.tune, *where, "qgemv", "--budget", options.budget, *shapes))
            continue
        text = bake(options.tune, options.db, "qgemv", "--target", options.target)
        header = Header(text, options.target, THREADS)
        for case in chosen:
            compare(options, header, case, step == "sweep")


if __name__ == "__main__":
    main()
