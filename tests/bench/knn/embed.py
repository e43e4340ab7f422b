"""Writes a model's embeddings of the lines on stdin, for compare.py --sentences.

    apt-cache dumpavail | sed -n 's/^Description: //p' | sort -u | shuf -n 20256 > lines.txt
    embed.py all-MiniLM-L6-v2 sentences < lines.txt      # writes sentences/384.npy
    embed.py all-mpnet-base-v2 sentences < lines.txt     # and sentences/768.npy

Needs sentence-transformers.
"""

import sys
from pathlib import Path

import numpy as np
from sentence_transformers import SentenceTransformer


def main() -> None:
    model, folder = SentenceTransformer(f"sentence-transformers/{sys.argv[1]}"), Path(sys.argv[2])
    vectors = model.encode(sys.stdin.read().splitlines(), normalize_embeddings=True)
    folder.mkdir(exist_ok=True)
    np.save(folder / f"{vectors.shape[1]}.npy", vectors)


if __name__ == "__main__":
    main()
