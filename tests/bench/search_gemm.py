#!/usr/bin/env python3
"""What a minute of tuning finds for the example sgemm, beside four minutes of Kernel Tuner.

Both search the same space on the same OpenCL device, each seed from empty compiler caches. Kernel
Tuner checks no results, which saves it time. Then every configuration that was found is built by
PyOpenCL, checked against NumPy, and timed in turns with the others.
"""

import argparse
import fcntl
import functools
import json
import os
import random
import re
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import kernel_tuner
import numpy as np
import pyopencl as cl
from common.commands import parser, run, run_json
from common.timing import Contestant, race, repeated
from kernel_tuner.core import DeviceInterface
from kernel_tuner.searchspace import Searchspace

EXAMPLE = Path(__file__).resolve().parents[2] / "docs/examples/ops/sgemm"
ALPHA, BETA = 2, 0.5

TILES, ITEMS, WIDTHS, SWITCH = [16, 32, 64, 128], [8, 16, 32], [1, 2, 4, 8], [0, 1]
PARAMS = {
    **dict.fromkeys(["TILE_M", "TILE_N"], TILES),
    "TILE_K": [16, 32],
    "UNROLL": [1, 2, 4, 8],
    **dict.fromkeys(["ITEMS_M", "ITEMS_N", "LOADERS_A", "LOADERS_B"], ITEMS),
    **dict.fromkeys(["WIDTH_M", "WIDTH_N"], WIDTHS),
    **dict.fromkeys(["STRIDED_M", "STRIDED_N", "STAGE_A", "STAGE_B"], SWITCH),
}
RESTRICTIONS = [
    "TILE_M % (ITEMS_M * WIDTH_M) == 0",
    "TILE_N % (ITEMS_N * WIDTH_N) == 0",
    "TILE_M % (LOADERS_A * WIDTH_M) == 0",
    "TILE_N % (LOADERS_B * WIDTH_N) == 0",
    "TILE_K % (ITEMS_M * ITEMS_N // LOADERS_A) == 0",
    "TILE_K % (ITEMS_M * ITEMS_N // LOADERS_B) == 0",
    "STAGE_A == 1 or LOADERS_A == ITEMS_M",
    "STAGE_B == 1 or LOADERS_B == ITEMS_N",
    "TILE_M * TILE_N <= 128 * ITEMS_M * ITEMS_N",
]


@dataclass
class Found:
    params: dict[str, int]
    tried: int
    seconds: float


def take_turns(lock: Path) -> None:
    """Lets Kernel Tuner's searches share a device: one times a kernel while the others compile."""
    benchmark = DeviceInterface.benchmark

    def alone(*arguments: Any, **named: Any) -> Any:
        with lock.open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            return benchmark(*arguments, **named)

    DeviceInterface.benchmark = alone


def kernel_source() -> str:
    parts = [(EXAMPLE / f"{name}.opencl").read_text() for name in ("common", "tiles", "product")]
    return "".join(re.findall(r'R"\((.*?)\)"\n', "".join(parts), re.DOTALL))


def kernel_arguments(size: int) -> list[Any]:
    a, b, c = np.random.default_rng(0).uniform(-1, 1, (3, size, size)).astype(np.float32)
    count, offset = np.int32(size), np.int32(0)
    scaled = [np.float32(ALPHA), a, offset, count, b, offset, count, np.float32(BETA)]
    return [count, count, count, *scaled, c, offset, count]


def empty_caches(folder: Path) -> dict[str, str]:
    folder.mkdir()
    return dict.fromkeys(["XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"], str(folder))


def op_options(args: argparse.Namespace) -> list[object]:
    shape = f"m={args.size},n={args.size},k={args.size}"
    return ["--target", args.target, "--templates", EXAMPLE, "sgemm", "--shape", shape]


def run_tune(args: argparse.Namespace, seed: int, folder: Path) -> Found:
    caches, db = empty_caches(folder / f"tune{seed}"), ["--db", folder / f"tune{seed}.db"]
    start = time.perf_counter()
    run(args.tune, *op_options(args), *db, "--budget", f"{args.budget}s", "--seed", seed, **caches)
    seconds = time.perf_counter() - start
    query = "SELECT params, (SELECT count(*) FROM results) AS tried FROM winners"
    (winner,) = run_json(args.tune, "sql", query, *db)
    params = winner["params"]
    params = json.loads(params) if isinstance(params, str) else params
    return Found({name: params[name] for name in PARAMS}, winner["tried"], seconds)


def find_device(name: str) -> tuple[int, int]:
    """The indexes of the platform and the device."""
    for platform_index, platform in enumerate(cl.get_platforms()):
        for index, device in enumerate(platform.get_devices()):
            if device.name.strip() == name:
                return platform_index, index
    raise SystemExit(f"PyOpenCL does not find {name}")


def run_peer(args: argparse.Namespace, device_name: str, folder: Path, seed: int) -> Found:
    """In a process of its own, since a driver reads where its cache is only once."""
    os.environ.update(empty_caches(folder / f"peer{seed}"))
    platform, device = find_device(device_name)
    take_turns(folder / "device.lock")
    random.seed(seed)
    np.random.seed(seed)
    options = {"time_limit": args.peer_budget}
    if args.strategy == "genetic_algorithm":
        options["maxiter"] = 10**6
    start = time.perf_counter()
    with chdir(folder):
        results, _ = kernel_tuner.tune_kernel(
            "sgemm",
            kernel_source(),
            (args.size, args.size),
            kernel_arguments(args.size),
            PARAMS,
            restrictions=RESTRICTIONS,
            block_size_names=["ITEMS_M", "ITEMS_N"],
            grid_div_x=["TILE_M"],
            grid_div_y=["TILE_N"],
            lang="OpenCL",
            platform=platform,
            device=device,
            strategy=args.strategy,
            strategy_options=options,
            cache=f"peer{seed}.json",
            quiet=True,
        )
    seconds = time.perf_counter() - start
    best = min((result for result in results if "__error__" not in result), key=lambda r: r["time"])
    tried = {tuple(result[name] for name in PARAMS) for result in results}
    return Found({name: int(best[name]) for name in PARAMS}, len(tried), seconds)


def contestant(queue: cl.CommandQueue, params: dict[str, int], size: int) -> Contestant:
    defines = "".join(f"#define {name} {value}\n" for name, value in params.items())
    kernel = cl.Program(queue.context, defines + kernel_source()).build().sgemm
    values = kernel_arguments(size)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    arguments = [cl.Buffer(queue.context, flags, hostbuf=v) if v.ndim else v for v in values]
    group = params["ITEMS_M"], params["ITEMS_N"]
    items = size // params["TILE_M"] * group[0], size // params["TILE_N"] * group[1]
    launch = functools.partial(kernel, queue, items, group, *arguments)

    a, b, c = (value for value in values if value.ndim)
    result = np.empty_like(c)
    launch()
    cl.enqueue_copy(queue, result, arguments[-3])
    if not np.allclose(result, ALPHA * (b.T @ a) + BETA * c, rtol=1e-4, atol=2e-3):
        raise SystemExit(f"{params} gives wrong results")
    return repeated(launch, wait=queue.finish)


def report(args: argparse.Namespace, device_name: str, found: dict[str, Found]) -> None:
    platform, device = find_device(device_name)
    queue = cl.CommandQueue(cl.Context([cl.get_platforms()[platform].get_devices()[device]]))
    contestants = {name: contestant(queue, one.params, args.size) for name, one in found.items()}
    times = race(contestants, rounds=9, least=0.05, pin=False)
    print(f"{'':<18}{'seconds':>8}{'tried':>7}{'ms':>9}{'GFLOP/s':>9}  {' '.join(PARAMS)}")
    for name, one in found.items():
        rate = 2 * args.size**3 / times[name] / 1e9
        figures = f"{one.seconds:8.0f}{one.tried:7}{times[name] * 1e3:9.3f}{rate:9.0f}"
        print(f"{name:<18}{figures} ", *one.params.values())
    ratios = [times[f"Kernel Tuner {seed}"] / times[f"tune {seed}"] for seed in args.seeds]
    print("speed of tune's result over Kernel Tuner's:", *(f"{ratio:.3f}" for ratio in ratios))
    print(f"geometric mean: {statistics.geometric_mean(ratios):.3f}")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--target", default="opencl")
    options.add_argument("--size", type=int, default=2048, help="a multiple of 128")
    options.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    options.add_argument("--budget", type=int, default=60, help="tune's seconds")
    options.add_argument("--peer-budget", type=int, default=240, help="Kernel Tuner's seconds")
    options.add_argument("--strategy", default="genetic_algorithm", help="Kernel Tuner's")
    options.add_argument(
        "--together",
        action="store_true",
        help="run Kernel Tuner's seeds at once, which needs a core for each and a GPU",
    )
    options.add_argument("--keep", type=Path, help="a new folder for the databases and caches")
    args = options.parse_args()

    (space,) = run_json(args.tune, *op_options(args), "--dry-run")
    size = Searchspace(PARAMS, RESTRICTIONS, max_threads=1024).size
    if space["variants"] != size:
        raise SystemExit(f"op.lua has {space['variants']} points here, and this script {size}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        found = {f"tune {seed}": run_tune(args, seed, folder) for seed in args.seeds}
        db = folder / f"tune{args.seeds[0]}.db"
        name = run_json(args.tune, "sql", "SELECT device FROM winners", "--db", db)[0]["device"]
        print(f"{name}, {size} points, Kernel Tuner {kernel_tuner.__version__} ({args.strategy})")
        workers = len(args.seeds) if args.together else 1
        with ProcessPoolExecutor(workers, max_tasks_per_child=1) as pool:
            search = functools.partial(run_peer, args, name, folder)
            for seed, one in zip(args.seeds, pool.map(search, args.seeds), strict=True):
                found[f"Kernel Tuner {seed}"] = one
        report(args, name, found)


if __name__ == "__main__":
    main()
