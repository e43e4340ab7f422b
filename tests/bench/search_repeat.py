#!/usr/bin/env python3
"""Do independent runs find equally good winners, on a quiet machine and under bursts of load?

Tunes one knn shape five times each way, bakes each winner, and times all of them together in
interleaved rounds. Finished runs stay in FOLDER, so the same command resumes.
"""

import ctypes
import multiprocessing
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from common.commands import parser, run, run_json

HERE = Path(__file__).resolve().parent
SIZES = {"n": 100000, "dim": 128, "queries": 256, "k": 32}
RUNS = 5
CALLS = 6


def make_bursts() -> None:
    """Copies memory on one core for 0.1 to 2 s at a time, about a third of the time."""
    block = np.ones(1 << 23)
    while True:
        time.sleep(random.uniform(0.2, 4))
        end = time.monotonic() + random.uniform(0.1, 2)
        while time.monotonic() < end:
            block.copy()


@contextmanager
def bursty_load() -> Iterator[None]:
    process = multiprocessing.Process(target=make_bursts, daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()


def tune_once(tune: Path, folder: Path, budget: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("tune.db*"):
        stale.unlink()
    shape = ",".join(f"{name}={size}" for name, size in SIZES.items())
    db = ["--db", folder / "tune.db"]
    with bursty_load() if folder.name.startswith("loaded") else nullcontext():
        run(tune, "--target", "cpu", "knn", "--shape", shape, "--budget", budget, *db)
    run(tune, "bake", "knn", "-o", folder / "tuned.h", *db)


def load_winner(folder: Path) -> Any:
    library = folder.resolve() / "winner.so"
    if not library.exists():
        flags = ["-O2", "-std=c11", "-fPIC", "-shared", "-pthread", "-I", folder]
        run("cc", *flags, HERE / "search_repeat.c", "-o", library, "-lm")
    function = ctypes.CDLL(str(library)).time_calls
    function.restype = ctypes.c_double
    return function


def time_together(folders: list[Path], rounds: int) -> dict[Path, float]:
    """Each winner's median time, after allowing for how slow each round was as a whole."""
    generator = np.random.default_rng(0)
    vectors = generator.standard_normal((SIZES["n"] + SIZES["queries"], SIZES["dim"]), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    outputs = [np.zeros((SIZES["queries"], SIZES["k"]), kind) for kind in (np.float32, np.int64)]
    arrays = [np.array(list(SIZES.values()), np.int64), vectors, vectors[SIZES["n"] :], *outputs]
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]
    winners = [load_winner(folder) for folder in folders]

    times = np.zeros((rounds, len(winners)))
    for row in times:
        for index in generator.permutation(len(winners)):
            row[index] = winners[index](*pointers, CALLS)
    if times.min() < 0:
        raise SystemExit("a baked winner failed")
    relative = times / np.median(times, axis=1, keepdims=True)
    return dict(zip(folders, np.median(relative, axis=0) * np.median(times), strict=True))


def report(tune: Path, times: dict[Path, float]) -> None:
    query = "SELECT template, params, (SELECT count(*) FROM results) AS tried FROM winners"
    for folder, milliseconds in times.items():
        winner = run_json(tune, "sql", query, "--db", folder / "tune.db")[0]
        print(f"{folder.name:<9}{milliseconds:8.3f} ms  of {winner['tried']:4}", end="  ")
        print(winner["template"], winner["params"])
    for kind in ("quiet", "loaded"):
        group = [value for folder, value in times.items() if folder.name.startswith(kind)]
        if group:
            print(f"{kind}: the slowest of {len(group)} winners takes", end=" ")
            print(f"{max(group) / min(group) - 1:.1%} longer than the fastest")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("folder", type=Path, metavar="FOLDER")
    options.add_argument("--budget", default="2m")
    options.add_argument("--rounds", type=int, default=40)
    options.add_argument("--step", action="store_true", help="do one missing run, and stop")
    options.add_argument("--report", action="store_true", help="time only the finished runs")
    args = options.parse_args()

    folders = [args.folder / f"{kind}{i}" for i in range(RUNS) for kind in ("quiet", "loaded")]
    for folder in folders:
        if not args.report and not (folder / "tuned.h").exists():
            tune_once(args.tune, folder, args.budget)
            if args.step:
                return
    finished = sorted(folder for folder in folders if (folder / "tuned.h").exists())
    report(args.tune, time_together(finished, args.rounds))


if __name__ == "__main__":
    main()
