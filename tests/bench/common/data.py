"""Seeded inputs."""

import numpy as np

TYPES = {"f32": np.float32, "f64": np.float64}

# In the order of tuned_format: a block's columns, its bytes, and where it has fp16 scales.
FORMATS = {
    "q8_0": (32, 34, [0]),
    "q4_0": (32, 18, [0]),
    "q4_k": (256, 144, [0, 2]),
    "q6_k": (256, 210, [208]),
    "q4_1": (32, 20, [0, 2]),
    "q5_0": (32, 22, [0]),
    "q5_1": (32, 24, [0, 2]),
    "q2_k": (256, 84, [80, 82]),
    "q3_k": (256, 110, [108]),
    "q5_k": (256, 176, [0, 2]),
    "iq4_nl": (32, 18, [0]),
    "iq4_xs": (256, 136, [0]),
    "mxfp4": (32, 17, []),
}
ACTS = "f32", "q8"


def noise(shape: int | tuple[int, ...], kind: str = "f32", seed: int = 0) -> np.ndarray:
    """Uniform values around zero, aligned to a cache line."""
    count, size = int(np.prod(shape)), np.dtype(TYPES[kind]).itemsize
    room = np.empty(count + 64, TYPES[kind])
    array = room[-room.ctypes.data % 64 // size :][:count]
    np.random.default_rng(count + seed).random(dtype=TYPES[kind], out=array)
    array -= 0.5
    return array.reshape(shape)


def embeddings(count: int, dim: int, seed: int = 0) -> np.ndarray:
    """Unit vectors with a common mean, a topic at each of three scales, and noise of their own."""
    vectors, random = noise((count, dim), seed=seed), np.random.default_rng(seed)
    topics = [noise((kinds, dim), seed=kinds) for kinds in (1, 8, 64, 1024)]
    for part in np.array_split(vectors, 1 + vectors.size // (1 << 20)):
        part += 0.8 * topics[0]
        for level in topics[1:]:
            weights = random.uniform(0, 1.56, (len(part), 1)).astype(np.float32)
            part += weights * level[random.integers(len(level), size=len(part))]
        part /= np.linalg.norm(part, axis=1, keepdims=True)
    return vectors


def quantised(name: str, rows: int, cols: int) -> np.ndarray:
    """GGUF blocks of random codes, with scales near a thousandth."""
    values, size, halves = FORMATS[name]
    count, random = rows * cols // values, np.random.default_rng(rows)
    words = random.bit_generator.random_raw(count * size // 8 + 1)
    blocks = words.view(np.uint8)[: count * size].reshape(count, -1)
    if not halves:  # the first byte is an exponent
        blocks[:, 0] = blocks[:, 0] & 1 | 118
        return blocks.reshape(rows, -1)
    pairs, (scale, *minimums) = blocks.view(np.uint16), (offset // 2 for offset in halves)
    pairs[:, scale] = pairs[:, scale] & 0x07FF | 0x1000
    for minimum in minimums:  # eight times the scale, which leaves the weights around zero
        pairs[:, minimum] = pairs[:, scale] + (0x8C00 if values == 32 else 0x0C00)
    return blocks.reshape(rows, -1)


def decoded(name: str, weights: np.ndarray) -> np.ndarray:
    """Such blocks as float32, by the gguf package."""
    from gguf.quants import GGMLQuantizationType, dequantize

    return dequantize(weights, GGMLQuantizationType[name.upper()])
