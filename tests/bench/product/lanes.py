"""Running commands side by side, each on cores of its own."""

import queue
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from common import CPUS

Lane = list[int]
Result = TypeVar("Result")


def first_sibling(cpu: int) -> int:
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    if not siblings.exists():
        return cpu
    return int(siblings.read_text().replace("-", ",").split(",")[0])


def divide(width: int) -> list[Lane]:
    """As many lanes of `width` CPUs as there are. The threads of one core come together."""
    cpus = sorted(CPUS, key=first_sibling)
    return [cpus[first : first + width] for first in range(0, len(cpus) - width + 1, width)]


def confined(lane: Lane) -> tuple[str, ...]:
    """What goes before a command to keep it in a lane."""
    return "taskset", "-c", ",".join(map(str, lane))


def share(lanes: list[Lane], jobs: Iterable[Callable[[Lane], Result]]) -> Iterator[Result]:
    """Gives each job the next lane that is free. The results come in the jobs' order."""
    free: queue.SimpleQueue[Lane] = queue.SimpleQueue()
    for lane in lanes:
        free.put(lane)

    def run(job: Callable[[Lane], Result]) -> Result:
        lane = free.get()
        try:
            return job(lane)
        finally:
            free.put(lane)

    with ThreadPoolExecutor(len(lanes)) as pool:
        yield from pool.map(run, jobs)
