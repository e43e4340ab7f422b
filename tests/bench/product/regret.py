"""Times each op's header from a plain run on shapes drawn from a seed: beside a header for the very
shape, the untuned header and the peers. docs/benchmarks/product.md has the method.

    regret.py OP... [--target T] [--seed N] [--budget TIME] [--each TIME] [--cpus N] [--db FILE]

Every finished run stays in the folder, the plain one as OP/plain.db. So the same command resumes,
and another seed or a newer `tune` reuses the plain run. The processor's peers are those of
compare.py that are installed, and NumPy or PyTorch. Any other target is an NVIDIA GPU, whose peer
is PyTorch.
"""

import argparse
import importlib.util
import itertools
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common import CPUS, THREADS, commands, peers
from common.drawn import WORK, Shape, draw, fields_of
from common.header import Header, bake, compiled
from common.timing import Contestant, race, repeated

# isort: split
import lanes
import problems
import script
from cases import parse_shape
from interfaces import header_call
from rows import print_heading, print_row, spell, spell_ratio

ONE_SHAPE, NO_SHAPES = ("--shard", "1/1000"), ("--shard", "1000/1000")
LEAST_PEER_SECONDS = 1e-4  # for knn, whose peers take longer to be called from Python


def spell_shape(shape: Shape) -> str:
    return ",".join(f"{name}={value}" for name, value in shape.items())


@dataclass
class Run:
    """A run of `tune` in a database of its own, and the header from it."""

    op: str
    db: Path
    tuning: tuple[str, ...]  # its arguments; none for a database that was given
    baking: tuple[str, ...]


def plan_runs(options: argparse.Namespace, op: str) -> tuple[list[Shape], list[Run]]:
    """The shapes; and the plain run, the untuned one and those of the compared shapes."""
    fields, fixed = fields_of(options.tune, op), parse_shape(options.only) if options.only else {}
    drawn = draw(options.tune, op, options.seed, fixed, options.most_bytes, options.most_flops)
    shapes = [*itertools.islice(drawn, options.shapes)]
    folder, target = options.folder / op, ("--target", options.target)
    folder.mkdir(parents=True, exist_ok=True)
    plain = Run(op, folder / "plain.db", ("--budget", options.budget), target)
    # The defaults alone, without the built-in results. A header knows a GPU's features only from a
    # run on it, so there the default wins one shape unopposed.
    if options.target == "cpu":
        untuned = Run(op, folder / "untuned.db", NO_SHAPES, ("--untuned",))
    else:
        untuned = Run(op, folder / "untuned.db", ("--evals", "1", *ONE_SHAPE), target)
    runs = [Run(op, options.db, (), target) if options.db else plain, untuned]
    for shape in shapes[: options.compared]:
        text = spell_shape(shape)
        choices = spell_shape({f["name"]: shape[f["name"]] for f in fields if "choices" in f})
        tuning = "--shape", text, "--budget", options.each
        runs.append(Run(op, folder / f"{text}.db", tuning, (*target, "--only", choices)))
    return shapes, runs


def tune(options: argparse.Namespace, run: Run, lane: lanes.Lane) -> None:
    """Its summary shows that a run has finished. Runs take turns only if they share a GPU."""
    summary = run.db.with_suffix(".txt")
    if not run.tuning or summary.exists():
        return
    for stale in run.db.parent.glob(run.db.name + "*"):
        stale.unlink()
    print(f"tuning {run.op} {run.db.stem} on CPUs {lane}", file=sys.stderr)
    lock = {"TUNE_LOCK": options.folder / f"cpu-{lane[0]}.lock"} if options.cpus else {}
    command = options.tune, "--target", options.target, run.op, "--db", run.db, *run.tuning
    summary.write_text(commands.run(*lanes.confined(lane), *command, **lock))


def built(options: argparse.Namespace, run: Run) -> str:
    """The text of a run's header, which is compiled by now."""
    isa = ("--isa", options.isa) if options.isa else ()
    text = bake(options.tune, run.db, run.op, *run.baking, *isa)
    compiled(text)
    return text


def find_peers(
    options: argparse.Namespace, op: str, shape: Shape, problem: problems.Problem
) -> dict[str, Contestant]:
    on_gpu = options.target != "cpu"
    has = {name: importlib.util.find_spec(name) for name in ("faiss", "torch", "gguf")}
    if on_gpu and not has["torch"]:
        return {}
    if on_gpu:
        found = problem.gpu_peers()
        if op != "qgemv" or has["gguf"]:
            found["PyTorch"] = peers.queued(
                script.OPS[op](shape, *map(script.to_gpu, problem.inputs))
            )
        return found
    if op == "qgemv":
        return problem.cpu_peers() if os.environ.get("GGML_PREFIX") else {}
    found = problem.cpu_peers() if op != "knn" or has["faiss"] else {}
    if op != "knn":
        found["NumPy"] = repeated(script.OPS[op](shape, *problem.inputs))
    if has["torch"]:
        tensors = map(importlib.import_module("torch").from_numpy, problem.inputs)
        found["PyTorch"] = repeated(script.OPS[op](shape, *tensors))
    return found


def make_problems(op: str, shapes: list[Shape]) -> Iterator[problems.Problem]:
    """As many at once as there are CPUs, but none while another is timed."""
    extra = {"embedded": True} if op == "knn" else {}
    with ThreadPoolExecutor(THREADS) as pool:
        for first in range(0, len(shapes), THREADS):
            batch = shapes[first : first + THREADS]
            yield from [*pool.map(lambda shape: problems.OPS[op](**shape, **extra), batch)]


def measure(
    options: argparse.Namespace,
    op: str,
    shape: Shape,
    problem: problems.Problem,
    headers: dict[str, Header],
) -> dict[str, float]:
    """Prints a row, and returns the seconds of each header and of the fastest peer."""
    on_gpu = options.target != "cpu"
    theirs = find_peers(options, op, shape, problem)
    with ExitStack() as stack:
        calls = {
            name: stack.enter_context(header_call(header, problem, on_gpu))
            for name, header in headers.items()
        }
        ours = {name: call for name, (call, _) in calls.items()}
        times = race(ours | theirs, options.rounds, pin=not on_gpu)
    plain, peer = times["plain"], min(theirs, key=times.__getitem__, default=None)
    cells = [spell_shape(shape).replace(",", " "), spell(plain)]
    cells += [f"{plain / times['exact']:.2f}x" if "exact" in times else ""]
    cells += [f"{times['untuned'] / plain:.2f}x"]
    if peer:
        times["peer"] = times[peer]
        cells += [f"{spell(times[peer])} {peer.split('/')[0]}", spell_ratio(plain, times[peer])]
    print_row(*cells)
    if options.verbose:
        print(*(f"  {name}: {header.variant}" for name, header in headers.items()), sep="\n")
    return times


def print_spread(title: str, ratios: list[float]) -> None:
    mean = statistics.geometric_mean(ratios)
    ends = f"least {min(ratios):.2f}x, most {max(ratios):.2f}x"
    print(f"{title} on {len(ratios)}: geometric mean {mean:.2f}x, {ends}")


def print_summary(op: str, rows: list[dict[str, float]]) -> None:
    floor = LEAST_PEER_SECONDS if op == "knn" else 0
    regrets = [row["plain"] / row["exact"] for row in rows if "exact" in row]
    gains = [row["untuned"] / row["plain"] for row in rows]
    print()
    if regrets:
        mean = statistics.mean(regrets)
        print(f"regret on {len(regrets)}: mean {mean:.3f}x, worst {max(regrets):.2f}x")
    print_spread("untuned over tuned", gains)
    peered = [row for row in rows if row.get("peer", -1) >= floor]
    for name in ("plain", "untuned") if peered else ():
        print_spread(f"peers over {name}", [row["peer"] / row[name] for row in peered])


def compare(options: argparse.Namespace, op: str) -> bool:
    """Prints an op's table from its finished runs. Returns whether every shape could be timed."""
    shapes, runs = plan_runs(options, op)
    with ThreadPoolExecutor(THREADS) as pool:
        texts = [*pool.map(partial(built, options), runs)]
    plain, defaults, *exact = (Header(text, options.target, THREADS) for text in texts)
    print(f"\n{op}, timed on CPUs {CPUS}, from {runs[0].db}\n")
    if runs[0].tuning:
        print(runs[0].db.with_suffix(".txt").read_text().split("\n\n")[-1])
    print_heading("shape", "header", "regret", "untuned", "peer", "ratio")
    rows = []
    for index, (shape, problem) in enumerate(zip(shapes, make_problems(op, shapes), strict=True)):
        headers = {"plain": plain, "untuned": defaults}
        headers |= {"exact": exact[index]} if index < len(exact) else {}
        try:
            rows.append(measure(options, op, shape, problem, headers))
        except RuntimeError as failure:
            print(f"error: {spell_shape(shape)}: {failure}", file=sys.stderr)
    if rows:
        print_summary(op, rows)
    return len(rows) == len(shapes)


def compare_in_lane(op: str, lane: lanes.Lane) -> bool:
    """A new process, since the peers count their CPUs as they load."""
    command = *lanes.confined(lane), sys.executable, *sys.argv, "--just-compare", op
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="", flush=True)
    return done.returncode == 0


def parse_options() -> argparse.Namespace:
    parser = commands.parser(__doc__)
    parser.add_argument("ops", nargs="+", choices=WORK, metavar="OP")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--seed", type=int, default=1, help="of the shapes")
    parser.add_argument("--budget", default="4m", help="of the plain run (default: %(default)s)")
    parser.add_argument("--each", default="60s", help="of a compared shape (default: %(default)s)")
    parser.add_argument("--shapes", type=int, default=40)
    parser.add_argument("--compared", type=int, default=10, help="how many get a run of their own")
    parser.add_argument("--only", metavar="F=V,...", help="fields of the shapes that have them")
    parser.add_argument("--most-bytes", type=float, help="default: 1e9, or 4e9 on a GPU")
    parser.add_argument("--most-flops", type=float, help="default: 1e11, or 1e13 on a GPU")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="default: build/bench/regret-TARGET-CPUS")
    parser.add_argument("--db", type=Path, help="a database or export, in place of the plain run")
    parser.add_argument("--cpus", type=int, help="for each of as many runs as fit side by side")
    parser.add_argument("--isa", help="the headers' only instruction set, to build them sooner")
    parser.add_argument("--just-compare", help=argparse.SUPPRESS)
    parser.add_argument("--verbose", action="store_true", help="show each header's variant")
    options = parser.parse_args()
    on_gpu = options.target != "cpu"
    options.most_bytes = options.most_bytes or (4e9 if on_gpu else 1e9)
    options.most_flops = options.most_flops or (1e13 if on_gpu else 1e11)
    name = f"regret-{options.target}-{options.cpus or THREADS}"
    options.folder = options.folder or commands.BUILD / "bench" / name
    options.isa = options.isa or ("scalar" if on_gpu else None)
    if options.cpus is not None and not options.just_compare:
        if on_gpu:
            parser.error("--cpus is for the target cpu, as runs on one GPU would slow each other")
        if not 1 <= options.cpus <= THREADS:
            parser.error(f"--cpus must be from 1 to {THREADS}")
    return options


def main() -> None:
    options = parse_options()
    if options.just_compare:
        sys.exit(not compare(options, options.just_compare))
    all_lanes = lanes.divide(options.cpus or THREADS)
    if len(all_lanes) > 1:
        print(f"Up to {len(all_lanes)} runs, and then the ops' tables, go side by side on CPUs")
        print(*all_lanes, "\nThey share the memory and the last cache.", flush=True)
    runs = [run for op in options.ops for run in plan_runs(options, op)[1]]
    runs.sort(key=lambda run: run.db.stem != "plain")  # the longest first
    list(lanes.share(all_lanes, [partial(tune, options, run) for run in runs]))
    outcomes = [*lanes.share(all_lanes, [partial(compare_in_lane, op) for op in options.ops])]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
