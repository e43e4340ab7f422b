"""Times every op through a baked header and through `tune run`, beside its peer, on sizes that were
never tuned, and checks each answer against the peer's. docs/benchmarks/product.md has the method.

    compare.py [--db FILE] [--target T] [OP | OP/USE]...

The processor's peers need `pip install numpy faiss-cpu scipy-openblas32 mkl`, and ggml installed
under $GGML_PREFIX. Any other target is an NVIDIA GPU, which needs `pip install torch gguf`.
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common import THREADS, commands, peers
from common.header import Header, bake
from common.timing import Contestant, race, repeated

# isort: split
import numpy as np
import problems
import script
from cases import CASES, SIZES, Case, parse_shape
from interfaces import Files, header_call
from problems import Problem
from rows import print_heading, print_means, print_row, spell, spell_ratio

HEADER_COLUMNS = "op", "sizes", "header", "peer", "ratio"
COMMAND_COLUMNS = "`time_ms`", "cold", "warm", "script", "ratio"


class Trial:
    """One case, with the peer's answer to it."""

    def __init__(self, options: argparse.Namespace, case: Case) -> None:
        self.options, self.case, self.on_gpu = options, case, options.target != "cpu"
        shape = parse_shape(case.shape)
        self.problem: Problem = problems.OPS[case.op](**shape)
        inputs = map(script.to_gpu if self.on_gpu else np.asarray, self.problem.inputs)
        self.solve = script.OPS[case.op](shape, *inputs)
        self.expected = np.array(self.problem.comparable(*map(script.to_host, self.solve())))

    def check(self, who: str, outputs: list[np.ndarray]) -> None:
        if not self.problem.agree(outputs, self.expected):
            raise RuntimeError(f"{who} differs from the peer")

    def peers(self) -> dict[str, Contestant]:
        if self.on_gpu:
            return {"PyTorch": peers.queued(self.solve)} | self.problem.gpu_peers()
        name = self.problem.script_peer
        return self.problem.cpu_peers() | ({name: repeated(self.solve)} if name else {})

    def through_header(self, header: Header) -> dict[str, float]:
        """The seconds of the header's call, and then of each peer's."""
        with header_call(header, self.problem, self.on_gpu) as (ours, outputs):
            self.check("the header", outputs)
            return race({"header": ours, **self.peers()}, self.options.rounds, pin=not self.on_gpu)

    def through_commands(self, folder: Path, call_seconds: float) -> list[float]:
        """The seconds of a call by `tune run`, of it all cold and warm, and of the script."""
        options, case, files = self.options, self.case, Files(self.problem, folder)
        ours = options.tune, "run", case.op, "--db", options.db, "--target", options.target
        ours += "--shape", case.shape
        repeat = min(max(3, int(0.1 / call_seconds)), 20 if self.on_gpu else 1000)
        cold, warm = files.wall_time(ours, 1), files.wall_time(ours)
        self.check("`tune run`", [*map(np.load, files.outputs)])
        report = commands.run_json(*ours, *files.arguments, "--repeat", repeat, **files.caches)
        place = "gpu" if self.on_gpu else "cpu"
        theirs = sys.executable, script.__file__, place, case.op, case.shape
        return [report["time_ms"] / 1e3, cold, warm, files.wall_time(theirs)]


def measure(options: argparse.Namespace, header: Header, case: Case) -> list[float]:
    """Prints a row, and returns its ratios."""
    trial = Trial(options, case)
    times = trial.through_header(header)
    ours, peer = times.pop("header"), min(times, key=times.__getitem__)
    cells = [*case.title, spell(ours)]
    cells += [f"{spell(times[peer])} {peer.split('/')[0]}", spell_ratio(ours, times[peer])]
    ratios = [times[peer] / ours]
    if not options.header_only:
        with TemporaryDirectory() as folder:
            *_, warm, theirs = whole = trial.through_commands(Path(folder), ours)
        cells += [*map(spell, whole), spell_ratio(warm, theirs)]
        ratios.append(theirs / warm)
    print_row(*cells)
    if options.verbose:
        print(" ", header.variant, *(f"[{name} {spell(t)}]" for name, t in times.items()))
    return ratios


def refuse_tuned(options: argparse.Namespace, cases: list[Case]) -> None:
    query = "SELECT DISTINCT op, shape FROM results"
    for row in commands.run_json(options.tune, "sql", "--db", options.db, query):
        for case in cases:
            shape = parse_shape(row["shape"]).items()
            if case.op == row["op"] and parse_shape(case.sizes).items() <= shape:
                sys.exit(f"{options.db} has tuned {case.op} on {case.sizes}; use another database")


def main() -> None:
    parser = commands.parser(__doc__)
    parser.add_argument("only", nargs="*", metavar="OP", help="such as gemm or gemm/narrow")
    parser.add_argument("--db", type=Path, default="results/tune.db")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--sizes", default=",".join(SIZES), help="some of %(default)s")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--header-only", action="store_true", help="leave out `tune run`")
    parser.add_argument("--verbose", action="store_true", help="show the variant and every peer")
    options = parser.parse_intermixed_args()
    names = {case: {case.op, f"{case.op}/{case.use}"} for case in CASES}
    sizes = set(options.sizes.split(","))
    if unknown := set(options.only).difference(*names.values()) | sizes.difference(SIZES):
        parser.error(f"there is no {unknown.pop()}")
    cases = [case for case in CASES if not options.only or names[case] & set(options.only)]
    cases = [case for case in cases if case.size in sizes]
    if options.target == "cpu" and any(case.op == "qgemv" for case in cases):
        os.environ.get("GGML_PREFIX") or parser.error("qgemv's peer needs $GGML_PREFIX")
    refuse_tuned(options, cases)

    text = bake(options.tune, options.db, "--target", options.target)
    header = Header(text, options.target, THREADS)
    print_heading(*HEADER_COLUMNS, *(() if options.header_only else COMMAND_COLUMNS))
    rows = []
    for case in cases:
        try:
            rows.append(measure(options, header, case))
        except RuntimeError as failure:
            print(f"error: {case.op} {case.shape}: {failure}", file=sys.stderr)
    print_means(rows)
    sys.exit(len(rows) < len(cases))


if __name__ == "__main__":
    main()
