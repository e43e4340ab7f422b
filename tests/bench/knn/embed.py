"""Writes all-MiniLM-L6-v2 embeddings of the lines on stdin, for compare.py --sentences.

    apt-cache dumpavail | sed -n 's/^Description: //p' | sort -u | shuf -n 20256 | embed.py s.npy

Needs onnxruntime, tokenizers 0.22 and huggingface_hub.
"""

import sys

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"


def main() -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    encoded = map(tokenizer.encode, sys.stdin.read().splitlines())
    texts = [text.ids[: sum(text.attention_mask)] for text in encoded]
    lengths = np.array([len(text) for text in texts])
    vectors = np.empty((len(texts), 384), np.float32)
    for length in np.unique(lengths):  # batches of one length need no padding
        rows = np.flatnonzero(lengths == length)
        for batch in np.array_split(rows, len(rows) // 64 + 1):
            ids = np.array([texts[row] for row in batch])
            inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            vectors[batch] = model.run(None, inputs)[0].mean(axis=1)
    np.save(sys.argv[1], vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


if __name__ == "__main__":
    main()
