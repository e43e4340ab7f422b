"""Quantises a Llama-like model's bfloat16 safetensors into a GGUF file with every format in it.

    make_model.py model.safetensors libggml-base.so out.gguf

The gguf package writes the file. It has no encoder for the K formats, so ggml's are used.
"""

import ctypes
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common.data import FORMATS

# isort: split
import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type


def read_tensors(path: str) -> Iterator[tuple[str, np.ndarray]]:
    raw = np.memmap(path, mode="r")
    start = 8 + int(raw[:8].view("<u8")[0])
    for name, facts in json.loads(bytes(raw[8:start])).items():
        if name != "__metadata__":
            assert facts["dtype"] == "BF16", name
            first, end = facts["data_offsets"]
            halves = raw[start + first : start + end].view("<u2").reshape(facts["shape"])
            yield name, (halves.astype(np.uint32) << 16).view(np.float32)


def quantise(ggml: ctypes.CDLL, matrix: np.ndarray, kind: Type) -> np.ndarray:
    blocks = np.empty(gguf.quant_shape_to_byte_shape(matrix.shape, kind), np.uint8)
    sizes = map(ctypes.c_int64, (0, *matrix.shape))
    ggml.ggml_quantize_chunk(int(kind), matrix.ctypes, blocks.ctypes, *sizes, None)
    return blocks


def main(source: str, library: str, path: str) -> None:
    ggml = ctypes.CDLL(library)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 256)
    writer = gguf.GGUFWriter(path, "llama")
    for name, values in read_tensors(source):
        own_name = names.get_name(name, try_suffixes=(".weight",))
        if values.ndim == 1:
            writer.add_tensor(own_name, values)
            continue
        layer = int((re.findall(r"\d+", name) or ["0"])[0])
        columns = 32 if values.shape[1] % 256 else 256
        kinds = [Type[known.upper()] for known, block in FORMATS.items() if block[0] == columns]
        kind = kinds[layer % len(kinds)]
        writer.add_tensor(own_name, quantise(ggml, values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
