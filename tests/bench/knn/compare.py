"""Times knn through a baked header beside its peer, and checks it against a float64 ranking.

    compare.py tune    --target cpu --budget 30s     tune the table's shapes into --db
    compare.py tuned   --target cpu                  the same shapes, beside the peer
    compare.py untuned --target cpu                  shapes and data that were not tuned
    compare.py hard    --target cpu --against F.db   data that defeats a screen, beside F.db
    compare.py memory  --target cpu                  what a handle and its calls take

The peer is FAISS IndexFlat on the CPU, and float32 torch.mm + topk on a GPU.
"""

import argparse
import ctypes
import hashlib
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import memory
import numpy as np
import vectors
from numpy.typing import NDArray
from vectors import Case, Matrix

Timer = Callable[[int], float]  # milliseconds a call, over that many calls
QUEUED_CALLS = 100


class Header:
    """The header baked from a database, built as users would build it."""

    def __init__(self, options: argparse.Namespace, db: Path) -> None:
        self.options = options
        folder = options.work
        header = folder / "tuned.h"
        bake = [options.tune, "bake", "knn", "--target", options.target, "--db", db, "-o", header]
        subprocess.run(bake, check=True, capture_output=True)
        built = folder / f"{hashlib.sha256(header.read_bytes()).hexdigest()[:16]}.so"
        if not built.exists():
            source = Path(__file__).with_name("calls.c")
            flags = ["-O2", "-std=c11", "-shared", "-fPIC", "-I", folder]
            subprocess.run(["cc", *flags, source, "-o", built, "-lm", "-pthread"], check=True)
        self.library = ctypes.CDLL(str(built.resolve()))
        size, address, number = ctypes.c_int64, ctypes.c_void_p, ctypes.c_int
        self.library.bench_prepare.argtypes = [number, number, address, size, size, number]
        self.library.bench_run.argtypes = [address, *[size] * 3, address, address, number, number]
        self.library.bench_prepare.restype = self.library.bench_run.restype = ctypes.c_double
        self.library.bench_reason.restype = self.library.bench_variant.restype = ctypes.c_char_p

    def checked(self, milliseconds: float) -> float:
        if milliseconds < 0:
            raise SystemExit(self.library.bench_reason().decode())
        return milliseconds

    def prepare(self, case: Case, rows: Matrix, queries: Matrix) -> tuple[float, list[Timer]]:
        target, metric = self.options.target, ["ip", "l2"].index(case.metric)
        self.ids = np.zeros((case.queries, case.k), np.int64)
        scores = np.zeros((case.queries, case.k), np.float32)

        def run(calls: int) -> float:
            inputs = (queries.ctypes.data, *queries.shape, case.k)
            outputs = (scores.ctypes.data, self.ids.ctypes.data)
            return self.checked(self.library.bench_run(*inputs, *outputs, target != "cpu", calls))

        arguments = (target != "cpu", self.options.threads, rows.ctypes.data, *rows.shape, metric)
        return self.checked(self.library.bench_prepare(*arguments)), [run]


def timed(
    call: Callable[[], object], calls: int, finish: Callable[[], None] = lambda: None
) -> float:
    finish()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    finish()
    return (time.perf_counter() - start) * 1e3 / calls


def faiss_peer(
    case: Case, rows: Matrix, queries: Matrix, threads: int
) -> tuple[float, list[Timer]]:
    import faiss

    faiss.omp_set_num_threads(threads)
    index = (faiss.IndexFlatL2 if case.metric == "l2" else faiss.IndexFlatIP)(case.dim)

    def path(threshold: int) -> Timer:
        def run(calls: int) -> float:
            faiss.cvar.distance_compute_blas_threshold = threshold
            return timed(lambda: index.search(queries, case.k), calls)

        return run

    # The direct path reads every row for every query, which thousands of queries cannot afford.
    direct = [path(2**31 - 1)] if case.n * case.queries < 1e8 else []
    return timed(lambda: index.add(rows), 1), [path(0), *direct]


def torch_peer(case: Case, rows: Matrix, queries: Matrix) -> tuple[float, list[Timer]]:
    import torch

    held = [torch.from_numpy(queries).cuda()]
    finish = torch.cuda.synchronize
    prepare = timed(lambda: held.append(torch.from_numpy(rows).cuda()), 1, finish)
    q, x = held
    bias = (x * x).sum(1) / -2 if case.metric == "l2" else None

    def search() -> object:
        return (torch.mm(q, x.T) if bias is None else torch.addmm(bias, q, x.T)).topk(case.k)

    return prepare, [lambda calls: timed(search, calls, finish)]


def race(ours: Timer, peers: list[Timer], on_gpu: bool) -> tuple[float, float]:
    """Median times over interleaved rounds, the peer's by its fastest path."""
    first = {timer: min(timer(1) for _ in range(2)) for timer in (ours, *peers)}
    pair = (ours, min(peers, key=first.__getitem__))
    times: tuple[list[float], list[float]] = ([], [])
    for _ in range(3 if first[pair[1]] > 20 else 7):
        for timer, samples in zip(pair, times, strict=True):
            time.sleep(0.02)  # lets the other side's threads stop spinning
            samples.append(timer(QUEUED_CALLS if on_gpu else int(60 / first[timer]) + 1))
    return statistics.median(times[0]), statistics.median(times[1])


def exactness(case: Case, rows: Matrix, queries: Matrix, ids: NDArray[np.int64]) -> str:
    """Counts the ids that differ from a float64 ranking, and fails unless they tie in float32."""
    count = min(case.queries, max(4, int(1.3e10 / rows.size)), max(4, int(3e7 / case.n)))
    centre = rows[0].astype(np.float64) * (case.metric == "l2")
    sample = queries[:count] - centre
    merits = np.empty((count, case.n))
    for start in range(0, case.n, 50_000):
        part = rows[start : start + 50_000] - centre
        merits[:, start : start + 50_000] = sample @ part.T
        if case.metric == "l2":
            merits[:, start : start + 50_000] -= (part * part).sum(1) / 2
    differing = 0
    for query, got, merit in zip(sample, ids, merits, strict=False):
        contenders = np.flatnonzero(merit >= np.partition(merit, -case.k)[-case.k])
        expected = contenders[np.argsort(-merit[contenders], kind="stable")][: case.k]
        size = np.abs(rows[got] - centre) @ np.abs(query)
        if case.metric == "l2":
            size = size * 2**-26 + ((rows[got] - centre - query) ** 2).sum(1)
        if (np.abs(merit[got] - merit[expected]) > case.dim * 2**-23 * size).any():
            raise SystemExit(f"{case}: expected ids {expected}, got {got}")
        differing += int((got != expected).sum())
    return f"{differing} of {count * case.k}"


def tune(options: argparse.Namespace, case: Case) -> None:
    command = [options.tune, "--target", options.target, "knn", "--shape", case.shape()]
    command += ["--db", options.db, "--budget", options.budget]
    command += ["--threads", str(options.threads)] if options.target == "cpu" else []
    command += ["--residence", "device"] if options.target != "cpu" else []
    if case.data != "unit":
        for name, data in zip(("rows", "queries"), load(options, case), strict=True):
            np.save(options.work / f"{name}.npy", data)
            command += ["--data", options.work / f"{name}.npy"]
    subprocess.run(command, check=True)


def load(options: argparse.Namespace, case: Case) -> tuple[Matrix, Matrix]:
    return vectors.load(case, options.fashion, options.sentences)


def compare(options: argparse.Namespace, case: Case, ours: Header, other: Header | None) -> None:
    rows, queries = load(options, case)
    prepare, (run,) = ours.prepare(case, rows, queries)
    if other:
        peer_prepare, peers = other.prepare(case, rows, queries)
    elif options.target == "cpu":
        peer_prepare, peers = faiss_peer(case, rows, queries, options.threads)
    else:
        peer_prepare, peers = torch_peer(case, rows, queries)
    mine, theirs = race(run, peers, options.target != "cpu")
    template = ours.library.bench_variant().decode().split()[1]
    print(
        f"| {case} | {template} | {mine:.3g} | {theirs:.3g} | {theirs / mine:.2f}x "
        f"| {prepare:.0f} / {peer_prepare:.0f} | {exactness(case, rows, queries, ours.ids)} |",
        flush=True,
    )


def weigh(options: argparse.Namespace, cases: list[Case]) -> None:
    ours, gauge = Header(options, options.db), memory.Gauge(options.target)
    print("| case | template | kept, over the rows' size | peak at prepare | MiB of scratch |")
    print("|---" * 5 + "|")
    small = Case(10_000, 64, 4, 8)
    ours.prepare(small, *load(options, small))[1][0](1)  # starts the driver and the threads
    gauge.read()  # and PyTorch
    scratch = 0
    for case in cases:
        rows, queries = load(options, case)
        ours.library.bench_free()
        before = gauge.read()
        with gauge.watch() as readings:
            _, (run,) = ours.prepare(case, rows, queries)
        kept, peak = (readings[-1] - before) / rows.nbytes, (max(readings) - before) / rows.nbytes
        run(1)
        scratch += gauge.read() - readings[-1] - 12 * case.queries * case.k
        del run  # it holds this case's data
        template = ours.library.bench_variant().decode().split()[1]
        print(
            f"| {case} | {template} | {kept:.3f} | {peak:.3f} | {scratch / 2**20:.0f} |", flush=True
        )


def main() -> None:
    sets = {"tune": vectors.TUNED, "tuned": vectors.TUNED}
    sets |= {"untuned": vectors.UNTUNED, "hard": vectors.HARD, "memory": vectors.WEIGHED}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=sets)
    parser.add_argument("rows", nargs="*", type=int, help="only these cases, counted from 0")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--budget", default="30s", help="for each shape")
    parser.add_argument("--tune", default="build/tune")
    parser.add_argument("--db", type=Path, default="results/knn-bench.db")
    parser.add_argument("--against", type=Path, help="a database whose winners are the peer")
    parser.add_argument("--work", type=Path, help="keeps built headers between runs")
    parser.add_argument("--fashion", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--sentences", type=Path, default="sentences.npy", help="from embed.py")
    options = parser.parse_intermixed_args()
    cases = [sets[options.step][row] for row in options.rows] or sets[options.step]

    with tempfile.TemporaryDirectory() as folder:
        options.work = options.work or Path(folder)
        if options.step == "tune":
            for case in cases:
                tune(options, case)
            return
        if options.step == "memory":
            weigh(options, cases)
            return
        ours = Header(options, options.db)
        other = Header(options, options.against) if options.against else None
        print("| case | template | ms | peer ms | ratio | prepare ms, ours / peer | tied ids |")
        print("|---" * 7 + "|")
        for case in cases:
            try:
                compare(options, case, ours, other)
            except FileNotFoundError as missing:
                print(f"| {case} | skipped: no {missing.filename} |")


if __name__ == "__main__":
    main()
