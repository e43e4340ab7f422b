"""The rate of many threads that search one handle, beside that of as many processes.

The processes are forked with the handle, so they too read one copy of the rows.
"""

import multiprocessing
import statistics
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
import vectors
from common import packages
from common.header import Header
from common.timing import Contestant, repeated, seconds

ROWS, K, BATCHES = 20_000, 10, (1, 256)
ROUNDS, SECONDS, STRETCH_SECONDS = 3, 0.3, 0.01
FORK = multiprocessing.get_context("fork")


class Crew:
    """A Thread or a Process for each caller, which runs its own search of the case at hand."""

    def __init__(self, kind: Any, cases: list[list[Contestant]]) -> None:
        count = len(cases[0])
        self.cases, self.meeting = cases, FORK.Barrier(count + 1)
        self.order, self.rates = FORK.RawArray("i", 2), FORK.RawArray("d", count)
        for place in range(count):
            kind(target=self.serve, args=[place], daemon=True).start()

    def serve(self, place: int) -> None:
        try:
            while True:
                self.meeting.wait()
                search, stretch = self.cases[self.order[0]][place], self.order[1]
                search(stretch)
                began, calls = time.perf_counter(), 0
                while (taken := time.perf_counter() - began) < SECONDS:
                    search(stretch)
                    calls += stretch
                self.rates[place] = calls / taken
                self.meeting.wait()
        finally:
            self.meeting.abort()

    def rate(self, case: int, stretch: int) -> float:
        """Calls a second, of which `stretch` are made between looks at the clock."""
        self.order[:] = case, stretch
        self.meeting.wait()
        self.meeting.wait()
        return sum(self.rates)


def race(cases: dict[str, list[Contestant]]) -> Iterator[tuple[Any, ...]]:
    processes, threads = (Crew(kind, [*cases.values()]) for kind in (FORK.Process, Thread))
    for case, (title, searches) in enumerate(cases.items()):
        searches[0](1)
        stretch = int(STRETCH_SECONDS / seconds(searches[0], 1)) + 1
        rounds = [
            [crew.rate(case, stretch) for crew in (threads, processes)] for _ in range(ROUNDS)
        ]
        yield title, *map(statistics.median, zip(*rounds, strict=True))


def rates(tuned: Any, package: Path, count: int, dim: int) -> Iterator[tuple[Any, ...]]:
    """Each case and its two rates: from C, and from Python unless `tuned` is None."""
    data = vectors.unit_vectors(ROWS + count * max(BATCHES), dim)
    rows, queries = data[:ROWS], np.split(data[ROWS:], count)
    code = packages.library(tuned) if tuned else (package / "src" / "tuned.h").read_text()
    header = Header(code, "cpu", threads=1)
    handle = header.prepare("knn", rows, 0)
    index = tuned and tuned.Knn(rows, context=tuned.Context(target="cpu", threads=1))
    cases, answers = {}, []
    for batch in BATCHES:
        calls = [
            (own[:batch], np.empty((batch, K), "f4"), np.empty((batch, K), "i8")) for own in queries
        ]
        cases[f"{count} callers in C, {batch}"] = [
            header.contestant_in_c("knn_run", *call, first=handle) for call in calls
        ]
        if tuned:
            cases[f"{count} callers in Python, {batch}"] = [
                repeated(partial(index.run, call[0], K)) for call in calls
            ]
        answers += calls
    yield from race(cases)
    for own, scores, _ in answers:
        np.testing.assert_allclose(scores[0], -np.sort(-(rows @ own[0]))[:K], rtol=1e-4)
    header.free("knn", handle)
