#!/usr/bin/env python3
"""Times the building of spaces defined in the T1 format, beside Kernel Tuner (from PyPI).

Our time runs from starting Lua to having the points in C, and Kernel Tuner's is that of one call in
a process that has it loaded. A T1 file's values are Python, which this runs: trust the file.
"""

import json
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

from common.commands import parser, run
from kernel_tuner.searchspace import Searchspace

HERE = Path(__file__).resolve().parent

REPEATS = 5


def lua(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {lua(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ", ".join(map(lua, value)) + "}"
    return json.dumps(value)


def compare(program: Path, path: Path, templates: Path) -> None:
    definition = json.loads(path.read_text())["ConfigurationSpace"]
    params = {item["Name"]: eval(item["Values"]) for item in definition["TuningParameters"]}
    conditions = [item["Expression"] for item in definition["Conditions"]]

    ours, theirs = [], []
    for _ in range(REPEATS):
        start = time.perf_counter()
        space = Searchspace(params, conditions, max_threads=1024)
        theirs.append(time.perf_counter() - start)

        template = {
            "params": params,
            "constraints": [text.replace("!=", "~=") for text in conditions],
            "default": dict(zip(params, space.list[0], strict=True)),
        }
        (templates / "matvec/simd/tiled.lua").write_text(f"return {lua(template)}\n")
        count, seconds = run(program, templates, "matvec").split()
        if int(count) != space.size:
            raise SystemExit(f"{path.name}: {count} points, but Kernel Tuner has {space.size}")
        ours.append(float(seconds))
    ratio = median(theirs) / median(ours)
    print(f"{path.stem:<16}{count:>9}{median(ours):9.3f} s{median(theirs):12.3f} s{ratio:7.1f}x")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("definitions", type=Path, nargs="+", metavar="SPACE.json")
    args = options.parse_args()
    print(f"{'space':<16}{'points':>9}{'tune':>11}{'Kernel Tuner':>14}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(HERE / "ops/matvec", Path(folder, "matvec"))
        for path in args.definitions:
            compare(args.tune.parent / "tests/bench/search_spaces", path, Path(folder))


if __name__ == "__main__":
    main()
