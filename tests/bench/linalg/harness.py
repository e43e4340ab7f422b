"""What the benchmarks of the processor and of the GPU share."""

import argparse
import statistics
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common import timing
from common.data import TYPES
from common.header import Header
from common.timing import Contestant

# isort: split
import numpy as np

SUM, STATS = 0, 4


def chain(tuned: Header, a: Any, b: Any, r: list[Any], out: Any, total: Any) -> Contestant:
    """The chain of docs/examples/chain.c, with five matrices `r` to work in."""
    return tuned.contestant(
        tuned.bind("gemm", 0, 0, 1.0, 0.0, a, b, r[0]),
        tuned.bind("transpose", r[0], r[1]),
        tuned.bind("add", r[1], r[0], r[2]),
        tuned.bind("gemm", 0, 0, 1.0, 0.0, r[2], r[0], r[3]),
        tuned.bind("reduce", SUM, r[3], total),
        tuned.bind("gemm", 0, 0, 1.0, 0.0, r[3], r[1], r[4]),
        tuned.bind("geam", 1, 0, 1.0, 1.0, r[4], r[2], out),
    )


def race(contestants: dict[str, Contestant], options: argparse.Namespace) -> dict[str, float]:
    kept = {name: run for name, run in contestants.items() if name not in options.without}
    return timing.race(kept, options.rounds)


def report(label: str, times: dict[str, float], work: float, unit: str) -> float:
    """Prints the rates, and returns the first contestant's speed over the best of the others."""
    ours, *others = times.values()
    scale = 1e12 if unit.startswith("T") else 1e9
    rates = "  ".join(f"{name} {work / seconds / scale:.4g}" for name, seconds in times.items())
    ratio = min(others) / ours
    print(f"{label:34} {ours * 1e3:9.4g} ms  {ratio:5.2f}x  {unit}: {rates}", flush=True)
    return ratio


def report_mean(label: str, ratios: Iterable[float]) -> None:
    print(f"{label}, geometric mean: {statistics.geometric_mean(ratios):.2f}x", flush=True)


def assert_close(got: np.ndarray, expected: np.ndarray) -> None:
    tolerance = 200 * np.finfo(got.dtype).eps * np.abs(expected).max()
    np.testing.assert_array_less(np.abs(got - expected).max(), tolerance)


def parse_arguments(description: str | None, parts: Iterable[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("header", type=Path, help="a baked tuned.h")
    parser.add_argument("parts", nargs="+", choices=list(parts))
    parser.add_argument("--sizes", type=int, nargs="+", default=[2048, 3072, 4096, 5120])
    parser.add_argument("--types", nargs="+", choices=list(TYPES), default=list(TYPES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--without", nargs="+", default=[], help="contestants to leave out")
    return parser.parse_args()


# m, n, k, ta, tb: none is among the shapes that are tuned.
ODD_PRODUCTS = (
    (1023, 1025, 1027, 0, 0),
    (1500, 1500, 1500, 1, 0),
    (1500, 1500, 1500, 0, 1),
    (333, 777, 555, 1, 1),
    (8000, 64, 1000, 0, 0),
    (64, 8000, 1000, 0, 0),
    (3000, 3000, 33, 0, 0),
    (50, 50, 50000, 0, 0),
    (5, 3001, 3001, 0, 0),
    (5, 3001, 3001, 0, 1),
    (3001, 1, 3001, 0, 0),
)
