"""Times what an application does with a knn index, through the Python package and beside FAISS.

    index.py                          everything, at 1,000,000 and 100,000 rows
    index.py filter files --rows 1e5  some of it
    index.py callers --package DIR    16 callers on one handle; needs only gcc and NumPy

DIR is from `tune bake --format python`. Without it the package is baked untuned, or from --db.
Both sides use the CPUs of the affinity mask, and answers are checked against float64 sums.
"""

import argparse
import ctypes
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common import commands, packages, peers
from common.timing import race, repeated, seconds

# isort: split
import callers
import numpy as np
import vectors

K, BATCHES, CHECKED_QUERIES = 10, (1, 256), 4
FIRST_ROWS, ADDED_AT_ONCE, REMOVED_AT_ONCE = 1000, 100, 100
PIECE = 50_000  # rows that are converted at a time
SLOW_SECONDS = 1  # a call that takes longer is timed once

Call = Callable[[], object]


def times(*calls: Call) -> list[float]:
    first = [seconds(call) for call in calls]
    quick = {str(i): repeated(call) for i, call in enumerate(calls) if first[i] < SLOW_SECONDS}
    medians = race(quick, rounds=5 if max(first) < SLOW_SECONDS else 3, least=0.02)
    return [medians.get(str(i), once) for i, once in enumerate(first)]


def duration(taken: float) -> str:
    unit, scale = ("s", 1) if taken >= 1 else ("ms", 1e3) if taken >= 1e-3 else ("us", 1e6)
    return f"{taken * scale:.3g} {unit}"


def resident_bytes() -> int:
    ctypes.CDLL(None).malloc_trim(0)
    return 1024 * int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0])


def pieces(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[first : first + PIECE] for first in range(0, len(rows), PIECE))


class Table:
    def __init__(self) -> None:
        self.misses = 0
        print("| rows | case | ours | against | ratio | target |\n|---|---|---|---|---|---|")

    def row(self, *cells: object, ratio: float, least: float = 0, most: float = np.inf) -> None:
        holds = least <= ratio <= most
        self.misses += not holds
        target = f"at least {least:.3g}" if least else f"at most {most:g}" if most < np.inf else ""
        shown = f"{ratio:.2f}" if holds else f"**{ratio:.2f}**"
        print("|", " | ".join(map(str, (*cells, shown, target))), "|", flush=True)


class Bench:
    """The capabilities, at one size."""

    def __init__(self, tuned: Any, table: Table, rows: np.ndarray, queries: np.ndarray) -> None:
        self.tuned, self.table, self.rows, self.queries = tuned, table, rows, queries
        self.index, self.flat = tuned.Knn(rows), peers.faiss_index(rows, "ip")
        self.faiss = sys.modules["faiss"]
        self.random = np.random.default_rng(1)

    def report(self, case: str, ours: float, name: str, theirs: float, least: float = 0) -> None:
        """The ratio is our speed over theirs."""
        cells = f"{len(self.rows):,}", case, duration(ours), f"{duration(theirs)} {name}"
        self.table.row(*cells, ratio=theirs / ours, least=least)

    def compare(self, case: str, ours: Any, **rivals: tuple[Any, float]) -> None:
        """Each search takes queries and k. A rival comes with the least ratio that is wanted."""
        for count in BATCHES:
            searches = ours, *(search for search, _ in rivals.values())
            own, *others = times(*(partial(search, self.queries[:count], K) for search in searches))
            for (name, (_, least)), theirs in zip(rivals.items(), others, strict=True):
                self.report(f"{case}, {count}", own, name, theirs, least)

    def check(self, search: Any, rows: np.ndarray, allowed: np.ndarray | None = None) -> None:
        queries = self.queries[:CHECKED_QUERIES]
        exact = np.hstack([queries.astype(np.float64) @ part.T for part in pieces(rows)])
        if allowed is not None:
            exact[:, ~allowed] = -np.inf
        best = -np.sort(-exact)[:, :K]
        ids = search(queries, K)[1]
        found = np.where(ids < 0, -np.inf, np.take_along_axis(exact, ids, 1))
        np.testing.assert_allclose(found, best, rtol=1e-5)

    def search(self) -> None:
        self.check(self.index.run, self.rows)
        self.compare("search", self.index.run, FAISS=(self.flat.search, 0))

    def grow(self, add: Callable[[np.ndarray], object], rows: np.ndarray) -> float:
        """The seconds for each batch."""
        starts = range(FIRST_ROWS, len(rows), ADDED_AT_ONCE)
        return sum(seconds(add, rows[at : at + ADDED_AT_ONCE]) for at in starts) / len(starts)

    def add(self) -> None:
        rows, usual = self.rows, self.rows[:FIRST_ROWS].copy()
        theirs = self.grow(peers.faiss_index(usual, "ip").add, rows)
        # The others lie all around, and these in a tight cluster far to one side.
        for kind, first in (("unlike", usual / 50 + 3 * usual[0]), ("like", usual)):
            rows[:FIRST_ROWS] = first
            grown = self.tuned.Knn(first)
            ours = self.grow(grown.add, rows)
            self.report(f"add {ADDED_AT_ONCE} rows {kind} the first", ours, "FAISS", theirs)
            self.check(grown.run, rows)
            fresh = self.index if first is usual else self.tuned.Knn(rows)
            self.compare(f"search, grown with {kind} rows", grown.run, fresh=(fresh.run, 1 / 1.2))
            del grown, fresh

    def remove(self) -> None:
        index, count = self.tuned.Knn(self.rows), len(self.rows)
        doomed = self.random.permutation(count)[: count // 2]
        theirs = seconds(self.faiss.clone_index(self.flat).remove_ids, doomed[:REMOVED_AT_ONCE])
        batches = np.array_split(doomed, max(1, len(doomed) // REMOVED_AT_ONCE))
        taken = [seconds(index.remove, batch) for batch in batches]
        self.report(f"remove {REMOVED_AT_ONCE} ids, until half", np.mean(taken), "FAISS", theirs)
        self.report("the slowest of those", max(taken), "FAISS", theirs)
        self.check(index.run, self.rows, ~np.isin(np.arange(count), doomed))
        self.compare("search, half removed", index.run, before=(self.index.run, 1))

    def filter(self) -> None:
        for share in (0.5, 0.05, 0.001):
            mask = self.random.random(len(self.rows)) < share
            bits = np.packbits(mask, bitorder="little")
            selector = self.faiss.IDSelectorBitmap(len(bits), self.faiss.swig_ptr(bits))
            theirs = partial(self.flat.search, params=self.faiss.SearchParameters(sel=selector))
            ours = partial(self.index.run, mask=mask)
            self.check(ours, self.rows, mask)
            self.compare(f"search, {100 * share:g}% allowed", ours, FAISS=(theirs, 3))

    def files(self) -> None:
        with tempfile.TemporaryDirectory(dir=commands.BUILD / "bench") as folder:
            ours, theirs = f"{folder}/ours", f"{folder}/theirs"
            saving = seconds(self.index.save, ours)
            writing = seconds(self.faiss.write_index, self.flat, theirs)
            self.report("save", saving, "FAISS, without fsync", writing)

            def load_ours(queries: np.ndarray, k: int) -> Any:
                return self.tuned.Knn.load(ours).run(queries, k)

            def load_theirs(queries: np.ndarray, k: int) -> Any:
                return self.faiss.read_index(theirs).search(queries, k)

            self.check(load_ours, self.rows)
            self.compare("load and search", load_ours, FAISS=(load_theirs, 3))

    def narrow(self, stored: np.ndarray, code: str, most_memory: float) -> None:
        before = resident_bytes()
        index = self.tuned.Knn(stored)
        memory, whole = resident_bytes() - before, self.rows.nbytes
        cells = f"memory, {stored.dtype}", f"{memory >> 20} MiB", f"{whole >> 20} MiB of rows"
        self.table.row(f"{len(stored):,}", *cells, ratio=memory / whole, most=most_memory)
        self.check(index.run, stored)
        kind = getattr(self.faiss.ScalarQuantizer, code)
        peer = self.faiss.IndexScalarQuantizer(
            stored.shape[1], kind, self.faiss.METRIC_INNER_PRODUCT
        )
        for part in pieces(stored):
            peer.add(part.astype(np.float32))
        self.compare(
            f"search, {stored.dtype}",
            index.run,
            FAISS=(peer.search, 2),
            float32=(self.index.run, 1),
        )

    def types(self) -> None:
        self.narrow(self.rows.astype(np.float16), "QT_fp16", 0.8)
        scale = 127 / max(self.rows.max(), -self.rows.min())
        whole = np.vstack([np.rint(part * scale).astype(np.int8) for part in pieces(self.rows)])
        self.narrow(whole, "QT_8bit_direct_signed", 0.3)


CAPABILITIES = "search", "add", "remove", "filter", "files", "types"


def parse() -> argparse.Namespace:
    parser = commands.parser(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {[*CAPABILITIES, 'callers']}")
    parser.add_argument(
        "--rows", type=lambda text: int(float(text)), nargs="+", default=[10**6, 10**5]
    )
    parser.add_argument("--dim", type=int, default=384)
    parser.add_argument("--callers", type=int, default=16)
    parser.add_argument("--package", type=Path)
    parser.add_argument("--db", type=Path)
    options = parser.parse_args()
    options.parts = options.parts or [*CAPABILITIES, "callers"]
    if unknown := set(options.parts) - {*CAPABILITIES, "callers"}:
        parser.error(f"no part is called {unknown.pop()}")
    return options


def main() -> None:
    options = parse()
    source = ("--db", options.db) if options.db else ("--untuned",)
    package = options.package or packages.bake(options.tune, "knn", "--only", "metric=ip", *source)
    capabilities = [name for name in CAPABILITIES if name in options.parts]
    tuned = packages.install(package) if capabilities or packages.can_build() else None
    table = Table()
    for count in options.rows if capabilities else ():
        data = vectors.unit_vectors(count + max(BATCHES), options.dim)
        bench = Bench(tuned, table, data[:count], data[count:])
        for name in capabilities:
            getattr(bench, name)()
        del bench
    if "callers" in options.parts:
        for case, threads, processes in callers.rates(tuned, package, options.callers, options.dim):
            cells = f"{threads:.0f} calls/s", f"{processes:.0f} in processes"
            table.row(f"{callers.ROWS:,}", case, *cells, ratio=threads / processes, least=0.9)
    print(f"\nThe cases end in the number of queries. Targets missed: {table.misses}.")


if __name__ == "__main__":
    main()
