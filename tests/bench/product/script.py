"""What a Python user would run in place of `tune run`.

    script.py cpu|gpu OP SHAPE IN.npy... -o OUT.npy...

Each function sets an op up on NumPy arrays or PyTorch tensors, and returns the call that gives its
outputs.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common import peers
from common.data import decoded

# isort: split
import numpy as np
from cases import parse_shape

Solver = Callable[[], Any]


def library_of(array: Any) -> Any:
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def empty(like: Any, *dims: int) -> Any:
    return np.empty(dims, like.dtype) if library_of(like) is np else like.new_empty(dims)


def knn(shape: dict[str, Any], rows: Any, queries: Any) -> Solver:
    if library_of(rows) is not np:
        return peers.torch_search(rows, queries, shape["k"], shape["metric"])
    index = peers.faiss_index(rows, shape["metric"])
    return lambda: index.search(queries, shape["k"])


def qgemv(shape: dict[str, Any], weights: Any, x: Any) -> Solver:
    if library_of(x) is np:
        product = peers.Ggml(shape["format"], weights, x)
        return lambda: [product.answer()]
    halves = to_gpu(decoded(shape["format"], to_host(weights))).half().T
    return lambda: [x.half().mm(halves).float()]


def reduce(shape: dict[str, Any], x: Any) -> Solver:
    if shape["kind"] != "stats":
        method = getattr(x, shape["kind"])
        return lambda: [method()]
    if library_of(x) is np:
        return lambda: [(total := x.sum(), x.min(), x.max(), total / len(x))]
    return lambda: [(total := x.sum(), *x.aminmax(), total / len(x))]


def gemm(shape: dict[str, Any], a: Any, b: Any) -> Solver:
    matmul, c = library_of(a).matmul, empty(a, shape["m"], shape["n"])
    a, b = a.T if shape.get("ta") else a, b.T if shape["tb"] else b
    return lambda: [matmul(a, b, out=c)]


def geam(shape: dict[str, Any], a: Any, b: Any) -> Solver:
    add, c = library_of(a).add, empty(a, shape["m"], shape["n"])

    a, b = a.T if shape["ta"] else a, b.T if shape["tb"] else b

    def transpose() -> list[Any]:
        c[...] = a
        return [c]

    return transpose if shape.get("beta") == 0 else lambda: [add(a, b, out=c)]


OPS = {op.__name__: op for op in (knn, qgemv, reduce, gemm, geam)} | {"gemm_prepared": gemm}


def to_gpu(array: np.ndarray) -> Any:
    import torch

    return torch.from_numpy(array).cuda()


def to_host(value: Any) -> np.ndarray:
    if isinstance(value, tuple):
        return np.array([*map(to_host, value)])
    return value.cpu().numpy() if hasattr(value, "cpu") else np.asarray(value)


def main(place: str, op: str, shape: str, *files: str) -> None:
    inputs = [np.load(path, mmap_mode="c") for path in files[: files.index("-o")]]
    solve = OPS[op](parse_shape(shape), *map(to_gpu if place == "gpu" else np.asarray, inputs))
    for path, output in zip(files[files.index("-o") + 1 :], solve(), strict=True):
        np.save(path, to_host(output))


if __name__ == "__main__":
    main(*sys.argv[1:])
