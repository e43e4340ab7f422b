"""Times every op beside an earlier build of `tune`, through a header and through `tune run`.

    regress.py --baseline TUNE --baseline-db FILE [--db FILE] [--target T]

The two headers take turns in one process. Give each build a copy of one database to compare the
same winners, or one that it tuned itself to compare the tuners too. A ratio above 1 is a gain.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common import THREADS, commands
from common.header import Header, bake
from common.timing import race

# isort: split
import numpy as np
import problems
from cases import CASES, SIZES, Case, parse_shape
from interfaces import Files, header_call
from problems import Problem
from rows import print_heading, print_means, print_row, spell, spell_ratio

Build = tuple[Path, Path]  # the program and its database


def time_headers(headers: list[Header], problem: Problem, on_gpu: bool, rounds: int) -> list[float]:
    with (
        header_call(headers[0], problem, on_gpu) as (ours, got),
        header_call(headers[1], problem, on_gpu) as (theirs, expected),
    ):
        if not problem.agree(got, problem.comparable(*expected)):
            raise SystemExit(f"the answers of {problem.stem} differ")
        return [*race({"ours": ours, "baseline": theirs}, rounds, pin=not on_gpu).values()]


def time_commands(builds: list[Build], case: Case, problem: Problem, target: str) -> list[float]:
    """Warm runs, in turns. The first turn compiles."""
    with TemporaryDirectory() as folder:
        files = Files(problem, Path(folder))
        asked = case.op, "--target", target, "--shape", case.shape
        runs = [(tune, "run", *asked, "--db", db) for tune, db in builds]
        turns = [[files.wall_time(run, 1) for run in runs] for _ in range(6)]
    return [*np.median(turns[1:], axis=0)]


def main() -> None:
    parser = commands.parser(__doc__)
    parser.add_argument("--baseline", type=Path, required=True, metavar="TUNE")
    parser.add_argument("--baseline-db", type=Path, required=True, metavar="FILE")
    parser.add_argument("--db", type=Path, default="results/tune.db")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--sizes", default=",".join(SIZES), help="some of %(default)s")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--header-only", action="store_true", help="leave out `tune run`")
    options = parser.parse_args()
    target, on_gpu = options.target, options.target != "cpu"
    builds = [(options.tune, options.db), (options.baseline, options.baseline_db)]
    headers = [Header(bake(*build, "--target", target), target, THREADS) for build in builds]

    interfaces = ["header"] if options.header_only else ["header", "`tune run`"]
    columns = (column for name in interfaces for column in (name, "baseline", "ratio"))
    print_heading("op", "sizes", *columns)
    rows = []
    for case in (case for case in CASES if case.size in options.sizes.split(",")):
        problem = problems.OPS[case.op](**parse_shape(case.shape))
        pairs = [time_headers(headers, problem, on_gpu, options.rounds)]
        if not options.header_only:
            pairs.append(time_commands(builds, case, problem, target))
        cells = (cell for pair in pairs for cell in (*map(spell, pair), spell_ratio(*pair)))
        print_row(*case.title, *cells)
        rows.append([theirs / ours for ours, theirs in pairs])
    print_means(rows)


if __name__ == "__main__":
    main()
