"""Runs llama.cpp with a baked back end and without it, and prints tables of the two.

    compare.py --llama BIN --backend LIBRARY speed MODEL...
    compare.py --llama BIN --backend LIBRARY perplexity --text FILE MODEL...
    compare.py --llama BIN --backend LIBRARY ops [TARGET...]

BIN has llama.cpp's programs. `ops` runs ggml's test-backend-ops with each TARGET forced.
"""

import argparse
import ctypes
import itertools
import json
import mmap
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

Variables = dict[str, str]


class Finished(NamedTuple):
    status: int
    out: str
    err: str
    seconds: float
    peak_bytes: int


def run(command: list[object], variables: Variables, may_fail: bool = False) -> Finished:
    environment = {name: value for name, value in os.environ.items() if name != "GGML_BACKEND_PATH"}
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        start = time.perf_counter()
        child = subprocess.Popen(
            [*map(str, command)], stdout=out, stderr=err, env=environment | variables
        )
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        texts = [
            os.pread(file.fileno(), 1 << 30, 0).decode(errors="replace") for file in (out, err)
        ]
    done = Finished(child.returncode, *texts, seconds, usage.ru_maxrss * 1024)
    if done.status != 0 and not may_fail:
        raise SystemExit(f"{' '.join(child.args)} failed:\n{done.err[-3000:]}")
    # llama.cpp goes on without a back end that it cannot load.
    if "GGML_BACKEND_PATH" in variables and "Tuned" not in done.out + done.err:
        raise SystemExit(f"{command[0]} did not load the back end:\n{done.err[:3000]}")
    return done


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def bandwidth(threads: int) -> float:
    """Bytes a second of plain reads, in the best of several ways."""
    size = 1 << 30
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).parents[1] / "qgemv/reads.c", f"{folder}/reads.so"
        flags = ["-O2", "-march=native", "-fopenmp", "-shared", "-fPIC"]
        run(["cc", *flags, source, "-o", library], {})
        read = ctypes.CDLL(library).read_lines
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    ctypes.memset(start, 1, size)
    times = []
    for _, *way in itertools.product(range(3), (1, 2, 4), (0, 32)):
        before = time.perf_counter()
        read(*map(ctypes.c_size_t, (start, size // 64, threads, *way)))
        times.append(time.perf_counter() - before)
    return size / min(times)


def measure(options: argparse.Namespace, model: Path, variables: Variables) -> dict[str, float]:
    bench = [options.llama / "llama-bench", "-m", model, "-t", options.threads, "--no-warmup"]
    # A small model is done in a moment, so it gets several goes, of which the best counts.
    repeats = max(1, min(5, options.threads * (200 << 20) // model.stat().st_size))
    done = run([*bench, "-p", 512, "-n", 32, "-r", repeats, "-o", "json"], variables)
    prompt, generation = json.loads(done.out)
    return {
        "prompt": max(prompt["samples_ts"]),
        "generation": max(generation["samples_ts"]),
        "memory": done.peak_bytes / 2**20,
        "load": run([*bench, "-p", 1, "-n", 0, "-r", 1], variables).seconds,
        "bytes": generation["model_size"],
    }


def speed(options: argparse.Namespace) -> None:
    sides = {"tuned": {"GGML_BACKEND_PATH": options.backend}, "ggml": {}}
    sides |= {folder.name: {"LD_LIBRARY_PATH": str(folder)} for folder in options.beside}
    # Children inherit the peak of their parent's memory, so another process has the gigabyte.
    with ProcessPoolExecutor(1) as pool:
        ceiling = pool.submit(bandwidth, options.threads).result()
    print(f"\n{options.threads} threads, whose plain reads reach {ceiling / 1e9:.0f} GB/s.")
    print(f"Medians of {options.rounds}: {' / '.join(sides)}, and the first over the second.")
    heading(
        "model",
        "prompt, tokens/s",
        "generation, tokens/s",
        "of reads",
        "peak MiB",
        "first token, s",
    )
    for model in options.models:
        run(["cp", model, os.devnull], {})
        rounds = [
            [measure(options, model, variables) for variables in sides.values()]
            for _ in range(options.rounds)
        ]
        medians = {
            key: [statistics.median(one[key] for one in side) for side in zip(*rounds, strict=True)]
            for key in rounds[0][0]
        }
        prompt, generation, memory, load = (
            " / ".join(f"{value:.{digits}f}" for value in medians[key])
            + f" ({medians[key][0] / medians[key][1]:.2f}x)"
            for key, digits in (("prompt", 0), ("generation", 1), ("memory", 0), ("load", 2))
        )
        share = medians["generation"][0] * medians["bytes"][0] / ceiling
        row(model.stem, prompt, generation, f"{share:.0%}", memory, load)


def perplexity(options: argparse.Namespace) -> None:
    heading("model", "perplexity, tuned", "ggml", "change")
    for model in options.models:
        command = [options.llama / "llama-perplexity", "-m", model, "-f", options.text, "-v"]
        command += ["-t", options.threads, "-c", 512, "--chunks", options.chunks]
        runs = [run([*command, "-ot", "^$=Tuned"], {"GGML_BACKEND_PATH": options.backend})]
        runs += [run(command, {})]
        ours, theirs = (float(re.findall(r"PPL = ([\d.]+)", done.err)[-1]) for done in runs)
        row(model.stem, ours, theirs, f"{ours / theirs - 1:+.2%}")


def ops(options: argparse.Namespace) -> None:
    heading("target", "device", "MUL_MAT passed", "MUL_MAT_ID passed", "failed")
    failures = []
    for target in options.targets or ["cpu"]:
        command = [options.llama / "test-backend-ops", "-b", "Tuned", "-o", "MUL_MAT,MUL_MAT_ID"]
        variables = {"GGML_BACKEND_PATH": options.backend, "TUNED_TARGET": target}
        done = run([*command, "-p", options.cases, "-j", options.jobs], variables, may_fail=True)
        lines = done.out.splitlines()
        passed = Counter(line.split("(")[0].strip() for line in lines if re.search(r"\).*OK", line))
        failed = [line for line in lines if re.search(r"\).*FAIL", line)]
        device = re.findall("keeping weights on (.*)", done.err) or ["the processor"]
        row(target, device[0], passed["MUL_MAT"], passed["MUL_MAT_ID"], len(failed))
        failures += [*failed, done.err[-3000:]] if done.status != 0 or not passed else []
    if failures:
        raise SystemExit("\n".join(failures))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--llama", type=Path, required=True, metavar="BIN")
    parser.add_argument("--backend", type=os.path.abspath, required=True, metavar="LIBRARY")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    steps = parser.add_subparsers(required=True)
    parsers = {step: steps.add_parser(step.__name__) for step in (speed, perplexity, ops)}
    for step, own in parsers.items():
        own.set_defaults(step=step)
    for step in (speed, perplexity):
        parsers[step].add_argument("models", type=Path, nargs="+")
    parsers[speed].add_argument("--rounds", type=int, default=3)
    parsers[speed].add_argument(
        "--beside", type=Path, action="append", default=[], help="a folder with another libggml-cpu"
    )
    parsers[perplexity].add_argument("--text", type=Path, required=True)
    parsers[perplexity].add_argument("--chunks", type=int, default=16)
    parsers[ops].add_argument("targets", nargs="*")
    parsers[ops].add_argument("--cases", default=".", help="a pattern for their parameters")
    parsers[ops].add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    options.step(options)


if __name__ == "__main__":
    main()
