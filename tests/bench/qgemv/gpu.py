"""Times qgemv through a baked header beside PyTorch's int4 kernel, on an NVIDIA card.

    tune --target nvidia qgemv --db gpu.db \\
        --shape=rows=128256,format={q8_0,q4_0,q4_k,q6_k},act={f32,q8}
    gpu.py TUNE gpu.db [FORMAT,ACT,ROWS,COLS,BATCH...]

Both sides queue 100 calls and wait once. The card's bandwidth is the faster of PyTorch's sum of
2 GiB and the ceiling that `tune roofline` left in the database.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

FORMATS = ["q8_0", "q4_0", "q4_k", "q6_k"]
ACTS = ["f32", "q8"]
CALLS = 100


def output(*command: str | Path | int) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def queued_ms(call: Callable[[], object]) -> float:
    times = []
    for _ in range(9):
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e3 / CALLS)
    return statistics.median(times)


def int4_ms(rows: int, cols: int, batch: int) -> float:
    """Groups of 32, as in Q4_0, with bfloat16 activations and the fastest packing."""
    codes = torch.randint(0, 256, (rows, cols // 2), dtype=torch.uint8, device="cuda")
    scales = torch.rand((cols // 32, rows, 2), dtype=torch.bfloat16, device="cuda")
    x = torch.randn((batch, cols), dtype=torch.bfloat16, device="cuda")
    packings = [torch._convert_weight_to_int4pack(codes, tiles) for tiles in (2, 4, 8)]
    return min(queued_ms(lambda w=w: torch._weight_int4pack_mm(x, w, 32, scales)) for w in packings)


def bandwidth(tune: str, database: str) -> float:
    data = torch.rand(1 << 29, device="cuda")
    query = "SELECT rate FROM ceilings WHERE backend = 'opencl' AND kind = 'read'"
    stored = json.loads(output(tune, "sql", "--db", database, "--json", query))
    return max([data.nbytes / queued_ms(data.sum) / 1e6] + [row["rate"] for row in stored])


def main(tune: str, database: str, *cases: str) -> None:
    ceiling = bandwidth(tune, database)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}: {ceiling:.0f} GB/s")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "queued"
        output(tune, "bake", "--db", database, "-o", f"{folder}/tuned.h", "qgemv")
        source = Path(__file__).with_name("queued.c")
        flags = ["-O2", "-std=c11", "-DTUNED_IMPLEMENTATION", f"-I{folder}"]
        output("cc", *flags, source, "-o", program, "-lm", "-pthread")
        for case in cases or [f"{name},{act},128256,2048,1" for name in FORMATS for act in ACTS]:
            name, act, *sizes = case.split(",")
            words = output(program, FORMATS.index(name), ACTS.index(act), *sizes).split()
            ours, rate = float(words[0]), int(words[1]) / float(words[0]) / 1e6
            line = f"{case:24} {ours:.4f} ms {rate:5.0f} GB/s {rate / ceiling:4.0%}"
            if name == "q4_0":
                theirs = int4_ms(*map(int, sizes))
                line += f"  PyTorch {theirs:.4f} ms, {theirs / ours:.2f}x"
            print(line, *words[3:], flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
