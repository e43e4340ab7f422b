#!/usr/bin/env python3
"""Times the database's commands at several sizes, and prints their peak memory.

The databases are grown from a real one. Each of its searches is repeated on new shapes, with its
own parameters and times; every variant gets a hash of its own. The RIVALS fastest variants
of each real search take turns to win, and are timed on every shape of their op. One result in
twenty is turned into a failure with a log.
"""

import argparse
import hashlib
import json
import math
import os
import random
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]

FAILURE_LOG = (
    "In function 'run':\nscan.c:%d:9: error: too many registers\n" + "note: from here\n" * 20
)
MICROSECONDS_PER_RESULT = 150_000
CONTROL_EVERY, FAILURE_EVERY, RIVALS = 50, 20, 8


def id_of(digest: bytes) -> int:
    return int.from_bytes(digest[:8], "big") >> 1 | 1


def key_id(*key: object) -> int:
    text = "".join(f"{'' if part is None else part}\0" for part in key)
    return id_of(hashlib.sha256(text.encode()).digest())


def select(db: sqlite3.Connection, sql: str, *values: object) -> list[Row]:
    return [dict(row) for row in db.execute(sql, values)]


def insert(db: sqlite3.Connection, table: str, row: Row) -> None:
    db.execute(f"REPLACE INTO {table} VALUES ({','.join('?' * len(row))})", tuple(row.values()))


def copy_variant(db: sqlite3.Connection, real: Row, stamp: int) -> int:
    """A variant like a real one, with a hash of its own and, as it never wins, no text."""
    digest = hashlib.sha256(f"{real['hash']} {stamp}".encode()).hexdigest()
    variant = real | {"hash": digest, "source": None, "layout_source": None}
    variant["id"] = key_id(*(variant[key] for key in ("op", "template", "params", "hash")))
    insert(db, "variant", variant)
    return variant["id"]


@dataclass
class Search:
    """A real problem, and its results from the fastest on."""

    problem: Row
    default: int
    results: list[Row]
    originals: list[Row]


def searches_of(db: sqlite3.Connection) -> Iterator[Search]:
    for problem in select(
        db, "SELECT * FROM problem WHERE id IN (SELECT problem_id FROM winners) ORDER BY id"
    ):
        results = select(
            db,
            "SELECT * FROM measurement WHERE problem = ? AND time_ms ORDER BY status, time_ms",
            problem["id"],
        )
        [label] = select(
            db, "SELECT variant FROM label WHERE problem = ? AND name = 'default'", problem["id"]
        )
        originals = [
            select(db, "SELECT * FROM variant WHERE id = ?", result["variant"])[0]
            for result in results
        ]
        yield Search(problem, label["variant"], results, originals)


def add_problem(db: sqlite3.Connection, real: Row, turn: int) -> int:
    """The real problem with a larger first size. A prime step keeps two shapes from meeting."""
    fields, (first, _, rest) = json.loads(real["fields"]), real["shape"].partition(",")
    name = first.split("=")[0]
    fields[name] += (turn + 1) * 101
    shape = ",".join(filter(None, (f"{name}={fields[name]}", rest)))
    problem = real | {"shape": shape, "fields": json.dumps(fields, separators=(",", ":"))}
    problem["id"] = key_id(*list(problem.values())[1:8])
    insert(db, "problem", problem)
    return problem["id"]


def repeat_search(
    db: sqlite3.Connection, search: Search, rivals: set[int], turn: int, stamps: range
) -> None:
    problem, best = add_problem(db, search.problem, turn), search.results[0]
    winner = search.results[turn % min(RIVALS, len(search.results))]["variant"]
    shared = [search.default, winner, *sorted(rivals - {search.default, winner})]
    for order, stamp in enumerate(stamps):
        index = random.randrange(len(search.results))
        result = search.results[index] | {"problem": problem, "first_stamp": stamp, "stamp": stamp}
        result["time_ms"] = round(result["time_ms"] * random.uniform(1.01, 1.1), 9)
        result["ranked_ms"] = None
        result["temperature"] = round(60 + 9 * math.sin(stamp / 2e9), 1)
        if order < len(shared):
            result |= {"variant": shared[order], "status": "ok"}
        else:
            result["variant"] = copy_variant(db, search.originals[index], stamp)
            if order % FAILURE_EVERY == 0:
                result |= {"status": "compile", "time_ms": None, "log": FAILURE_LOG % order}
        if order == 1:
            result["time_ms"] = best["time_ms"]
        insert(db, "measurement", result)
        if order % CONTROL_EVERY == 0:
            values = (result["run"], stamp, problem, search.default, best["time_ms"])
            db.execute("REPLACE INTO control VALUES (?, ?, ?, ?, ?, 60, 2400, NULL, NULL)", values)
    db.execute("INSERT INTO label VALUES (?, 'default', ?, ?)", (problem, shared[0], stamps[0]))
    for stamp, variant in zip(stamps, shared[:2], strict=False):
        values = (problem, stamp, variant, best["run"], best["time_ms"])
        db.execute("INSERT INTO crowning VALUES (?, ?, ?, ?, ?, 0.01, '[]')", values)


def grow(tune: Path, real: Path, path: Path, results: int, shapes: int) -> None:
    draft = path.with_suffix(".part")
    draft.unlink(missing_ok=True)
    text = subprocess.check_output([tune, "export", "--source", "all", "--db", real])
    subprocess.run(
        [tune, "import", "-", "--db", draft], input=text, check=True, capture_output=True
    )
    db = sqlite3.connect(draft)
    db.row_factory = sqlite3.Row
    db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -4000000")
    searches = list(searches_of(db))
    rivals: dict[tuple[int, str], set[int]] = {}
    for search in searches:
        kin = rivals.setdefault((search.problem["setup"], search.problem["op"]), set())
        kin.update(result["variant"] for result in search.results[:RIVALS])
    for table in ("measurement", "label", "crowning", "control", "attempt"):
        db.execute(f"DELETE FROM {table}")
    [[start]] = db.execute("SELECT max(stamp) FROM run")
    end = start + results * MICROSECONDS_PER_RESULT
    db.execute("UPDATE run SET stamp = ?", (end,))
    random.seed(1)
    for index in range(shapes):
        search = searches[index % len(searches)]
        stamps = range(start, end, MICROSECONDS_PER_RESULT)[index::shapes]
        kin = rivals[search.problem["setup"], search.problem["op"]]
        repeat_search(db, search, kin, index // len(searches), stamps)
    db.commit()
    db.execute("PRAGMA journal_mode = WAL")
    db.close()
    draft.rename(path)


def measure(command: list[str | Path]) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    said = child.stderr.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{said}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def time_commands(tune: Path, real: Path, db: Path, wanted: list[str] | None) -> None:
    with tempfile.TemporaryDirectory(dir=db.parent) as scratch:
        out, copy = Path(scratch, "out"), Path(scratch, "copy.db")
        commands: dict[str, tuple[int, list[str | Path]]] = {
            "best": (5, ["best", "--db", db]),
            "top": (5, ["best", "--top", "5", "--db", db]),
            "bake": (3, ["bake", "--db", db, "-o", out]),
            "failures": (1, ["failures", "--db", db]),
            "report": (1, ["report", "--db", db, "-o", out]),
            "merge": (1, ["merge", db, "--db", copy]),
            "join": (1, ["merge", real, db, "--db", Path(scratch, "joined.db")]),
            "remerge": (1, ["merge", db, "--db", copy]),
            "export": (1, ["export", "--db", db, "-o", out]),
        }
        for name, (repeats, arguments) in commands.items():
            if wanted is None or name in wanted:
                times, peaks = zip(
                    *(measure([tune, *arguments]) for _ in range(repeats)), strict=True
                )
                print(
                    f"  {name:9}{statistics.median(times):8.3f} s {max(peaks):6.0f} MB", flush=True
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, help="the database of a real run, over every op")
    parser.add_argument("--only", nargs="*", help="time these commands; with none, only grow")
    parser.add_argument("--tune", type=Path, default=Path("build/tune"))
    parser.add_argument(
        "--folder",
        type=Path,
        default=Path("build/database-bench"),
        help="keeps the databases for the next time",
    )
    parser.add_argument("--results", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--results-per-shape", type=int, default=500)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for results in options.results:
        shapes = results // options.results_per_shape
        db = options.folder / f"{results}-{shapes}.db"
        if not db.exists():
            # A process of its own, since children would inherit its peak memory.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(grow, options.tune, options.real, db, results, shapes).result()
        print(f"{results:,} results, {shapes} shapes, {db.stat().st_size / 1e6:.0f} MB")
        time_commands(options.tune, options.real, db, options.only)


if __name__ == "__main__":
    main()
