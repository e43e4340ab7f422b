"""Other libraries at their best. Each is loaded only when it is asked for."""

import ctypes
import functools
import importlib.util
import os
import sys
from collections.abc import Callable
from ctypes import c_double, c_float, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from . import THREADS
from .commands import build
from .data import noise
from .timing import Contestant, repeated, repeated_in_c

ROW_MAJOR, PLAIN, PACKED, B_MATRIX = 101, 111, 151, 162

# ---- OpenBLAS and MKL, from `pip install scipy-openblas32 mkl` ----


@functools.cache
def blas_libraries() -> dict[str, tuple[ctypes.CDLL, str]]:
    """Those that are installed, each with the prefix of its functions."""
    found = {}
    package = importlib.util.find_spec("scipy_openblas32")
    for path in Path(package.origin).parent.glob("lib/*.so") if package else ():
        found["OpenBLAS"] = ctypes.CDLL(str(path)), "scipy_cblas_"
    for path in Path(sys.prefix).glob("lib/libmkl_rt.so*"):
        found["MKL"] = ctypes.CDLL(str(path)), "cblas_"
    return found


def precision(array: np.ndarray) -> tuple[str, Any]:
    return ("s", c_float) if array.dtype == np.float32 else ("d", c_double)


def blas_products(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, ta: int, tb: int
) -> dict[str, Contestant]:
    """c = op(a) op(b) by each library."""
    (letter, real), (m, n), k = precision(c), c.shape, a.shape[1 - ta]
    arguments = ROW_MAJOR, PLAIN + ta, PLAIN + tb, m, n, k
    arguments += real(1), a, a.shape[1], b, b.shape[1], real(0), c, n
    return {
        name: repeated_in_c(library[f"{prefix}{letter}gemm"], *arguments)
        for name, (library, prefix) in blas_libraries().items()
    }


def packed_products(a: np.ndarray, b: np.ndarray, c: np.ndarray, tb: int) -> dict[str, Contestant]:
    """c = a op(b) by MKL, which has packed b beforehand."""
    if "MKL" not in blas_libraries():
        return {}
    library, (letter, real) = blas_libraries()["MKL"][0], precision(c)
    size, pack, compute = (
        library[f"cblas_{letter}gemm_{verb}"] for verb in ("pack_get_size", "pack", "compute")
    )
    size.restype = c_size_t
    (m, n), k = c.shape, a.shape[1]
    packed = noise(size(B_MATRIX, m, n, k) // 4 + 1)
    pack(ROW_MAJOR, B_MATRIX, PLAIN + tb, m, n, k, real(1), b.ctypes, b.shape[1], packed.ctypes)
    arguments = ROW_MAJOR, PLAIN, PACKED, m, n, k, a, k, packed, n, real(0), c, n
    return {"MKL packed": repeated_in_c(compute, *arguments)}


def blas_transposes(a: np.ndarray, c: np.ndarray) -> dict[str, Contestant]:
    """c = the transpose of a, by each library."""
    letter, real = precision(c)
    rest = *a.shape, real(1), a, a.shape[1], c, c.shape[1]
    calls = {
        "OpenBLAS": (f"scipy_cblas_{letter}omatcopy", ROW_MAJOR, PLAIN + 1),
        "MKL": (f"MKL_{letter.upper()}omatcopy", *b"RT"),
    }
    return {
        name: repeated_in_c(library[calls[name][0]], *calls[name][1:], *rest)
        for name, (library, _) in blas_libraries().items()
    }


def blas_sums(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, ta: int = 0, tb: int = 0
) -> dict[str, Contestant]:
    """c = op(a) + op(b) by MKL."""
    if "MKL" not in blas_libraries():
        return {}
    (letter, real), (m, n) = precision(c), c.shape
    add = blas_libraries()["MKL"][0][f"MKL_{letter.upper()}omatadd"]
    inputs = real(1), a, a.shape[1], real(1), b, b.shape[1]
    return {"MKL": repeated_in_c(add, *b"R", b"NT"[ta], b"NT"[tb], m, n, *inputs, c, n)}


# ---- FAISS ----


def faiss_index(rows: np.ndarray, metric: str) -> Any:
    # Its own OpenBLAS takes newer processors for very old ones, and is then 3 to 7 times slower.
    if os.environ.get("FAISS_SIMD_LEVEL") == "AVX2":
        os.environ["OPENBLAS_CORETYPE"] = "Haswell"
    elif "avx512vl" in Path("/proc/cpuinfo").read_text():
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
    import faiss

    os.environ.pop("OPENBLAS_CORETYPE", None)
    index = (faiss.IndexFlatL2 if metric == "l2" else faiss.IndexFlatIP)(rows.shape[1])
    index.add(rows)
    return index


def faiss_searches(index: Any, queries: np.ndarray, k: int) -> dict[str, Contestant]:
    """The search by each of its paths."""
    import faiss

    found = {"FAISS": repeated(lambda: index.search(queries, k))}
    # A selector takes it off BLAS, to read every row for every query, which many cannot afford.
    if index.ntotal * len(queries) < 1e8:
        every = faiss.SearchParameters(sel=faiss.IDSelectorAll())
        found["FAISS direct"] = repeated(lambda: index.search(queries, k, params=every))
    return found


# ---- ggml ----


class Ggml:
    """A product of quantised weights. $GGML_PREFIX has ggml's include/ and its shared lib/."""

    def __init__(self, name: str, weights: np.ndarray, x: np.ndarray) -> None:
        prefix = Path(os.environ["GGML_PREFIX"]).resolve()
        flags = f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"
        source = Path(__file__).with_name("ggml.c").read_text()
        self.library = build(source, *flags, "-lggml-cpu", "-lggml-base")
        self.library.product_new.restype = c_void_p
        self.library.product_run.restype = ctypes.POINTER(c_float)
        self.shape = len(x), len(weights)
        arguments = name.encode(), weights.ctypes, x.ctypes, len(weights), *x.shape[::-1], THREADS
        self.product = c_void_p(self.library.product_new(*arguments))

    def __call__(self, calls: int) -> Any:
        return self.library.product_run(self.product, calls)

    def answer(self) -> np.ndarray:
        return np.ctypeslib.as_array(self(1), self.shape).copy()

    def __del__(self) -> None:
        if hasattr(self, "product"):
            self.library.product_free(self.product)


# ---- PyTorch, on an NVIDIA GPU ----


def queued(*calls: Callable[[], object]) -> Contestant:
    import torch

    return repeated(*calls, wait=torch.cuda.synchronize)


def torch_search(rows: Any, queries: Any, k: int, metric: str) -> Callable[[], Any]:
    """Float32 mm and topk, whose values rank the rows but are not distances."""
    bias = (rows * rows).sum(1) / -2 if metric == "l2" else None
    most_scores = 1 << (31 if rows.is_cuda else 27)
    parts = queries.split(max(1, most_scores // len(rows)))

    def search(part: Any) -> Any:
        return (part.mm(rows.T) if bias is None else bias.addmm(part, rows.T)).topk(k)

    def search_parts() -> Any:
        return [*map(sys.modules["torch"].cat, zip(*map(search, parts), strict=True))]

    return search_parts if len(parts) > 1 else lambda: search(queries)


def torch_int4(rows: int, cols: int, batch: int) -> dict[str, Contestant]:
    """Its int4 kernel in each packing: groups of 32, as in Q4_0, and bfloat16 activations."""
    import torch

    codes = torch.randint(0, 256, (rows, cols // 2), dtype=torch.uint8, device="cuda")
    scales = torch.rand((cols // 32, rows, 2), dtype=torch.bfloat16, device="cuda")
    x = torch.randn((batch, cols), dtype=torch.bfloat16, device="cuda")
    packings = {tiles: torch._convert_weight_to_int4pack(codes, tiles) for tiles in (2, 4, 8)}
    return {
        f"PyTorch int4/{tiles}": queued(lambda w=w: torch._weight_int4pack_mm(x, w, 32, scales))
        for tiles, w in packings.items()
    }
