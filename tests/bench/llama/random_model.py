"""Writes a GGUF model of random weights, with a well-known model's sizes and mix of formats.

    random_model.py libggml-base.so 1b Q4_K_M out.gguf

It has no vocabulary, so llama-bench runs it and llama-cli does not.
"""

import ctypes
import sys
from collections.abc import Iterator
from typing import NamedTuple

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type


class Sizes(NamedTuple):
    layers: int
    width: int
    feed_forward: int
    heads: int
    key_heads: int
    vocabulary: int
    experts: int = 0
    experts_used: int = 0


MODELS = {
    "135m": Sizes(30, 576, 1536, 9, 3, 49152),  # SmolLM2
    "1b": Sizes(16, 2048, 8192, 32, 8, 128256),  # Llama 3.2
    "3b": Sizes(28, 3072, 8192, 24, 8, 128256),  # Llama 3.2
    "moe": Sizes(24, 1024, 512, 16, 8, 49152, 32, 8),  # Granite 3 1B-A400M
}
DISTINCT_ROWS = 251


def tensors(sizes: Sizes) -> Iterator[tuple[str, tuple[int, ...]]]:
    width, keys = sizes.width, sizes.width // sizes.heads * sizes.key_heads
    stack, suffix = ((sizes.experts,), "_exps") if sizes.experts else ((), "")
    yield "token_embd", (sizes.vocabulary, width)
    yield "output_norm", (width,)
    for layer in range(sizes.layers):
        shapes = {
            "attn_norm": (width,),
            "attn_q": (width, width),
            "attn_k": (keys, width),
            "attn_v": (keys, width),
            "attn_output": (width, width),
            "ffn_norm": (width,),
            f"ffn_gate{suffix}": (*stack, sizes.feed_forward, width),
            f"ffn_up{suffix}": (*stack, sizes.feed_forward, width),
            f"ffn_down{suffix}": (*stack, width, sizes.feed_forward),
        } | ({"ffn_gate_inp": (sizes.experts, width)} if sizes.experts else {})
        yield from ((f"blk.{layer}.{name}", shape) for name, shape in shapes.items())


def format_of(name: str, cols: int, mix: str) -> Type:
    """Like llama-quantize, this gives more bits to the output and to half of two other kinds."""
    favoured = ("attn_v" in name or "ffn_down" in name) and int(name.split(".")[1]) % 2 == 0
    if mix != "Q8_0" and (name == "token_embd" or mix == "Q4_K_M" and favoured):
        return Type.Q8_0 if cols % 256 else Type.Q6_K
    if mix == "Q4_K_M":
        return Type.Q5_0 if cols % 256 else Type.Q4_K
    return Type[mix]


def main(library: str, model: str, mix: str, path: str) -> None:
    ggml, sizes, random = ctypes.CDLL(library), MODELS[model], np.random.default_rng(1)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(sizes.vocabulary)
    writer.add_context_length(8192)
    writer.add_block_count(sizes.layers)
    writer.add_embedding_length(sizes.width)
    writer.add_feed_forward_length(sizes.feed_forward)
    writer.add_head_count(sizes.heads)
    writer.add_head_count_kv(sizes.key_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_expert_count(sizes.experts)
    writer.add_expert_used_count(sizes.experts_used)

    def noise(rows: int, cols: int) -> np.ndarray:
        return random.standard_normal((rows, cols), np.float32) * np.float32(cols**-0.5)

    made: dict[tuple, np.ndarray] = {}
    for name, shape in tensors(sizes):
        if len(shape) == 1 or "ffn_gate_inp" in name:
            values = np.ones(shape, np.float32) if len(shape) == 1 else noise(*shape)
            writer.add_tensor(f"{name}.weight", values)
            continue
        kind = format_of(name, shape[-1], mix)
        if (shape, kind) not in made:
            values = noise(DISTINCT_ROWS, shape[-1])
            blocks = np.empty(gguf.quant_shape_to_byte_shape(values.shape, kind), np.uint8)
            counts = map(ctypes.c_int64, (0, *values.shape))
            ggml.ggml_quantize_chunk(int(kind), values.ctypes, blocks.ctypes, *counts, None)
            made[shape, kind] = blocks[random.integers(DISTINCT_ROWS, size=shape[:-1])]
        writer.add_tensor(f"{name}.weight", made[shape, kind], raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
