#!/usr/bin/env python3
"""Times the database's commands at two sizes, and prints their peak memory.

The databases are grown from a short real run of knn: its winner's text, varied by a comment, with
made-up parameters and times. One result in twenty is a failure with a log.
"""

import argparse
import hashlib
import json
import math
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Row = dict[str, Any]

PARAMETERS = ("block_size", "chunk_size", "prefetch", "tile_rows", "tile_vectors", "unroll")
FAILURE_LOG = (
    "In function 'run':\nscan.c:%d:9: error: too many registers\n" + "note: from here\n" * 20
)
MICROSECONDS_PER_RESULT = 28_800
CONTROL_EVERY = 100


def seed_rows(tune: Path, folder: Path) -> dict[str, list[Row]]:
    """The rows of a real run, by table."""
    db = folder / "seed.db"
    if not db.exists():
        shape = "n=1000,dim=32,queries=8,k=4"
        command = [tune, "--db", db, "--target", "cpu", "knn", "--shape", shape, "--evals", "1"]
        subprocess.run(command, check=True, capture_output=True)
    tables: dict[str, list[Row]] = {}
    for line in subprocess.check_output([tune, "export", "--db", db]).splitlines():
        row = json.loads(line)
        tables.setdefault(row.get("table", "header" if "tune_export" in row else "end"), []).append(
            row
        )
    return tables


def source_row(text: str) -> Row:
    digest = int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "big")
    return {"table": "source", "id": f"{digest >> 1 | 1:016x}", "text": text}


def variant_rows(seed: dict[str, list[Row]], count: int) -> Iterator[Row]:
    model = seed["variant"][0]
    text = next(row["text"] for row in seed["source"] if row["id"] == model["source"])
    for number in range(1, count + 1):
        source = source_row(f"/* {number} */\n{text}")
        params = {name: 1 << (number >> 3 * i & 7) for i, name in enumerate(PARAMETERS)}
        yield source
        yield model | {
            "id": f"{number:x}",
            "params": params | {"isa": model["params"]["isa"], "order": number >> 18},
            "hash": hashlib.sha256(source["text"].encode()).hexdigest(),
            "source": source["id"],
        }


def problem_rows(
    seed: dict[str, list[Row]], index: int, tried: list[int], shapes: int
) -> Iterator[Row]:
    """One shape's search. Variants 1 to 20, the default and winners, are on every shape."""
    model, run = seed["problem"][0], seed["run"][0]
    n = 1000 * (index + 1)
    problem = f"{index + 1:x}"
    yield model | {
        "id": problem,
        "shape": model["shape"].replace("n=1000,", f"n={n},"),
        "fields": model["fields"] | {"n": n},
        "flops": model["flops"] * (index + 1),
        "bytes": model["bytes"] * (index + 1),
    }
    winner = 2 + index % 19
    for order, variant in enumerate([*range(1, 21), *tried]):
        stamp = run["started"] + (order * shapes + index) * MICROSECONDS_PER_RESULT
        key = {"problem": problem, "variant": f"{variant:x}", "run": run["id"], "stamp": stamp}
        slowness = 1.1 + abs((variant & 7) - 3) / 4 + (variant >> 3 & 7) / 9 + random.random()
        timing = {"time_ms": round(n * 1e-5 * (1 if variant == winner else slowness), 6)}
        sensors = {"temperature": round(60 + 9 * math.sin(stamp / 2e9), 1), "cpu_mhz": 2400}
        failed = variant > 20 and variant % 20 == 0
        result = (
            {"status": "compile", "log": FAILURE_LOG % order}
            if failed
            else timing | {"status": "ok", "spread": 0.01, "samples": 9, "prepare_ms": 1.5}
        )
        flags = {
            "first_stamp": stamp,
            "final": variant <= 20,
            "verified": variant <= 20,
            "outdated": False,
        }
        yield {"table": "measurement"} | key | result | sensors | flags
        if variant == 1:
            yield {"table": "label", "name": "default"} | key
        if variant <= winner and variant % 4 == winner % 4:
            yield {"table": "crowning", "ties": []} | key | timing
        if order % CONTROL_EVERY == 0:
            yield {"table": "control"} | key | timing | sensors | {"variant": "1"}


def grown_rows(
    seed: dict[str, list[Row]], results: int, shapes: int, variants: int
) -> Iterator[Row]:
    run = seed["run"][0]
    yield from seed["header"] + seed["setup"] + seed["source"]
    yield run | {"stamp": run["started"] + results * MICROSECONDS_PER_RESULT}
    for order, (kind, rate) in enumerate([("read", 40), ("f32", 500), ("int8", 1500)] * 10):
        yield {"table": "ceiling", "run": run["id"], "stamp": order + 1, "kind": kind, "rate": rate}
    yield from variant_rows(seed, variants)
    for index in range(shapes):
        tried = random.sample(range(21, variants + 1), results // shapes - 20)
        yield from problem_rows(seed, index, tried, shapes)
    yield from seed["end"]


def grow(tune: Path, folder: Path, results: int, shapes: int, variants: int) -> Path:
    db = folder / f"{results}-{shapes}-{variants}.db"
    if db.exists():
        return db
    random.seed(1)
    command = [tune, "import", "--db", db, "-"]
    rows = grown_rows(seed_rows(tune, folder), results, shapes, variants)
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
    ) as child:
        assert child.stdin
        child.stdin.writelines(json.dumps(row) + "\n" for row in rows)
    if child.returncode:
        raise SystemExit("the import failed")
    return db


def measure(command: list[str | Path]) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def time_commands(tune: Path, db: Path, wanted: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=db.parent) as scratch:
        out, copy = Path(scratch, "out"), Path(scratch, "copy.db")
        commands: dict[str, tuple[int, list[str | Path]]] = {
            "best": (5, ["best", "--db", db]),
            "top": (5, ["best", "--top", "5", "--db", db]),
            "bake": (3, ["bake", "--db", db, "-o", out]),
            "failures": (1, ["failures", "--db", db]),
            "report": (1, ["report", "--db", db, "-o", out]),
            "merge": (1, ["merge", db, "--db", copy]),
            "remerge": (1, ["merge", db, "--db", copy]),
            "export": (1, ["export", "--db", db, "-o", out]),
        }
        for name, (repeats, arguments) in commands.items():
            if not wanted or name in wanted:
                times, peaks = zip(
                    *(measure([tune, *arguments]) for _ in range(repeats)), strict=True
                )
                print(
                    f"  {name:9}{statistics.median(times):8.3f} s {max(peaks):6.0f} MB", flush=True
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", help="time only these")
    parser.add_argument("--tune", type=Path, default=Path("build/tune"))
    parser.add_argument(
        "--folder",
        type=Path,
        default=Path("build/database-bench"),
        help="keeps the databases for the next time",
    )
    parser.add_argument("--results", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--shapes", type=int, default=200)
    parser.add_argument("--shapes-per-variant", type=int, default=20)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for results in options.results:
        variants = results // options.shapes_per_variant
        db = grow(options.tune, options.folder, results, options.shapes, variants)
        size = f"{db.stat().st_size / 1e6:.0f} MB"
        print(f"{results:,} results, {options.shapes} shapes, {variants:,} variants, {size}")
        time_commands(options.tune, db, options.commands)


if __name__ == "__main__":
    main()
