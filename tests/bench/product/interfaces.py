"""A problem put to `tune` in the two ways that users have: a header's call, and `tune run`."""

import os
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from common import commands
from common.header import Header
from common.timing import Contestant, seconds
from problems import Problem


@contextmanager
def header_call(
    header: Header, problem: Problem, on_gpu: bool
) -> Iterator[tuple[Contestant, list[np.ndarray]]]:
    """The call, and the outputs that it gave."""
    name, handle = problem.stem, None
    tensors: list[Any] = problem.inputs + problem.outputs
    if problem.choices is not None:
        handle = header.prepare(name, tensors.pop(problem.prepared), *problem.choices)
        name += "_run"
    if on_gpu:
        tensors = [*map(header.upload, tensors)]
    arguments = name, *problem.leading, *tensors
    if problem.in_c and not on_gpu:
        call = header.contestant_in_c(*arguments, first=handle)
    else:
        call = header.contestant(header.bind(*arguments, first=handle))
    call(1)
    yield call, [*map(header.download if on_gpu else np.copy, tensors[-len(problem.outputs) :])]
    if handle:
        header.free(problem.stem, handle)
    if on_gpu:
        header.release(*tensors)


class Files:
    """A problem's tensors as files in a folder, which also holds the caches of `tune run`."""

    def __init__(self, problem: Problem, folder: Path) -> None:
        saved = {id(array): folder / f"in{at}.npy" for at, array in enumerate(problem.inputs)}
        inputs = [saved[id(array)] for array in problem.inputs]
        self.outputs = [folder / f"out{at}.npy" for at in range(len(problem.outputs))]
        for path, array in dict(zip(inputs, problem.inputs, strict=True)).items():
            np.save(path, array)
        os.sync()
        self.arguments = *inputs, "-o", *self.outputs
        self.caches = {"XDG_CACHE_HOME": folder / "cache", "CUDA_CACHE_PATH": folder / "driver"}

    def wall_time(self, command: tuple, runs: int = 3) -> float:
        """The median of as many runs as begin within a second. Each writes new files."""
        times: list[float] = []
        while len(times) < runs and sum(times) < 1:
            for path in self.outputs:
                path.unlink(missing_ok=True)
            times.append(seconds(commands.run, *command, *self.arguments, **self.caches))
        return statistics.median_low(times)
