#!/usr/bin/env python3
"""Variants verified and timed each second on a small AVX2 kernel, beside Kernel Tuner (from PyPI).

Our side is a whole `tune` process with the default search and batches, a new database and an empty
cache folder; its finals count against it. Kernel Tuner compiles the same function with the same
flags, for a random few of the same variants, and its start-up is left out.
"""

import json
import os
import random
import tempfile
import time
import warnings
from contextlib import chdir
from pathlib import Path

import kernel_tuner
import numpy as np
from common.commands import parser, run, run_json

HERE = Path(__file__).resolve().parent
SIZE = 512
OP = ["matvec", "--templates", HERE / "ops", "--shape", f"rows={SIZE},cols={SIZE}"]

# Kernel Tuner's C back end has the function time itself.
PEER_SOURCE = """
#include <stdint.h>
#include <string.h>
#include <time.h>
#define TUNED_V(name) name
%s
float matvec(float *y, const float *a, const float *x, int64_t size) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    multiply(a, x, y, size, size);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (end.tv_sec - start.tv_sec) * 1e3f + (end.tv_nsec - start.tv_nsec) / 1e6f;
}
// C needs no extern "C", and this line keeps Kernel Tuner from adding it.
"""


def run_tune(tune: Path, evaluations: int) -> tuple[list[dict], float]:
    """The parameters of the variants that were verified and timed, and the seconds."""
    start = time.perf_counter()
    run(tune, "--target", "cpu", *OP, "--evals", evaluations, "--db", "rate.db")
    seconds = time.perf_counter() - start
    query = "SELECT params FROM results WHERE status IN ('ok', 'slow') AND time_ms IS NOT NULL"
    rows = [row["params"] for row in run_json(tune, "sql", query, "--db", "rate.db")]
    return [json.loads(row) if isinstance(row, str) else row for row in rows], seconds


def kernel_text(tune: Path, params: dict) -> str:
    narrow = ",".join(f"{name}={value}" for name, value in params.items())
    text = run(tune, "show", *OP, "--params", narrow)
    return text[text.rindex("#include <immintrin.h>") : text.index("static int TUNED_V(run)")]


def run_peer(texts: list[str]) -> float:
    generator = np.random.default_rng(0)
    a = generator.uniform(-1, 1, (SIZE, SIZE)).astype(np.float32)
    x = generator.uniform(-1, 1, SIZE).astype(np.float32)
    # The file's suffix has it compiled as C, which is faster than its default of C++.
    variants = "".join(f"#if variant == {i}\n{text}\n#endif\n" for i, text in enumerate(texts))
    Path("matvec.c").write_text(PEER_SOURCE % variants)
    warnings.filterwarnings("ignore", "None of the tunable parameters")
    start = time.perf_counter()
    results, _ = kernel_tuner.tune_kernel(
        "matvec",
        "matvec.c",
        SIZE,
        [np.zeros(SIZE, np.float32), a, x, np.int64(SIZE)],
        {"variant": list(range(len(texts)))},
        lang="C",
        compiler="cc",
        compiler_options=["-O2", "-std=c11", "-D_POSIX_C_SOURCE=199309L"],
        answer=[a @ x, None, None, None],
        atol=1e-3,
        quiet=True,
    )
    seconds = time.perf_counter() - start
    if sum(isinstance(result["time"], float) for result in results) != len(texts):
        raise SystemExit("Kernel Tuner did not time every variant")
    return seconds


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--evals", type=int, nargs="+", default=[100, 300])
    options.add_argument("--peer-evals", type=int, default=20)
    args = options.parse_args()
    tune = args.tune.resolve()

    rates = {}
    for evaluations in args.evals:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ["XDG_CACHE_HOME"] = folder
            variants, seconds = run_tune(tune, evaluations)
            rates[f"tune, {len(variants)} variants"] = len(variants) / seconds
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        chosen = random.Random(0).sample(variants, args.peer_evals)
        peer = len(chosen) / run_peer([kernel_text(tune, params) for params in chosen])
    print(f"{'Kernel Tuner ' + kernel_tuner.__version__:<24}{peer:7.1f} a second")
    for name, rate in rates.items():
        print(f"{name:<24}{rate:7.1f} a second{rate / peer:7.1f}x")


if __name__ == "__main__":
    main()
