#!/usr/bin/env python3
"""Scores `tune replay` on recorded spaces: the best time there is, over the best time found.

Files named KERNEL_DEVICE.csv warm-start one another when they share a KERNEL.
"""

import csv
import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, stdev

from common.commands import parser, run_json

BUDGETS = (25, 50, 100, 200, 400)


def scores(
    tune: Path, space: Path, seeds: range, most: int, options: list[object]
) -> list[list[float]]:
    """For each seed, the score at each budget. A shorter run is a prefix of a longer one."""
    with space.open() as file:
        times = [float(row["time_ms"] or math.inf) for row in csv.DictReader(file)]

    def score(seed: int) -> list[float]:
        result = run_json(tune, "replay", space, "--evals", most, "--seed", seed, *options)
        found = [times[row] for row in result["tried"]]
        return [min(times) / min(found[:budget]) for budget in BUDGETS if budget <= most]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(score, seeds))


def show(name: str, values: list[float]) -> None:
    print(f"{name:<28}" + "".join(f"{value:7.3f}" for value in values), flush=True)


def summarise(name: str, tables: list[list[list[float]]]) -> None:
    by_seed = [list(map(fmean, zip(*rows, strict=True))) for rows in zip(*tables, strict=True)]
    columns = list(zip(*by_seed, strict=True))
    show(name, [fmean(column) for column in columns])
    show("  standard error", [stdev(column) / math.sqrt(len(column)) for column in columns])


def main() -> None:
    options = parser(__doc__)
    options.add_argument("spaces", type=Path, nargs="+", metavar="SPACE.csv")
    options.add_argument("--seeds", type=int, default=20)
    options.add_argument("--evals", type=int, default=400, choices=BUDGETS)
    args = options.parse_args()
    seeds = range(args.seeds)

    print(f"{'evaluations':<28}" + "".join(f"{n:7}" for n in BUDGETS if n <= args.evals))
    cold, blind, warm = [], [], []
    for space in args.spaces:
        cold.append(scores(args.tune, space, seeds, args.evals, []))
        show(space.stem, list(map(fmean, zip(*cold[-1], strict=True))))
        blind.append(scores(args.tune, space, seeds, args.evals, ["--strategy", "random"]))
        kernel = space.stem.partition("_")[0] + "_"
        others = [path for path in args.spaces if path != space and path.stem.startswith(kernel)]
        if others:
            sources = [word for path in others for word in ("--warm", path)]
            warm.append(scores(args.tune, space, seeds, BUDGETS[0], sources))
    summarise("default", cold)
    summarise("random", blind)
    if warm:
        summarise("warm start", warm)


if __name__ == "__main__":
    main()
