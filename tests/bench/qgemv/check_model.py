"""Multiplies every matrix of a model through a baked header, and by the gguf package's decoding.

    tune --target cpu --target opencl --workload model.gguf
    check_model.py model.gguf cpu opencl

Fails if act=f32 is off by more than 1e-4 on any token, or if act=q8 is off by more than ggml's own
rounding of the activations would be, beyond the noise between the two.
"""

import sys
from collections import defaultdict
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common import commands
from common.data import FORMATS
from common.header import Header, bake

# isort: split
import gguf
import numpy as np


def multiply(header: Header, weights: np.ndarray, name: str, act: int, x: np.ndarray) -> np.ndarray:
    y = np.full((len(x), len(weights)), np.nan, np.float32)
    handle = header.prepare("qgemv", weights, list(FORMATS).index(name), act)
    header.bind("qgemv_run", x, y, first=handle)()
    header.free("qgemv", handle)
    return y


def rounded_as_ggml(name: str, x: np.ndarray) -> np.ndarray:
    """To int8, with a scale for as many columns as the format's block has."""
    blocks = x.reshape(-1, FORMATS[name][0])
    steps = np.abs(blocks).max(1, keepdims=True) / 127
    return (np.round(blocks / steps) * steps).reshape(x.shape)


def main() -> None:
    parser = commands.parser(__doc__)
    parser.add_argument("model")
    parser.add_argument("targets", nargs="+")
    parser.add_argument("--db", type=Path, default="results/tune.db")
    parser.add_argument("--tokens", type=int, default=5)
    options = parser.parse_args()
    text = bake(options.tune, options.db, "qgemv")
    headers = {target: Header(text, target) for target in options.targets}
    random, errors = np.random.default_rng(1), defaultdict(list)
    for tensor in gguf.GGUFReader(options.model).tensors:
        name = tensor.tensor_type.name.lower()
        if name not in FORMATS or tensor.data.ndim != 2:
            continue
        weights = gguf.dequantize(tensor.data, tensor.tensor_type).astype(np.float64)
        # Activations have heavy tails.
        x = random.standard_t(3, (options.tokens, weights.shape[1])).astype(np.float32)
        exact, rounded = x @ weights.T, rounded_as_ggml(name, x) @ weights.T
        for target, header in headers.items():
            gaps = [multiply(header, tensor.data, name, act, x) - exact for act in (0, 1)]
            worst = np.max(np.linalg.norm(gaps[0], axis=1) / np.linalg.norm(exact, axis=1))
            ratio = np.linalg.norm(gaps[1]) / np.linalg.norm(rounded - exact)
            errors[target, name].append((worst, ratio))
    passed = bool(errors)
    for (target, name), found in sorted(errors.items()):
        worst, ratio = np.max(found, axis=0)[0], np.mean(found, axis=0)[1]
        print(f"{target:8}{name} {len(found):4} matrices  f32: {worst:.1e}  q8: {ratio:.4f} x ggml")
        passed &= bool(worst <= 1e-4 and ratio <= 1.005)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
