"""Shapes drawn from a seed, over what users bring."""

import math
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .commands import run_json
from .data import FORMATS

Shape = dict[str, Any]

# Of each op's float32 elements and operations. They only bound what is drawn.
WORK: dict[str, Callable[..., tuple[float, float]]] = {
    "knn": lambda n, dim, queries, **_: ((n + queries) * dim, 2 * n * dim * queries),
    "qgemv": lambda rows, cols, batch, **_: (rows * cols / 4, 2 * rows * cols * batch),
    "reduce": lambda n, **_: (n, n),
    "gemm": lambda m, n, k, **_: (m * k + k * n + m * n, 2 * m * n * k),
    "geam": lambda m, n, **_: (3 * m * n, m * n),
}
WORK["gemm_prepared"] = WORK["gemm"]


def fields_of(tune: Path, op: str) -> list[dict[str, Any]]:
    """Those that a plain run tunes."""
    fields = next(entry["fields"] for entry in run_json(tune, "ops") if entry["op"] == op)
    return [field for field in fields if not field.get("optional")]


def draw(
    tune: Path, op: str, seed: int, fixed: Shape, most_bytes: float = 1e9, most_flops: float = 1e11
) -> Iterator[Shape]:
    """Each size is log-uniform over the op's range, and each choice uniform."""
    generator, fields = random.Random(f"{op} {seed}"), fields_of(tune, op)
    while True:
        shape: Shape = {}
        for field in fields:
            if "choices" in field:
                shape[field["name"]] = generator.choice(field["choices"])
            else:
                least, most = map(math.log, (field["range"][0], field["range"][1] + 1))
                shape[field["name"]] = int(math.exp(generator.uniform(least, most)))
        shape |= {name: value for name, value in fixed.items() if name in shape}
        if op == "qgemv":
            shape["cols"] -= shape["cols"] % FORMATS[shape["format"]][0]
        elements, flops = WORK[op](**shape)
        size = elements * (8 if shape.get("type") == "f64" else 4)
        if size <= most_bytes and flops <= most_flops:
            yield shape
