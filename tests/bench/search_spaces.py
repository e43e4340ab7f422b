#!/usr/bin/env python3
"""Times the building of spaces defined in the T1 format, beside Kernel Tuner (from PyPI).

Our time is that of a whole `tune --dry-run` process, and Kernel Tuner's that of one call in a
process that has it loaded. A T1 file's values are Python, which this runs: trust the file.
"""

import json
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from kernel_tuner.searchspace import Searchspace
from search_common import HERE, parser, run_json

REPEATS = 5


def timed(build: Callable[[], int]) -> tuple[int, float]:
    """The number of valid points, and the median seconds."""
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        count = build()
        times.append(time.perf_counter() - start)
    return count, median(times)


def lua_list(values: list) -> str:
    return "{" + ", ".join(map(json.dumps, values)) + "}"


def compare(tune: Path, path: Path, templates: Path) -> None:
    definition = json.loads(path.read_text())["ConfigurationSpace"]
    params = {item["Name"]: eval(item["Values"]) for item in definition["TuningParameters"]}
    conditions = [item["Expression"] for item in definition["Conditions"]]
    lua_params = ", ".join(f"{name} = {lua_list(values)}" for name, values in params.items())
    lua_conditions = lua_list([text.replace("!=", "~=") for text in conditions])
    (templates / "matvec/simd/tiled.lua").write_text(
        f"return {{ params = {{ {lua_params} }}, constraints = {lua_conditions} }}\n"
    )

    command = [tune, "--target", "cpu", "matvec", "--templates", templates, "--dry-run"]
    count, ours = timed(lambda: run_json(*command)[0]["variants"])
    peer_count, theirs = timed(lambda: Searchspace(params, conditions, max_threads=1024).size)
    if count != peer_count:
        raise SystemExit(f"{path.name}: {count} points, but Kernel Tuner has {peer_count}")
    print(f"{path.stem:<16}{count:9}{ours:9.3f} s{theirs:12.3f} s{theirs / ours:7.1f}x")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("definitions", type=Path, nargs="+", metavar="SPACE.json")
    args = options.parse_args()
    print(f"{'space':<16}{'points':>9}{'tune':>11}{'Kernel Tuner':>14}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(HERE / "ops/matvec", Path(folder, "matvec"))
        for path in args.definitions:
            compare(args.tune, path, Path(folder))


if __name__ == "__main__":
    main()
