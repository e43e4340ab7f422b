"""The problems, none of which is a default shape. The last of each three is ten times the usual."""

from dataclasses import dataclass
from typing import Any

SIZES = "tiny", "usual", "ten"

# An op, a use of it, what its three problems have in common, and their sizes.
USES = (
    ("knn", "batch", "k=10,metric=ip", "n=300,dim=24,queries=5", "n={120000},dim=96,queries=200"),
    ("knn", "single", "queries=1,k=5,metric=l2", "n=200,dim=16", "n={40000},dim=384"),
    ("qgemv", "decode", "batch=1,format=q4_0,act=q8", "rows=48,cols=256", "rows={5120},cols=3072"),
    ("qgemv", "prompt", "format=q6_k,act=q8", "rows=24,cols=256,batch=6",
     "rows=3072,cols=3072,batch={60}"),
    ("reduce", "sum", "kind=sum,type=f32", "n=1000", "n={10000000}"),
    ("reduce", "stats", "kind=stats,type=f64", "n=100", "n={3000000}"),
    ("gemm", "square", "ta=0,tb=0,type=f32", "m=12,n=10,k=14", "m={1000},n=1100,k=900"),
    ("gemm", "narrow", "ta=0,tb=1,type=f64", "m=30,n=3,k=20", "m={5000},n=40,k=600"),
    ("gemm_prepared", "vector", "m=1,tb=1,type=f32", "n=40,k=50", "n={1500},k=1000"),
    ("gemm_prepared", "batch", "tb=0,type=f32", "m=6,n=20,k=30", "m={50},n=1500,k=1000"),
    ("geam", "transpose", "ta=1,tb=1,type=f32,beta=0", "m=20,n=30", "m={1500},n=2500"),
    ("geam", "add", "ta=0,tb=0,type=f32,beta=1", "m=20,n=30", "m={1500},n=2500"),
)  # fmt: skip


def parse_shape(text: str) -> dict[str, Any]:
    pairs = (assignment.split("=") for assignment in text.split(","))
    return {name: int(value) if value.isdigit() else value for name, value in pairs}


@dataclass(frozen=True)
class Case:
    op: str
    use: str
    size: str
    common: str
    sizes: str

    @property
    def shape(self) -> str:
        return f"{self.sizes},{self.common}"

    @property
    def title(self) -> tuple[str, str]:
        return f"{self.op}, {self.use}", self.sizes.replace(",", " ")


def sized(tiny: str, usual: str) -> tuple[str, str, str]:
    """The size in braces is the one that grows."""
    return tiny, *(usual.replace("{", "").replace("}", zero) for zero in ("", "0"))


CASES = [
    Case(op, use, size, common, sizes)
    for op, use, common, *given in USES
    for size, sizes in zip(SIZES, sized(*given), strict=True)
]
