"""A baked header seen from Python, and timing of contestants in turns."""

import argparse
import ctypes
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from ctypes import byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

HOST, DEVICE = 0, 1
SUM, STATS = 0, 4
TYPES = {"f32": np.float32, "f64": np.float64}

# Makes the given number of calls and waits for them.
Contestant = Callable[[int], object]


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("buffer", c_void_p),
        ("offset", c_size_t),
        ("storage", c_void_p),
        ("dims", c_int64 * 8),
        ("rank", c_int),
        ("type", c_int),
        ("flags", c_uint),
    )


class Options(ctypes.Structure):
    _fields_ = (("target", c_char_p), ("threads", c_int), ("others", c_void_p * 6))


def build(source: Path, folder: Path, *flags: str) -> ctypes.CDLL:
    """Compiles a shared library into the folder, unless it is there and newer."""
    library = (folder / (source.stem + ".so")).resolve()
    if not library.exists() or library.stat().st_mtime < source.stat().st_mtime:
        command = ["cc", "-O2", "-shared", "-fPIC", *flags, "-x", "c", source, "-o", library]
        subprocess.run([*command, "-lm", "-pthread"], check=True)
    return ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)


class Header:
    """One context of a header."""

    def __init__(self, path: Path, target: str, threads: int = 0) -> None:
        self.library = build(path, path.parent, "-std=c11", "-DTUNED_IMPLEMENTATION")
        self.library.tuned_reason.restype = self.library.tuned_last_variant.restype = c_char_p
        self.ctx = c_void_p()
        options = Options(target.encode(), threads)
        self.check(self.library.tuned_open(byref(self.ctx), byref(options)))

    def check(self, status: int) -> None:
        if status:
            raise RuntimeError(self.library.tuned_reason(self.ctx).decode())

    def bind(self, name: str, *arguments: Any, first: c_void_p | None = None) -> Callable[[], None]:
        """The call of tuned_NAME on the context, or on the handle `first`."""
        function = getattr(self.library, "tuned_" + name)
        converted = [first or self.ctx, *map(convert, arguments)]
        return lambda: self.check(function(*converted))

    def contestant(self, *calls: Callable[[], None]) -> Contestant:
        return repeated(*calls, wait=self.bind("finish"))

    def upload(self, array: np.ndarray) -> Tensor:
        tensor = Tensor()
        self.bind("clone", tensor, DEVICE, array)()
        return tensor

    def download(self, tensor: Tensor) -> np.ndarray:
        array = np.empty(tensor.dims[: tensor.rank], list(TYPES.values())[tensor.type - 1])
        self.bind("copy", array, tensor)()
        return array

    def release(self, *tensors: Tensor) -> None:
        for tensor in tensors:
            self.library.tuned_release(byref(tensor))

    def chain(self, a: Any, b: Any, r: list[Any], out: Any, total: Any) -> Contestant:
        """The chain of docs/examples/chain.c, with five matrices `r` to work in."""
        return self.contestant(
            self.bind("gemm", 0, 0, 1.0, 0.0, a, b, r[0]),
            self.bind("transpose", r[0], r[1]),
            self.bind("add", r[1], r[0], r[2]),
            self.bind("gemm", 0, 0, 1.0, 0.0, r[2], r[0], r[3]),
            self.bind("reduce", SUM, r[3], total),
            self.bind("gemm", 0, 0, 1.0, 0.0, r[3], r[1], r[4]),
            self.bind("geam", 1, 0, 1.0, 1.0, r[4], r[2], out),
        )

    @property
    def variant(self) -> str:
        return self.library.tuned_last_variant(self.ctx).decode()


def convert(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        kind = 1 if argument.dtype == np.float32 else 2
        dims = (c_int64 * 8)(*argument.shape)
        return byref(Tensor(argument.ctypes.data, dims=dims, rank=argument.ndim, type=kind))
    if isinstance(argument, Tensor):
        return byref(argument)
    return c_double(argument) if isinstance(argument, float) else argument


def repeated(*calls: Callable[[], object], wait: Callable[[], object] = tuple) -> Contestant:
    def run(count: int) -> None:
        for _ in range(count):
            for call in calls:
                call()
        wait()

    return run


def noise(shape: int | tuple[int, ...], kind: str = "f32") -> np.ndarray:
    """Uniform values around zero, aligned to a cache line."""
    count, size = int(np.prod(shape)), np.dtype(TYPES[kind]).itemsize
    room = np.empty(count + 64, TYPES[kind])
    array = room[-room.ctypes.data % 64 // size :][:count]
    np.random.default_rng(count).random(dtype=TYPES[kind], out=array)
    array -= 0.5
    return array.reshape(shape)


def race(contestants: dict[str, Contestant], options: argparse.Namespace) -> dict[str, float]:
    """The median seconds per call of each, over samples of 10 ms or more taken in turns."""

    def sample(contestant: Contestant, calls: int) -> float:
        start = time.perf_counter()
        contestant(calls)
        return (time.perf_counter() - start) / calls

    contestants = {name: run for name, run in contestants.items() if name not in options.without}
    calls = dict.fromkeys(contestants, 1)
    for name, contestant in contestants.items():
        contestant(1)
        while (seconds := sample(contestant, calls[name])) * calls[name] < 0.01:
            calls[name] = min(int(0.012 / seconds) + 1, 10 * calls[name])
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(options.rounds):
        for name, contestant in contestants.items():
            time.sleep(0.006)  # until the threads of the one before have stopped spinning
            contestant(calls[name] // 4)
            times[name].append(sample(contestant, calls[name]))
    return {name: statistics.median(samples) for name, samples in times.items()}


def report(label: str, times: dict[str, float], work: float, unit: str) -> float:
    """Prints the rates, and returns the first contestant's speed over the best of the others."""
    ours, *others = times.values()
    scale = 1e12 if unit.startswith("T") else 1e9
    rates = "  ".join(f"{name} {work / seconds / scale:.4g}" for name, seconds in times.items())
    ratio = min(others) / ours
    print(f"{label:34} {ours * 1e3:9.4g} ms  {ratio:5.2f}x  {unit}: {rates}", flush=True)
    return ratio


def report_mean(label: str, ratios: Iterable[float]) -> None:
    print(f"{label}, geometric mean: {statistics.geometric_mean(ratios):.2f}x", flush=True)


def assert_close(got: np.ndarray, expected: np.ndarray) -> None:
    tolerance = 200 * np.finfo(got.dtype).eps * np.abs(expected).max()
    np.testing.assert_array_less(np.abs(got - expected).max(), tolerance)


def parse_arguments(description: str | None, parts: Iterable[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("header", type=Path, help="a baked tuned.h; it is compiled beside itself")
    parser.add_argument("parts", nargs="+", choices=list(parts))
    parser.add_argument("--sizes", type=int, nargs="+", default=[2048, 3072, 4096, 5120])
    parser.add_argument("--types", nargs="+", choices=list(TYPES), default=list(TYPES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--without", nargs="+", default=[], help="contestants to leave out")
    return parser.parse_args()


# m, n, k, ta, tb: none is among the shapes that are tuned.
ODD_PRODUCTS = (
    (1023, 1025, 1027, 0, 0),
    (1500, 1500, 1500, 1, 0),
    (1500, 1500, 1500, 0, 1),
    (333, 777, 555, 1, 1),
    (8000, 64, 1000, 0, 0),
    (64, 8000, 1000, 0, 0),
    (3000, 3000, 33, 0, 0),
    (50, 50, 50000, 0, 0),
    (5, 3001, 3001, 0, 0),
    (5, 3001, 3001, 0, 1),
    (3001, 1, 3001, 0, 0),
)
