"""Searches the lines of a text by meaning, and prints the time beside FAISS's.

tune bake --untuned knn --format python -o tuned-python
pip install ./tuned-python faiss-cpu huggingface_hub onnxruntime "tokenizers>=1"
python sentences.py "edit photographs" "play chess" < lines.txt
"""

import sys
import timeit
from functools import partial
from typing import Any

import faiss
import numpy as np
import onnxruntime
import tuned
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"

lines, questions = [line for line in sys.stdin.read().splitlines() if line], sys.argv[1:]
if not lines or not questions:
    sys.exit(__doc__)
tokenizer = Tokenizer.from_pretrained(MODEL).compile()
model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))


def embed(text: str) -> Any:
    """The mean of the tokens' vectors, at unit length."""
    ids = np.array([tokenizer.encode(text, padding=None).ids])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    vector = model.run(None, inputs)[0][0].mean(axis=0)
    return vector / np.linalg.norm(vector)


db, queries = np.stack([*map(embed, lines)]), np.stack([*map(embed, questions)])
k = min(3, len(lines))

index = tuned.Knn(db, metric="ip")
scores, ids = index.run(queries, k)
for question, its_scores, its_ids in zip(questions, scores, ids, strict=True):
    print(question)
    for score, row in zip(its_scores, its_ids, strict=True):
        print(f"  {score:.2f}  {lines[row]}")

flat = faiss.IndexFlatIP(db.shape[1])
flat.add(db)
print("The scores agree with FAISS's:", np.allclose(scores, flat.search(queries, k)[0], atol=1e-5))
for name, search in ("tuned", index.run), ("FAISS", flat.search):
    best = min(timeit.repeat(partial(search, queries, k), number=1, repeat=100))
    print(f"{name}: {best * 1e6:.0f} us for {len(questions)} questions over {len(lines)} lines")
