#!/usr/bin/env python3
"""How many variants a run tries on two cores when each OpenCL build is dear, as under libmali.

    cmake --build build --target tune mali-test
    tests/bench/build_rate.py --baseline OLDER_TUNE

The test driver spends the processor time of each build. The programs differ only in a comment, so
PoCL beneath it finds them all in its cache.
"""

import os
import tempfile
from pathlib import Path

from common.commands import BUILD, parser, run, run_json

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures/session"
TEMPLATE = """local values = {}
for value = 1, 30 do values[value] = value end
return { params = { a = values, b = values, block_size = { 16 } } }
"""


def write_template(folder: Path) -> None:
    kernel = (FIXTURES / "sound/twice/opencl/loop.cl.in").read_text()
    opencl = folder / "twice/opencl"
    opencl.mkdir(parents=True)
    (opencl / "loop.lua").write_text(TEMPLATE)
    (opencl / "loop.cl.in").write_text("/* ${a} ${b} */\n" + kernel)


def count_variants(tune: Path, folder: Path, limit: list[str], build_seconds: float) -> int:
    with tempfile.TemporaryDirectory() as results:
        database = ["--db", f"{results}/tune.db"]
        templates = ["--templates", FIXTURES / "sound", "--templates", folder / "ops"]
        command = [tune, "--target", "opencl", "twice", *templates, *database, *limit]
        run(*command, MALI_TEST_BUILD_SECONDS=build_seconds)
        query = "SELECT count(*) AS n FROM results WHERE target = 'opencl'"
        return int(run_json(tune, "sql", *database, query)[0]["n"])


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--baseline", type=Path, required=True, help="the tune to compare with")
    options.add_argument("--driver", type=Path, default=BUILD / "libmali-test.so")
    options.add_argument("--budget", default="70s", help="for each of the two runs")
    options.add_argument("--build-seconds", type=float, default=2)
    options.add_argument("--sleep", action="store_true", help="builds sleep, for a busy machine")
    given = options.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_template(folder / "ops")
        os.environ.update(
            OCL_ICD_VENDORS=str(given.driver.absolute()),
            MALI_TEST_DRIVER="g13p0",
            MALI_TEST_FAULTS="idle-build" if given.sleep else "",
            POCL_CACHE_DIR=str(folder / "pocl"),
            TUNE_LOCK=str(folder / "lock"),
        )
        count_variants(given.tune, folder, ["--evals", "2"], 0)  # fills PoCL's cache
        before, after = (
            count_variants(tune.absolute(), folder, ["--budget", given.budget], given.build_seconds)
            for tune in (given.baseline, given.tune)
        )
    print(f"baseline {before} variants, this {after}: {after / before:.2f}x")


if __name__ == "__main__":
    main()
