"""Times a baked header's linear algebra on the processor, beside OpenBLAS, MKL and NumPy.

Needs `pip install numpy scipy-openblas32 mkl`. Without the last two it reaches OpenBLAS through
NumPy and MKL through PyTorch. Everything uses the CPUs of the affinity mask.
"""

import importlib.util
import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_float, c_int64, c_void_p
from functools import partial
from pathlib import Path

import harness
from harness import report, report_mean

# isort: split
import numpy as np
from common import CPUS, THREADS, peers
from common.commands import build
from common.data import noise
from common.header import Header
from common.timing import Contestant, repeated


class Bench:
    def __init__(self) -> None:
        self.options = harness.parse_arguments(__doc__, PARTS)
        self.tuned = Header(self.options.header.read_text(), "cpu", THREADS)
        self.loops = build(Path(__file__).with_name("loops.c").read_text(), "-march=native")
        self.pools = [ThreadPoolExecutor(1) for _ in CPUS[1:]]
        self.race = partial(harness.race, options=self.options)

    def on_all_threads(self, work: Callable[[int, int], object]) -> Contestant:
        def run(calls: int) -> None:
            others = [pool.submit(work, calls, i + 1) for i, pool in enumerate(self.pools)]
            work(calls, 0)
            for other in others:
                other.result()

        return run

    def products(self, a: np.ndarray, b: np.ndarray, c: np.ndarray, *turned: int) -> dict:
        """Each library's gemm."""
        contestants = {"tuned": self.tuned.contestant_in_c("gemm", *turned, 1.0, 0.0, a, b, c)}
        contestants |= peers.blas_products(a, b, c, *turned)
        a, b = a.T if turned[0] else a, b.T if turned[1] else b
        if "OpenBLAS" not in contestants:
            contestants["NumPy"] = repeated(partial(np.matmul, a, b, out=c))
        if "MKL" not in contestants and importlib.util.find_spec("torch"):
            torch = importlib.import_module("torch")
            left, right, out = map(torch.from_numpy, (a, b, c))
            contestants["PyTorch"] = repeated(partial(torch.mm, left, right, out=out))
        return contestants

    def product(self, kind: str, m: int, n: int, k: int, ta: int = 0, tb: int = 0) -> float:
        a = noise((k, m) if ta else (m, k), kind)
        b, c = noise((n, k) if tb else (k, n), kind, seed=1), noise((m, n), kind)
        contestants = self.products(a, b, c, ta, tb)
        harness.assert_close(c[-3:], (a.T if ta else a)[-3:] @ (b.T if tb else b))
        label = f"gemm {kind} {m}x{n}x{k}" + " ta" * ta + " tb" * tb
        if not m == n == k or m not in self.options.sizes:
            return report(label, self.race(contestants), 2 * m * n * k, "GFLOP/s")
        # The peak wanders, so it takes its turn with the others.
        peak = self.multiply_adds(m * n * k * c.itemsize // 2)
        times = self.race({**contestants, "peak": peak})
        least = times.pop("peak")
        shares = "  ".join(f"{name} {least / seconds:.1%}" for name, seconds in times.items())
        ratio = report(label, times, 2 * m * n * k, "GFLOP/s")
        print(f"  of a multiply-add peak of {2e-9 * m * n * k / least:.4g} GFLOP/s: {shares}")
        return ratio

    def multiply_adds(self, flops: int) -> Contestant:
        """As many float32 operations in registers, which no product can outrun."""
        return self.on_all_threads(
            lambda calls, _: self.loops.multiply_add(
                c_int64(calls * flops // THREADS), c_float(0.37)
            )
        )

    def large(self) -> None:
        for kind in self.options.types:
            for size in self.options.sizes:
                self.product(kind, size, size, size)

    def odd(self) -> None:
        for kind in self.options.types:
            report_mean("odd", [self.product(kind, *shape) for shape in harness.ODD_PRODUCTS])

    def small(self) -> None:
        for kind in self.options.types:
            sizes = 8, 16, 24, 32, 48, 64, 96, 128
            report_mean("small", [self.product(kind, size, size, size) for size in sizes])

    def prepared(self) -> None:
        for kind in self.options.types:
            b, ratios = noise((2048, 2048), kind), []
            handle = self.tuned.prepare("gemm", b, 0)
            for m in (1, 2, 4, 8, 12, 16):
                a, c = noise((m, 2048), kind), noise((m, 2048), kind, seed=1)
                ours = self.tuned.contestant_in_c("gemm_run", 1.0, 0.0, a, c, first=handle)
                harness.assert_close(c, a @ b)
                contestants = self.products(a, b, c, 0, 0) | peers.packed_products(a, b, c, 0)
                times = self.race(contestants | {"tuned": ours})
                label = f"prepared {kind} {m}x2048x2048"
                ratios.append(report(label, times, 2 * m * b.size, "GFLOP/s"))
            self.tuned.free("gemm", handle)
            report_mean("prepared", ratios)

    def share(self, array: np.ndarray, thread: int) -> tuple[c_void_p, c_int64]:
        size = array.nbytes // THREADS // 64 * 64
        return c_void_p(array.ctypes.data + thread * size), c_int64(size)

    def copies(self, to: np.ndarray, source: np.ndarray) -> dict[str, Contestant]:
        def copy(bypasses: int, calls: int, thread: int) -> None:
            parts = self.share(to, thread)[0], *self.share(source, thread)
            self.loops.copy_memory(c_int64(calls), *parts, c_int64(bypasses))

        names = "memcpy", "streaming copy"
        return {name: self.on_all_threads(partial(copy, i)) for i, name in enumerate(names)}

    def transpose(self) -> None:
        for kind in self.options.types:
            for rows, cols in ((4096, 4096), (4099, 4099), (1001, 30011)):
                a, c = noise((rows, cols), kind), noise((cols, rows), kind)
                ours = repeated(self.tuned.bind("transpose", a, c))
                ours(1)
                np.testing.assert_array_equal(c[::97], a.T[::97])
                label = f"transpose {kind} {rows}x{cols}"
                peer = {"NumPy": repeated(partial(np.copyto, c, a.T))}
                for others in (self.copies(c, a), peer):
                    report(label, self.race({"tuned": ours, **others}), 2 * a.nbytes, "GB/s")

    def sum(self) -> None:
        x, total = noise(1 << 28), noise(1)

        def read(streams: int, calls: int, thread: int) -> None:
            self.loops.read_memory(c_int64(calls), *self.share(x, thread), c_int64(streams))

        contestants = {"tuned": repeated(self.tuned.bind("reduce", harness.SUM, x, total))}
        for streams in (1, 4, 8):
            contestants[f"read x{streams}"] = self.on_all_threads(partial(read, streams))
        report("sum f32 2^28", self.race(contestants), x.nbytes, "GB/s")

    def stats(self) -> None:
        whole, four = noise(1 << 28), noise(4)
        for power in range(12, 29, 2):
            x = whole[: 1 << power]
            ours = repeated(self.tuned.bind("reduce", harness.STATS, x, four))
            times = self.race({"tuned": ours, "NumPy": repeated(x.sum, x.min, x.max)})
            np.testing.assert_array_equal(four[1:3], [x.min(), x.max()])
            report(f"stats f32 2^{power}", times, x.nbytes, "GB/s")

    def chain(self) -> None:
        for kind, size in itertools.product(self.options.types, self.options.sizes):
            a, b, out, expected, *r = (noise((size, size), kind) for _ in range(9))
            total = noise(1, kind)

            def peer(a: np.ndarray, b: np.ndarray, r: list, out: np.ndarray) -> None:
                np.matmul(a, b, out=r[0])
                np.add(r[0].T, r[0], out=r[2])
                np.matmul(r[2], r[0], out=r[3]).sum()
                np.add(np.matmul(r[3], r[0].T, out=r[4]).T, r[2], out=out)

            ours = harness.chain(self.tuned, a, b, r, out, total)
            times = self.race({"tuned": ours, "NumPy": repeated(partial(peer, a, b, r, expected))})
            harness.assert_close(out, expected)
            report(f"chain {kind} {size}", times, 6 * size**3, "GFLOP/s")


PARTS = "large", "odd", "small", "prepared", "transpose", "sum", "stats", "chain"

if __name__ == "__main__":
    bench = Bench()
    print(f"{THREADS} threads; the ratio is over the best of the others")
    for part in bench.options.parts:
        getattr(bench, part)()
