"""For each op: its tensors, its call through the header, and the peers that the script lacks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from common import peers
from common.data import ACTS, FORMATS, embeddings, noise, quantised
from common.timing import Contestant

Peers = Callable[[], dict[str, Contestant]]


@dataclass
class Problem:
    inputs: list[np.ndarray]
    outputs: list[np.ndarray]
    stem: str  # of the header's functions
    leading: tuple[Any, ...] = ()  # the call's arguments before its tensors
    choices: tuple[int, ...] | None = None  # those of prepare, for an op that has one
    prepared: int = 0  # the input that prepare takes
    script_peer: str | None = "NumPy"  # None where a peer below is the script's, but faster
    cpu_peers: Peers = dict
    gpu_peers: Peers = dict
    in_c: bool = True  # whether the processor's peers are called from C, and so the header too
    tolerance: float = 0  # of the norm-wise difference; 0 for that of the type
    comparable: Callable[..., Any] = lambda output: output  # what the peer's outputs give too
    consistent: Callable[..., bool] = lambda *outputs: True

    def agree(self, outputs: list[np.ndarray], expected: np.ndarray) -> bool:
        """Whether outputs match another's, which have been through `comparable`."""
        error = np.linalg.norm(self.comparable(*outputs) - expected) / np.linalg.norm(expected)
        tolerance = self.tolerance or 32 * np.finfo(outputs[0].dtype).eps
        return error <= tolerance and self.consistent(*outputs)


def knn(n: int, dim: int, queries: int, k: int, metric: str, embedded: bool = False) -> Problem:
    """Embeddings have unit length, so the peers take their cosine for an inner product."""
    if embedded:
        rows, wanted = embeddings(n, dim), embeddings(queries, dim, 1)
    else:
        rows, wanted = noise((n, dim)), noise((queries, dim))

    def true_scores(_: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """The ids of a tie may come in either order."""
        found, asked = rows[ids].astype(np.float64), wanted[:, None]
        return ((found - asked) ** 2 if metric == "l2" else found * asked).sum(2)

    return Problem(
        [rows, wanted],
        [np.empty((queries, k), np.float32), np.empty((queries, k), np.int64)],
        "knn",
        choices=(["ip", "l2", "cosine"].index(metric),),
        script_peer=None,
        cpu_peers=lambda: peers.faiss_searches(peers.faiss_index(rows, metric), wanted, k),
        in_c=False,
        tolerance=1e-7,
        comparable=true_scores,
        consistent=lambda scores, ids: np.allclose(scores, true_scores(scores, ids), 1e-5, 1e-6),
    )


def qgemv(rows: int, cols: int, batch: int, format: str, act: str) -> Problem:
    weights = quantised(format, rows, cols)
    x = np.random.default_rng(1).standard_normal((batch, cols), np.float32)
    return Problem(
        [weights, x],
        [noise((batch, rows))],
        "qgemv",
        choices=(list(FORMATS).index(format), ACTS.index(act)),
        script_peer=None,
        cpu_peers=lambda: {"ggml": peers.Ggml(format, weights, x)},
        gpu_peers=lambda: peers.torch_int4(rows, cols, batch) if format == "q4_0" else {},
        tolerance=1.5e-2,  # each side's own rounding of x to int8 is off by up to 7e-3
    )


def reduce(n: int, kind: str, type: str) -> Problem:
    x = noise(n, type)
    x += 1
    return Problem(
        [x],
        [noise(4 if kind == "stats" else 1, type)],
        "reduce",
        leading=(["sum", "min", "max", "mean", "stats"].index(kind),),
        in_c=False,
        comparable=lambda output: output.ravel() / [n, 1, 1, 1][: output.size],
    )


def gemm(m: int, n: int, k: int, ta: int, tb: int, type: str) -> Problem:
    a, b = noise((k, m) if ta else (m, k), type), noise((n, k) if tb else (k, n), type, 1)
    c = noise((m, n), type)
    return Problem(
        [a, b],
        [c],
        "gemm",
        (ta, tb, 1.0, 0.0),
        cpu_peers=lambda: peers.blas_products(a, b, c, ta, tb),
    )


def gemm_prepared(m: int, n: int, k: int, tb: int, type: str) -> Problem:
    plain = gemm(m, n, k, 0, tb, type)
    (a, b), (c,) = plain.inputs, plain.outputs
    return Problem(
        [a, b],
        [c],
        "gemm",
        leading=(1.0, 0.0),
        choices=(tb,),
        prepared=1,
        cpu_peers=lambda: plain.cpu_peers() | peers.packed_products(a, b, c, tb),
    )


def geam(m: int, n: int, ta: int, tb: int, type: str, beta: int = 1) -> Problem:
    """A sum, or without beta a transpose, called as tuned_transpose calls it."""
    a, c = noise((n, m) if ta else (m, n), type), noise((m, n), type, 1)
    b = noise((n, m) if tb else (m, n), type, 2) if beta else a
    return Problem(
        [a, b],
        [c],
        "geam",
        leading=(ta, tb, 1.0, float(beta)),
        cpu_peers=lambda: peers.blas_sums(a, b, c, ta, tb) if beta else peers.blas_transposes(a, c),
    )


OPS = {op.__name__: op for op in (knn, qgemv, reduce, gemm, gemm_prepared, geam)}
