"""Times knn through a baked header beside its peer, and checks it against a float64 ranking.

    compare.py tune    --target cpu --budget 30s     tune the table's shapes into --db
    compare.py tuned   --target cpu                  the same shapes, beside the peer
    compare.py untuned --target cpu                  shapes and data that were not tuned
    compare.py long    --target cpu                  long rows and large k, not tuned
    compare.py real    --target cpu                  sentence embeddings from embed.py, not tuned
    compare.py hard    --target cpu --against F.db   data that defeats a screen, beside F.db
    compare.py memory  --target cpu                  what a handle and its calls take

The peer is FAISS IndexFlat on the CPU, and float32 torch.mm + topk on a GPU. Both sides use
the CPUs of the affinity mask.
"""

import argparse
import subprocess
import sys
import tempfile
from ctypes import Structure, byref, c_int, c_int64, c_void_p
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common import THREADS, commands, peers
from common.header import DEVICE, HOST, Header, bake
from common.timing import Contestant, race, seconds

# isort: split
import memory
import numpy as np
import vectors
from numpy.typing import NDArray
from vectors import Case, Matrix

QUEUED_CALLS = 100


class Hints(Structure):
    _fields_ = (("unknown", c_int64 * 3), ("keeps_input", c_int), ("place", c_int))


class Index:
    """One handle at a time, of a database's header. No target is forced: it is as users get it."""

    def __init__(self, options: argparse.Namespace, db: Path) -> None:
        text = bake(options.tune, db, "knn", "--target", options.target)
        self.header, self.handle, self.held = Header(text, "auto", THREADS), c_void_p(), []
        self.place = HOST if options.target == "cpu" else DEVICE

    def free(self) -> None:
        self.header.free("knn", self.handle)
        self.header.release(*self.held)
        self.handle, self.held = c_void_p(), []

    def prepare(self, case: Case, rows: Matrix) -> float:
        """Returns the seconds taken."""
        self.free()
        metric, hints = ["ip", "l2"].index(case.metric), byref(Hints(place=self.place))
        return seconds(self.header.bind("knn_prepare", byref(self.handle), rows, metric, hints))

    def search(self, case: Case, queries: Matrix) -> Contestant:
        shape = case.queries, case.k
        self.tensors = [queries, np.zeros(shape, np.float32), np.zeros(shape, np.int64)]
        if self.place == DEVICE:
            self.tensors = self.held = [*map(self.header.upload, self.tensors)]
        run = self.header.contestant(self.header.bind("knn_run", *self.tensors, first=self.handle))
        run(1)
        if self.header.library.tuned_last_place(self.header.ctx) != self.place:
            raise SystemExit(f"{case} ran in the wrong place, as {self.header.variant}")
        return run

    def ids(self) -> NDArray[np.int64]:
        return self.header.download(self.held[2]) if self.held else self.tensors[2]

    @property
    def template(self) -> str:
        return self.header.variant.split()[1]


def faiss_peer(case: Case, rows: Matrix, queries: Matrix) -> tuple[float, dict[str, Contestant]]:
    index = peers.faiss_index(rows[:0], case.metric)
    return seconds(index.add, rows), peers.faiss_searches(index, queries, case.k)


def torch_peer(case: Case, rows: Matrix, queries: Matrix) -> tuple[float, dict[str, Contestant]]:
    import torch

    held = [torch.from_numpy(queries).cuda()]
    prepare = seconds(peers.queued(lambda: held.insert(0, torch.from_numpy(rows).cuda())), 1)
    return prepare, {"PyTorch": peers.queued(peers.torch_search(*held, case.k, case.metric))}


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
    command += ["--residence", "device"] if options.target != "cpu" else []
    with tempfile.TemporaryDirectory() as folder:
        if case.data != "unit":
            for name, data in zip(("rows", "queries"), load(options, case), strict=True):
                np.save(f"{folder}/{name}.npy", data)
                command += ["--data", f"{folder}/{name}.npy"]
        subprocess.run(command, check=True)


def load(options: argparse.Namespace, case: Case) -> tuple[Matrix, Matrix]:
    return vectors.load(case, options.fashion, options.sentences)


def compare(options: argparse.Namespace, case: Case, ours: Index, other: Index | None) -> None:
    (rows, queries), on_gpu = load(options, case), options.target != "cpu"
    prepare, run = ours.prepare(case, rows), ours.search(case, queries)
    if other:
        peer_prepare, others = other.prepare(case, rows), {"other": other.search(case, queries)}
    else:
        peer_prepare, others = (torch_peer if on_gpu else faiss_peer)(case, rows, queries)
    rounds, fewest = 3 if rows.size * case.queries > 1e10 else 7, QUEUED_CALLS if on_gpu else 1
    mine, *times = race({"ours": run, **others}, rounds, 0.03, not on_gpu, fewest).values()
    print(
        f"| {case} | {ours.template} | {mine * 1e3:.3g} | {min(times) * 1e3:.3g} "
        f"| {min(times) / mine:.2f}x | {prepare * 1e3:.0f} / {peer_prepare * 1e3:.0f} "
        f"| {exactness(case, rows, queries, ours.ids())} |",
        flush=True,
    )


def weigh(options: argparse.Namespace, cases: list[Case]) -> None:
    ours, gauge = Index(options, options.db), memory.Gauge(options.target)
    print("| case | template | kept, over the rows' size | peak at prepare | MiB of scratch |")
    print("|---" * 5 + "|")
    small = Case(10_000, 64, 4, 8)
    rows, queries = load(options, small)
    ours.prepare(small, rows)
    ours.search(small, queries)  # starts the driver and the threads
    gauge.read()  # and PyTorch
    scratch = 0
    for case in cases:
        ours.free()
        ours.tensors = []  # they hold the last case's data
        rows, queries = load(options, case)
        before = gauge.read()
        with gauge.watch() as readings:
            ours.prepare(case, rows)
        kept, peak = (readings[-1] - before) / rows.nbytes, (max(readings) - before) / rows.nbytes
        ours.search(case, queries)
        ours.header.release(*ours.held)
        scratch += gauge.read() - readings[-1] - 12 * case.queries * case.k
        figures = f"{kept:.3f} | {peak:.3f} | {scratch / 2**20:.0f}"
        print(f"| {case} | {ours.template} | {figures} |", flush=True)


def main() -> None:
    sets = {"tune": vectors.TUNED, "tuned": vectors.TUNED, "long": vectors.LONG}
    sets |= {"untuned": vectors.UNTUNED, "real": vectors.REAL}
    sets |= {"hard": vectors.HARD, "memory": vectors.WEIGHED}
    parser = commands.parser(__doc__)
    parser.add_argument("step", choices=sets)
    parser.add_argument("rows", nargs="*", type=int, help="only these cases, counted from 0")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--budget", default="30s", help="for each shape")
    parser.add_argument("--db", type=Path, default="results/knn-bench.db")
    parser.add_argument("--against", type=Path, help="a database whose winners are the peer")
    parser.add_argument("--fashion", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--sentences", type=Path, default="sentences", help="from embed.py")
    options = parser.parse_intermixed_args()
    cases = [sets[options.step][row] for row in options.rows] or sets[options.step]

    if options.step == "tune":
        for case in cases:
            tune(options, case)
    elif options.step == "memory":
        weigh(options, cases)
    else:
        ours = Index(options, options.db)
        other = Index(options, options.against) if options.against else None
        print("| case | template | ms | peer ms | ratio | prepare ms, ours / peer | tied ids |")
        print("|---" * 7 + "|")
        for case in cases:
            try:
                compare(options, case, ours, other)
            except FileNotFoundError as missing:
                print(f"| {case} | skipped: no {missing.filename} |")


if __name__ == "__main__":
    main()
