"""Times and ratios as rows of a Markdown table."""

import statistics
from collections.abc import Sequence


def spell(taken: float) -> str:
    for unit, name in ((1, "s"), (1e-3, "ms"), (1e-6, "us")):
        if taken >= 0.9995 * unit:
            return f"{taken / unit:.3g} {name}"
    return f"{taken * 1e9:.0f} ns"


def spell_ratio(ours: float, theirs: float) -> str:
    ratio = f"{theirs / ours:.{2 if theirs < 10 * ours else 0}f}x"
    return f"**{ratio}**" if theirs < 0.995 * ours else ratio


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_heading(*columns: str) -> None:
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_means(rows: Sequence[Sequence[float]]) -> None:
    """Each row has the ratio of the header, and may have that of `tune run`."""
    print()
    for name, ratios in zip(("header", "warm `tune run`"), zip(*rows, strict=True), strict=False):
        mean = statistics.geometric_mean(ratios)
        print(f"{name}: geometric mean {mean:.2f}x, least {min(ratios):.2f}x")
