"""Timing contestants in turns."""

import ctypes
import functools
import itertools
import os
import random
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from . import CPUS
from .commands import build

# Makes the given number of calls and waits for them.
Contestant = Callable[[int], object]


def repeated(*calls: Callable[[], object], wait: Callable[[], object] = tuple) -> Contestant:
    def run(count: int) -> None:
        for _ in range(count):
            for call in calls:
                call()
        wait()

    return run


@functools.cache
def loop_in_c() -> Any:
    return build(Path(__file__).with_name("repeat.c").read_text()).repeat


def repeated_in_c(function: Any, *arguments: Any) -> Contestant:
    """The arguments are integers, arrays, pointers, c_float or c_double. Results are dropped."""
    words, reals = [], b""
    for argument in arguments:
        if isinstance(argument, ctypes.c_float | ctypes.c_double):
            reals += bytes(argument).ljust(8, b"\0")
        elif isinstance(argument, np.ndarray):
            words.append(argument.ctypes.data)
        else:
            words.append(ctypes.cast(argument, ctypes.c_void_p).value or 0)
    packed = function, reals.ljust(16, b"\0"), (ctypes.c_int64 * 12)(*words)
    loop = loop_in_c()
    return lambda calls, kept_alive=arguments: loop(ctypes.c_int64(calls), *packed)


def seconds(call: Callable[..., object], *arguments: object, **named: object) -> float:
    start = time.perf_counter()
    call(*arguments, **named)
    return time.perf_counter() - start


@contextmanager
def pinned_threads() -> Iterator[None]:
    """Linux may leave two of a library's threads on one CPU for longer than a sample lasts."""

    def place(cpus_of: Callable[[int], list[int]]) -> None:
        for thread in sorted(int(task.name) for task in Path("/proc/self/task").iterdir()):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread, cpus_of(thread))

    others = itertools.cycle(CPUS[1:] or CPUS)
    place(lambda thread: [CPUS[0] if thread == os.getpid() else next(others)])
    try:
        yield
    finally:
        place(lambda _: CPUS)


def race(
    contestants: dict[str, Contestant],
    rounds: int = 5,
    least: float = 0.01,
    pin: bool = True,
    fewest: int = 1,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """The median seconds per call of each, in turns. A sample has `least` seconds and `fewest`
    calls, or more."""
    calls = dict.fromkeys(contestants, fewest)
    for name, contestant in contestants.items():
        contestant(1)
        while (taken := seconds(contestant, calls[name])) < least:
            calls[name] = min(int(1.2 * least / taken * calls[name]) + 1, 10 * calls[name])
    times: dict[str, list[float]] = {name: [] for name in contestants}
    with pinned_threads() if pin else nullcontext():
        for turn in range(rounds):
            # Whoever follows a contestant with other memory meets a cold cache for many calls.
            for name, contestant in random.Random(turn).sample([*contestants.items()], len(times)):
                time.sleep(0.006)  # until the threads of the one before have stopped spinning
                contestant(calls[name] // 4)
                start = clock()
                contestant(calls[name])
                times[name].append((clock() - start) / calls[name])
    return {name: statistics.median(samples) for name, samples in times.items()}
