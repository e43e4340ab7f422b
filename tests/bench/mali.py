"""Prints the tables of docs/benchmarks/mali.md, from `tune inspect`. It needs no board."""

from typing import Any

from common import commands

Row = dict[str, Any]

FORMATS = ("q4_0", "q8_0", "q4_k", "q6_k")
PROMPTS = [f"format={name},act=q8,batch={tokens}" for name in FORMATS for tokens in (32, 200)]
TOKENS = [f"format={name},act=q8,batch=1" for name in FORMATS]
SQUARE = ["m=1024,n=1024,k=1024"]
SEARCHES = ["n=100000,dim=128,queries=256,k=32", "n=100000,dim=128,queries=1,k=32"]

COLUMNS = {
    "kernel": "kernel",
    "registers": "registers",
    "spills": "spills",
    "share": "useful share",
    "loads_per_product": "loads a product",
    "load_widths": "loads x bytes",
    "loop_instructions": "in the loop",
    "outside_loop": "outside it",
}


def inspect(tune: object, target: str, op: str, shapes: list[str], *more: str) -> list[Row]:
    """The kernels with products, each with its shape in the words that were given."""
    options = [word for shape in shapes for word in ("--shape", shape)]
    rows = commands.run_json(tune, "inspect", op, "--target", target, *options, *more)
    for row in rows:
        fields = set(row["shape"].split(","))
        row["given"] = next(shape for shape in shapes if fields >= set(shape.split(",")))
    return [row for row in rows if row["products"]]


def hottest(rows: list[Row], key: str) -> list[Row]:
    """For each shape, its first row with the highest value of `key`."""
    shapes = dict.fromkeys(row["given"] for row in rows)
    return [
        max((row for row in rows if row["given"] == shape), key=lambda row: row[key])
        for shape in shapes
    ]


def cell(row: Row, key: str) -> str:
    value = row[key]
    if key == "share":
        return f"{value:.0%}"
    return f"{value:.2f}" if isinstance(value, float) else str(value)


def print_table(title: str, rows: list[Row]) -> None:
    if not rows:
        print(f"{title}: none.\n")
        return
    keys = [key for key in COLUMNS if rows[0][key] is not None]
    print(f"{title}, by {rows[0]['estimated_by']}:\n")
    print("| op | shape | template |", " | ".join(COLUMNS[key] for key in keys), "|")
    print("|---" * (3 + len(keys)) + "|")
    for row in rows:
        cells = " | ".join(cell(row, key) for key in keys)
        print(f"| `{row['op']}` | `{row['given']}` | `{row['template']}` | {cells} |")
    print()


def main() -> None:
    tune = commands.parser(__doc__).parse_args().tune

    rows = hottest(inspect(tune, "mali-g610", "qgemv", PROMPTS + TOKENS), "products")
    narrow = []
    for op in ("gemm", "gemm_prepared"):
        starts = inspect(tune, "mali-g610", op, SQUARE, "--starts")
        rows += hottest([row for row in starts if row["default"]], "products")
        narrow += hottest([row for row in starts if row["registers"] <= 32], "share")
    rows += inspect(tune, "mali-g610", "knn", SEARCHES)
    print_table("The defaults of `mali-g610`", rows)
    print_table("Its best starting points within 32 registers", narrow)

    rows = hottest(inspect(tune, "rk3588-cpu", "qgemv", PROMPTS + TOKENS), "products")
    rows += hottest(inspect(tune, "rk3588-cpu", "gemm", SQUARE), "products")
    print_table("The defaults of `rk3588-cpu`", rows)


if __name__ == "__main__":
    main()
