"""Multiplies every matrix of a model through a baked header, and by the gguf package's decoding.

    tune --target cpu --target opencl --workload model.gguf
    tune bake -o tuned.h qgemv
    cc -O2 -std=c11 -shared -fPIC -DTUNED_IMPLEMENTATION -xc tuned.h -o tuned.so -lm -pthread
    check_model.py model.gguf ./tuned.so cpu opencl

Fails if act=f32 is off by more than 1e-4 on any token, or if act=q8 is off by more than ggml's own
rounding of the activations to Q8_0 would be, beyond the noise between the two.
"""

import ctypes
import sys
from collections import defaultdict

import gguf
import numpy as np

FORMATS = ["Q8_0", "Q4_0", "Q4_K", "Q6_K"]
TYPES = {np.dtype(np.float32): 1, np.dtype(np.uint8): 4}
TOKENS = 5


class Tensor(ctypes.Structure):
    _fields_ = (("opaque", ctypes.c_int64 * 32),)


class Options(ctypes.Structure):
    _fields_ = (("target", ctypes.c_char_p), ("defaults", ctypes.c_int64 * 31))


class Header:
    def __init__(self, path: str, target: str) -> None:
        self.library = ctypes.CDLL(path)
        self.library.tuned_matrix.restype = Tensor
        self.library.tuned_reason.restype = ctypes.c_char_p
        self.ctx = ctypes.c_void_p()
        self.call("open", ctypes.byref(self.ctx), ctypes.byref(Options(target.encode())))

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.library, f"tuned_{name}")(*arguments):
            sys.exit(self.library.tuned_reason(self.ctx).decode())

    def borrow(self, array: np.ndarray) -> object:
        sizes = map(ctypes.c_int64, array.shape)
        return ctypes.byref(self.library.tuned_matrix(array.ctypes, TYPES[array.dtype], *sizes))

    def multiply(self, weights: np.ndarray, kind: int, act: int, x: np.ndarray) -> np.ndarray:
        handle, y = ctypes.c_void_p(), np.full((len(x), len(weights)), np.nan, np.float32)
        made = ctypes.byref(handle)
        self.call("qgemv_prepare", self.ctx, made, self.borrow(weights), kind, act, None)
        self.call("qgemv_run", handle, self.borrow(x), self.borrow(y))
        self.library.tuned_qgemv_free(handle)
        return y


def main(model: str, library: str, *targets: str) -> None:
    headers = {target: Header(library, target) for target in targets}
    random, q8 = np.random.default_rng(1), gguf.GGMLQuantizationType.Q8_0
    errors = defaultdict(list)
    for tensor in gguf.GGUFReader(model).tensors:
        if tensor.tensor_type.name not in FORMATS or tensor.data.ndim != 2:
            continue
        weights = gguf.dequantize(tensor.data, tensor.tensor_type).astype(np.float64)
        # Activations have heavy tails.
        x = random.standard_t(3, (TOKENS, weights.shape[1])).astype(np.float32)
        exact, rounded = x @ weights.T, gguf.dequantize(gguf.quantize(x, q8), q8) @ weights.T
        for target, header in headers.items():
            kind = FORMATS.index(tensor.tensor_type.name)
            gaps = [header.multiply(tensor.data, kind, act, x) - exact for act in (0, 1)]
            worst = np.max(np.linalg.norm(gaps[0], axis=1) / np.linalg.norm(exact, axis=1))
            ratio = np.linalg.norm(gaps[1]) / np.linalg.norm(rounded - exact)
            errors[target, FORMATS[kind]].append((worst, ratio))
    passed = bool(errors)
    for (target, name), found in sorted(errors.items()):
        worst, ratio = np.max(found, axis=0)[0], np.mean(found, axis=0)[1]
        print(f"{target:8}{name} {len(found):4} matrices  f32: {worst:.1e}  q8: {ratio:.4f} x ggml")
        passed &= bool(worst <= 1e-4 and ratio <= 1.005)
    sys.exit(not passed)


if __name__ == "__main__":
    main(*sys.argv[1:])
