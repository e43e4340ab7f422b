#!/usr/bin/env python3
"""Tunes for half an hour with one faulty variant in ten, and watches for anything that grows.

Usage: soak.py [--tune build/tune] [--minutes 30]
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures/session"
MIB = 1 << 20
PERIODS = 6

# How far the peak of the last third may pass 1.1 times that of the first: for one more compiler
# or file that a sample happened to catch.
SLACK = {
    "tuner MiB": 2,
    "workers MiB": 32,
    "open files": 8,
    "processes": 2,
    "temporary MiB": 4,
    "journal MiB": 1,
}


def family(pid: int) -> list[int]:
    """The process and its workers. Compilers come and go, and are left out."""
    parents = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "exe").samefile(f"/proc/{pid}/exe"):
                fields = (process / "stat").read_text().rpartition(")")[2].split()
                parents[int(process.name)] = int(fields[1])
    found = [pid]
    for member in found:
        found.extend(child for child, parent in parents.items() if parent == member)
    return found


def resident_mib(pid: int) -> float:
    """Its share of anonymous pages: a driver that forks its linker would count twice otherwise."""
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            if line.startswith("Pss_Anon:"):
                return int(line.split()[1]) / 1024
    return 0


def open_files(pid: int) -> int:
    with suppress(OSError):
        return len(os.listdir(f"/proc/{pid}/fd"))
    return 0


def disk_mib(paths: list[Path]) -> float:
    total = 0
    for path in paths:
        with suppress(OSError):
            total += path.lstat().st_blocks * 512
    return total / MIB


def files_under(folder: Path) -> list[Path]:
    return [Path(top, name) for top, folders, files in os.walk(folder) for name in folders + files]


def sample(pid: int, folder: Path) -> dict[str, float]:
    processes = family(pid)
    return {
        "tuner MiB": resident_mib(pid),
        "workers MiB": sum(map(resident_mib, processes[1:])),
        "open files": sum(map(open_files, processes)),
        "processes": len(processes),
        "temporary MiB": disk_mib(files_under(folder / "tmp")),
        "journal MiB": disk_mib([folder / "tune.db-wal"]),
    }


def soak(tune: Path, minutes: float, folder: Path) -> list[dict[str, float]]:
    (folder / "tmp").mkdir()
    command = [str(tune), "--target", "cpu", "--target", "opencl", "twice", "--threads", "1"]
    command += ["--params", "template=many,faults=1", "--strategy", "random"]
    command += ["--budget", f"{minutes}m", "--run-timeout", "2", "--db", str(folder / "tune.db")]
    for name in ("sound", "planted", "endless"):
        command += ["--templates", str(FIXTURES / name)]
    places = {"TMPDIR": str(folder / "tmp"), "XDG_CACHE_HOME": str(folder / "tmp/cache")}
    samples = []
    with subprocess.Popen(command, cwd=folder, env=os.environ | places) as process:
        while process.poll() is None:
            samples.append(sample(process.pid, folder))
            time.sleep(1)
    if process.returncode != 0:
        sys.exit(f"tune exited with {process.returncode}")
    return samples


def report(samples: list[dict[str, float]], minutes: float) -> list[str]:
    """Prints the peak of each period, and returns the quantities that grew."""
    ends = "".join(f"{minutes * (period + 1) / PERIODS:9.0f}" for period in range(PERIODS))
    print(f"{'peak up to minute':18}{ends}")
    grown = []
    for name, slack in SLACK.items():
        values = [each[name] for each in samples]
        bounds = [len(values) * period // PERIODS for period in range(PERIODS + 1)]
        peaks = [max(values[start:end]) for start, end in zip(bounds, bounds[1:], strict=False)]
        print(f"{name:18}" + "".join(f"{peak:9.1f}" for peak in peaks))
        if max(peaks[-2:]) > 1.1 * max(peaks[:2]) + slack:
            grown.append(name)
    return grown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", type=Path, default=ROOT / "build/tune")
    parser.add_argument("--minutes", type=float, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        samples = soak(options.tune.resolve(), options.minutes, folder)
        with closing(sqlite3.connect(folder / "tune.db")) as database:
            for row in database.execute(
                "SELECT target, status, count(*) FROM results GROUP BY 1, 2"
            ):
                print(*row)
        print(f"left behind: {disk_mib(files_under(folder / 'tmp')):.1f} MiB")
    grown = report(samples, options.minutes)
    if grown:
        sys.exit("grew: " + ", ".join(grown))


if __name__ == "__main__":
    main()
