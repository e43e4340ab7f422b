"""The memory that this process holds, as the kernel and an NVIDIA driver count it."""

import ctypes
import mmap
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Gauge:
    def __init__(self, target: str) -> None:
        self.counts_gpu = target != "cpu"

    def read(self) -> int:
        """Resident bytes, plus those in use on the GPU."""
        ctypes.CDLL(None).malloc_trim(0)
        used = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
        if self.counts_gpu:
            import torch

            free, total = torch.cuda.mem_get_info()
            used += total - free
        return used

    @contextmanager
    def watch(self) -> Iterator[list[int]]:
        """Gives readings taken every millisecond, and a last one at the end."""
        readings: list[int] = []
        done = threading.Event()

        def sample() -> None:
            while not done.wait(0.001):
                readings.append(self.read())

        sampler = threading.Thread(target=sample)
        sampler.start()
        try:
            yield readings
        finally:
            done.set()
            sampler.join()
        readings.append(self.read())
