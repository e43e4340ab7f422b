#!/usr/bin/env python3
"""How long `tune --evals 1` takes on a shape that has many stored results.

The results are real variants of a tiny op, with made-up times. The database stays in FOLDER and
only grows, since filling it takes a minute.
"""

import shutil
import time
from pathlib import Path

from common.commands import parser, run

HERE = Path(__file__).resolve().parent

TEMPLATE = """
local v = { 1, 2, 3, 4, 5, 6, 7, 8 }
return { suits = function(setting) return setting.isa.name == "scalar" end,
    params = { passes = { 1 }, a = v, b = v, c = v, d = v, e = v, f = v } }
"""


def main() -> None:
    options = parser(__doc__)
    options.add_argument("folder", type=Path, metavar="FOLDER")
    options.add_argument("--rows", type=int, nargs="+", default=[1, 20000, 200000])
    args = options.parse_args()
    op, filled, copy = (args.folder / name for name in ("twice", "filled.db", "copy.db"))
    shutil.copytree(HERE.parent / "fixtures/session/sound/twice", op, dirs_exist_ok=True)
    (op / "simd/loop.lua").write_text(TEMPLATE)
    command = [args.tune, "--target", "cpu", "twice", "--templates", op, "--evals", 1, "--db"]

    if not filled.exists():
        run(*command, filled)
    for rows in args.rows:
        run(args.tune.parent / "tests/bench/search_resume", filled, rows, op)
        shutil.copy(filled, copy)
        start = time.perf_counter()
        run(*command, copy)
        print(f"{rows:8} rows {time.perf_counter() - start:6.2f} s")


if __name__ == "__main__":
    main()
