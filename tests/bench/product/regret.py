"""Times one op's header from a plain run on shapes drawn from a seed: beside a header for the very
shape, the untuned header and the peers. docs/benchmarks/product.md has the method.

    regret.py OP [--target T] [--seed N] [--budget TIME] [--each TIME] [--folder DIR]

What is finished stays in the folder, so the same command resumes. Copies under `taskset` take no
turns with each other. The processor's peers are those of compare.py that are installed, and NumPy
or PyTorch. Any other target is an NVIDIA GPU, whose peer is PyTorch.
"""

import argparse
import importlib.util
import math
import os
import random
import statistics
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common import CPUS, THREADS, commands, peers
from common.data import FORMATS
from common.header import Header, bake, compiled
from common.timing import Contestant, race, repeated

# isort: split
import problems
import script
from cases import parse_shape
from interfaces import header_call
from rows import print_heading, print_row, spell, spell_ratio

Shape = dict[str, Any]

# Of each op's float32 elements and operations. They only bound what is drawn.
WORK: dict[str, Callable[..., tuple[float, float]]] = {
    "knn": lambda n, dim, queries, **_: ((n + queries) * dim, 2 * n * dim * queries),
    "qgemv": lambda rows, cols, batch, **_: (rows * cols / 4, 2 * rows * cols * batch),
    "reduce": lambda n, **_: (n, n),
    "gemm": lambda m, n, k, **_: (m * k + k * n + m * n, 2 * m * n * k),
    "geam": lambda m, n, **_: (3 * m * n, m * n),
}
WORK["gemm_prepared"] = WORK["gemm"]
ONE_SHAPE, NO_SHAPES = ("--shard", "1/1000"), ("--shard", "1000/1000")
LEAST_PEER_SECONDS = 1e-4  # for knn, whose peers take longer to be called from Python


def spell_shape(shape: Shape) -> str:
    return ",".join(f"{name}={value}" for name, value in shape.items())


def draw(options: argparse.Namespace, fields: list[dict[str, Any]]) -> Iterator[Shape]:
    """Each size is log-uniform over the op's range, and each choice uniform."""
    generator = random.Random(f"{options.op} {options.seed}")
    while True:
        shape: Shape = {}
        for field in fields:
            if "choices" in field:
                shape[field["name"]] = generator.choice(field["choices"])
            else:
                least, most = map(math.log, (field["range"][0], field["range"][1] + 1))
                shape[field["name"]] = int(math.exp(generator.uniform(least, most)))
        shape |= parse_shape(options.only) if options.only else {}
        if options.op == "qgemv":
            shape["cols"] -= shape["cols"] % FORMATS[shape["format"]][0]
        elements, flops = WORK[options.op](**shape)
        size = elements * (8 if shape.get("type") == "f64" else 4)
        if size <= options.most_bytes and flops <= options.most_flops:
            yield shape


def tuned(options: argparse.Namespace, name: str, *arguments: str, only: str = "") -> str:
    """The text of the header from a run with these arguments in a new database."""
    header, db = (options.folder / f"{name}.{suffix}" for suffix in ("h", "db"))
    if not header.exists():
        for stale in options.folder.glob(db.name + "*"):
            stale.unlink()
        print(f"tuning {name}", file=sys.stderr)
        target = "--target", options.target
        summary = commands.run(options.tune, *target, options.op, "--db", db, *arguments)
        header.with_suffix(".txt").write_text(summary)
        header.write_text(bake(options.tune, db, options.op, *target, *narrowed(only)))
    return header.read_text()


def narrowed(choices: str) -> tuple[str, ...]:
    return ("--only", choices) if choices else ()


def untuned(options: argparse.Namespace) -> str:
    """The defaults alone, without the built-in results. A header knows a GPU's features only from
    a run on it, so there the default wins one shape unopposed."""
    if options.target != "cpu":
        return tuned(options, "untuned", "--evals", "1", *ONE_SHAPE)
    empty = options.folder / "empty.db"
    commands.run(options.tune, "--target", "cpu", options.op, "--db", empty, *NO_SHAPES)
    return bake(options.tune, empty, options.op, "--untuned")


def find_peers(
    options: argparse.Namespace, shape: Shape, problem: problems.Problem
) -> dict[str, Contestant]:
    op, on_gpu = options.op, options.target != "cpu"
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


def measure(
    options: argparse.Namespace, shape: Shape, headers: dict[str, Header]
) -> dict[str, float]:
    """Prints a row, and returns the seconds of each header and of the fastest peer."""
    on_gpu = options.target != "cpu"
    problem = problems.OPS[options.op](
        **shape, **({"embedded": True} if options.op == "knn" else {})
    )
    theirs = find_peers(options, shape, problem)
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


def print_summary(op: str, rows: list[dict[str, float]]) -> None:
    floor = LEAST_PEER_SECONDS if op == "knn" else 0
    regrets = [row["plain"] / row["exact"] for row in rows if "exact" in row]
    gains = [row["untuned"] / row["plain"] for row in rows]
    leads = [row["peer"] / row["plain"] for row in rows if row.get("peer", -1) >= floor]
    print()
    if regrets:
        mean = statistics.mean(regrets)
        print(f"regret on {len(regrets)}: mean {mean:.3f}x, worst {max(regrets):.2f}x")
    mean = statistics.geometric_mean(gains)
    print(f"untuned over tuned on {len(gains)}: geometric mean {mean:.2f}x, most {max(gains):.2f}x")
    if leads:
        mean = statistics.geometric_mean(leads)
        print(f"peers on {len(leads)}: geometric mean {mean:.2f}x, least {min(leads):.2f}x")


def parse_options() -> argparse.Namespace:
    parser = commands.parser(__doc__)
    parser.add_argument("op", choices=WORK)
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--seed", type=int, default=1, help="of the shapes")
    parser.add_argument("--budget", default="4m", help="of the plain run (default: %(default)s)")
    parser.add_argument("--each", default="60s", help="of a compared shape (default: %(default)s)")
    parser.add_argument("--shapes", type=int, default=40)
    parser.add_argument("--compared", type=int, default=10, help="how many get a run of their own")
    parser.add_argument("--only", metavar="F=V,...", help="fields that every drawn shape has")
    parser.add_argument("--most-bytes", type=float, help="default: 1e9, or 4e9 on a GPU")
    parser.add_argument("--most-flops", type=float, help="default: 1e11, or 1e13 on a GPU")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="default: build/bench/regret-OP-TARGET")
    parser.add_argument("--verbose", action="store_true", help="show each header's variant")
    options = parser.parse_args()
    on_gpu = options.target != "cpu"
    options.most_bytes = options.most_bytes or (4e9 if on_gpu else 1e9)
    options.most_flops = options.most_flops or (1e13 if on_gpu else 1e11)
    options.folder = (
        options.folder or commands.BUILD / f"bench/regret-{options.op}-{options.target}"
    )
    return options


def main() -> None:
    options = parse_options()
    options.folder.mkdir(parents=True, exist_ok=True)
    # Runs take turns only if they share a processor or the GPU.
    if options.target == "cpu":
        os.environ.setdefault("TUNE_LOCK", str(options.folder.parent / f"cpu-{CPUS[0]}.lock"))
    ops = commands.run_json(options.tune, "ops")
    fields = next(op["fields"] for op in ops if op["op"] == options.op)
    shapes = [shape for shape, _ in zip(draw(options, fields), range(options.shapes), strict=False)]

    texts = [tuned(options, "plain", "--budget", options.budget), untuned(options)]
    for shape in shapes[: options.compared]:
        text = spell_shape(shape)
        choices = spell_shape({f["name"]: shape[f["name"]] for f in fields if "choices" in f})
        texts.append(tuned(options, text, "--shape", text, "--budget", options.each, only=choices))
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(compiled, set(texts)))

    plain, defaults, *exact = (Header(text, options.target, THREADS) for text in texts)
    print((options.folder / "plain.txt").read_text().split("\n\n")[-1])
    print_heading("shape", "header", "regret", "untuned", "peer", "ratio")
    rows = []
    for index, shape in enumerate(shapes):
        headers = {"plain": plain, "untuned": defaults}
        headers |= {"exact": exact[index]} if index < len(exact) else {}
        try:
            rows.append(measure(options, shape, headers))
        except RuntimeError as failure:
            print(f"error: {spell_shape(shape)}: {failure}", file=sys.stderr)
    if rows:
        print_summary(options.op, rows)
    sys.exit(len(rows) < len(shapes))


if __name__ == "__main__":
    main()
