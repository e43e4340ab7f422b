#!/usr/bin/env python3
"""Measures every variant of an op at one shape, and writes a space for `tune replay`.

Each pass is an exhaustive run into FOLDER/N.db, and a variant's time is its least in any pass,
since other load only adds time. With --budget a pass may stop early; the same command resumes it.
Arguments after FOLDER and -- go to `tune`: --target, the op, --shape and so on.
"""

import csv
import json
import math
from pathlib import Path

from common.commands import parser, run, run_json

QUERY = "SELECT template, params, time_ms FROM results WHERE NOT stale"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--passes", type=int, default=2)
    options.add_argument("--budget", default="8h")
    options.add_argument("folder", type=Path, metavar="FOLDER")
    options.add_argument("tuning", nargs="+")
    args = options.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    total = sum(row["variants"] for row in run_json(args.tune, *args.tuning, "--dry-run"))

    times: dict[tuple, float] = {}
    for number in range(args.passes):
        db = args.folder / f"{number}.db"
        rows = run_json(args.tune, "sql", QUERY, "--db", db) if db.exists() else []
        if len(rows) < total:
            limits = ["--strategy", "exhaustive", "--budget", args.budget, "--db", db]
            run(args.tune, *args.tuning, *limits)
            rows = run_json(args.tune, "sql", QUERY, "--db", db)
        if len(rows) < total:
            raise SystemExit(f"pass {number + 1} has {len(rows)} of {total} variants: run again")
        for row in rows:
            params = json.loads(row["params"]) if isinstance(row["params"], str) else row["params"]
            key = (("template", row["template"]), *sorted(params.items()))
            times[key] = min(times.get(key, math.inf), row["time_ms"] or math.inf)

    path = args.folder / f"{args.folder.resolve().name}.csv"
    with path.open("w", newline="") as file:
        names = dict.fromkeys(name for key in times for name, _ in key)
        writer = csv.DictWriter(file, [*names, "time_ms"])
        writer.writeheader()
        for key, time in times.items():
            writer.writerow(dict(key, time_ms=time if time < math.inf else ""))
    print(f"{path}: {len(times)} variants")


if __name__ == "__main__":
    main()
