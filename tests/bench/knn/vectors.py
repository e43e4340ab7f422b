"""The problems that compare.py times."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]


@dataclass(frozen=True)
class Case:
    n: int
    dim: int
    queries: int
    k: int
    metric: str = "ip"
    data: str = "unit"

    def shape(self) -> str:
        return f"n={self.n},dim={self.dim},queries={self.queries},k={self.k},metric={self.metric}"

    def __str__(self) -> str:
        return f"{self.data} {self.n} x {self.dim}, {self.queries}, k={self.k}, {self.metric}"


TUNED = [
    Case(100_000, 128, 256, 32),
    Case(1_000_000, 128, 256, 32),
    Case(1_000_000, 128, 1, 32),
    Case(1_000_000, 128, 4096, 32),
    Case(100_000, 768, 256, 10),
    Case(60_000, 784, 256, 10, "l2", "fashion"),
]

UNTUNED = [
    Case(100_000, 3, 256, 32),
    Case(100_000, 37, 256, 32, "l2"),
    Case(100_003, 301, 77, 10),
    Case(100_000, 128, 8, 32),
    Case(100_000, 128, 256, 1),
    Case(100_000, 128, 256, 1000),
    Case(1_000, 128, 256, 32),
    Case(1_000, 128, 1, 32),
    Case(10_000_000, 128, 64, 32),
]

REAL = [
    Case(20_000, dim, queries, k, "ip", "sentences")
    for dim in (384, 768)
    for queries, k in ((1, 10), (16, 10), (256, 10), (256, 100))
]

LONG = [
    Case(n, dim, queries, k, "ip", data)
    for n, dim, queries, k in (
        (250_000, 1024, 33, 100),
        (30_000, 1536, 8, 5),
        (50_000, 1536, 256, 500),
        (100_000, 3072, 1, 500),
        (100_000, 3072, 256, 100),
    )
    for data in ("topics", "unit")
]

WEIGHED = [
    *(Case(1_000_000, dim, 256, 32) for dim in (64, 65, 81, 128)),
    Case(200_000, 768, 256, 32),
    Case(1_000_000, 128, 4096, 32),
    Case(10_000_000, 65, 4096, 32),
]

HARD = [
    Case(100_000, 128, 256, 32, metric, data)
    for data in ("near-duplicates", "duplicates", "spike", "offset", "worst-first")
    for metric in ("ip", "l2")
]


def unit_vectors(count: int, dim: int) -> Matrix:
    random = np.random.default_rng(count)
    vectors = np.empty((count, dim), np.float32)
    for part in np.array_split(vectors, count // 100_000 + 1):
        random.standard_normal(dtype=np.float32, out=part)
        part /= np.linalg.norm(part, axis=1, keepdims=True)
    return vectors


def fashion(folder: Path, name: str) -> Matrix:
    pixels = gzip.decompress((folder / f"{name}-images-idx3-ubyte.gz").read_bytes())
    return np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 784).astype(np.float32)


def along_first_axis(vectors: Matrix) -> Matrix:
    vectors[:, 0] += np.linspace(0, 8, len(vectors), dtype=np.float32)
    return vectors


def with_spike(vectors: Matrix) -> Matrix:
    vectors[:, 7] *= 1e4
    return vectors


def with_topics(vectors: Matrix) -> Matrix:
    """Like the op's usual data: a common mean, and a topic at each of three scales."""
    random, (count, dim) = np.random.default_rng(0), vectors.shape
    vectors += 0.8 * unit_vectors(1, dim)
    for kinds in (8, 64, 1024):
        weights = random.uniform(0, 1.56, (count, 1)).astype(np.float32)
        vectors += weights * unit_vectors(kinds, dim)[random.integers(kinds, size=count)]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


CHANGES: dict[str, Callable[[Matrix], Matrix]] = {
    "unit": lambda vectors: vectors,
    "topics": with_topics,
    "near-duplicates": lambda vectors: vectors[np.arange(len(vectors)) % 8] + vectors / 4096,
    "duplicates": lambda vectors: vectors[np.arange(len(vectors)) % 37],
    "spike": with_spike,
    "offset": lambda vectors: vectors + 1000,
    "worst-first": along_first_axis,
}


def load(case: Case, fashion_folder: Path, sentences: Path) -> tuple[Matrix, Matrix]:
    """The rows and the queries. Raises FileNotFoundError for real data that is not there."""
    if case.data == "fashion":
        return fashion(fashion_folder, "train"), fashion(fashion_folder, "t10k")[: case.queries]
    if case.data == "sentences":
        vectors = np.load(sentences / f"{case.dim}.npy")
    else:
        vectors = CHANGES[case.data](unit_vectors(case.n + case.queries, case.dim))
    return vectors[: case.n], vectors[-case.queries :]
