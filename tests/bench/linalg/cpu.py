"""Times a baked header's linear algebra on the processor, beside OpenBLAS, MKL and NumPy.

Needs `pip install numpy scipy-openblas32 mkl`. Without the last two it reaches OpenBLAS through
NumPy and MKL through PyTorch. Everything uses the CPUs of the affinity mask.
"""

import ctypes
import importlib.util
import itertools
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_float, c_int64, c_size_t, c_void_p
from functools import partial
from pathlib import Path

CPUS = sorted(os.sched_getaffinity(0))
THREADS = len(CPUS)
# Each peer picks its own kernels, and its idle threads spin for about 2 ms.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)
os.environ.update(OPENBLAS_THREAD_TIMEOUT="22", KMP_BLOCKTIME="2", GOMP_SPINCOUNT="50000")
os.environ.update(OPENBLAS_NUM_THREADS=str(THREADS), MKL_NUM_THREADS=str(THREADS))

import harness  # noqa: E402
import numpy as np  # noqa: E402
from harness import Contestant, convert, noise, repeated, report, report_mean  # noqa: E402

ROW_MAJOR, PLAIN, PACKED, B_MATRIX = 101, 111, 151, 162


class Bench:
    def __init__(self) -> None:
        self.options = harness.parse_arguments(__doc__, PARTS)
        self.tuned = harness.Header(self.options.header, "cpu", THREADS)
        source = Path(__file__).with_name("loops.c")
        self.loops = harness.build(source, self.options.header.parent, "-march=native")
        self.pools = [ThreadPoolExecutor(1) for _ in CPUS[1:]]
        for pool in self.pools:
            pool.submit(tuple)
        self.race = partial(harness.race, options=self.options)
        self.peers: dict[str, tuple[ctypes.CDLL, str]] = {}
        package = importlib.util.find_spec("scipy_openblas32")
        for path in Path(package.origin).parent.glob("lib/*.so") if package else ():
            self.peers["OpenBLAS"] = ctypes.CDLL(str(path)), "scipy_cblas_"
        for path in Path(sys.prefix).glob("lib/libmkl_rt.so*"):
            self.peers["MKL"] = ctypes.CDLL(str(path)), "cblas_"
        self.pin_threads()

    def pin_threads(self) -> None:
        """Linux may leave two of a library's threads on one CPU for longer than a sample lasts."""
        a, c = noise((1024, 1024)), noise((1024, 1024))
        for contestant in self.products(a, a, c, 0, 0).values():
            contestant(1)
        helpers = sorted(int(task.name) for task in Path("/proc/self/task").iterdir())
        helpers.remove(os.getpid())
        for helper, cpu in zip(helpers, itertools.cycle(CPUS[1:]), strict=False):
            os.sched_setaffinity(helper, {cpu})
        os.sched_setaffinity(0, CPUS[:1])

    def on_all_threads(self, work: Callable[[int, int], object]) -> Contestant:
        def run(calls: int) -> None:
            others = [pool.submit(work, calls, i + 1) for i, pool in enumerate(self.pools)]
            work(calls, 0)
            for other in others:
                other.result()

        return run

    def products(self, a: np.ndarray, b: np.ndarray, c: np.ndarray, *turned: int) -> dict:
        """Each library's gemm, in a loop of C."""
        arguments = [*map(convert, (a, b, c)), *turned]
        ours = self.tuned.library.tuned_gemm, self.tuned.ctx, *arguments
        contestants = {"tuned": lambda calls: self.loops.repeat_gemm(c_int64(calls), *ours)}
        for name, (library, prefix) in self.peers.items():
            gemm = getattr(library, prefix + ("sgemm" if c.dtype == np.float32 else "dgemm"))
            contestants[name] = lambda calls, gemm=gemm: self.loops.repeat_blas(
                c_int64(calls), gemm, *arguments
            )
        a, b = a.T if turned[0] else a, b.T if turned[1] else b
        if "OpenBLAS" not in self.peers:
            contestants["NumPy"] = repeated(partial(np.matmul, a, b, out=c))
        if "MKL" not in self.peers and importlib.util.find_spec("torch"):
            torch = importlib.import_module("torch")
            left, right, out = map(torch.from_numpy, (a, b, c))
            contestants["PyTorch"] = repeated(partial(torch.mm, left, right, out=out))
        return contestants

    def product(self, kind: str, m: int, n: int, k: int, ta: int = 0, tb: int = 0) -> float:
        a, b = noise((k, m) if ta else (m, k), kind), noise((n, k) if tb else (k, n), kind)
        c = noise((m, n), kind)
        contestants = self.products(a, b, c, ta, tb)
        self.tuned.check(contestants["tuned"](1))
        harness.assert_close(c[-3:], (a.T if ta else a)[-3:] @ (b.T if tb else b))
        label = f"gemm {kind} {m}x{n}x{k}" + " ta" * ta + " tb" * tb
        return report(label, self.race(contestants), 2 * m * n * k, "GFLOP/s")

    def peak(self) -> None:
        flops = 10**9
        work = self.on_all_threads(
            lambda calls, _: self.loops.multiply_add(c_int64(20 * calls * flops), c_float(0.37))
        )
        seconds = self.race({"peak": work})["peak"]
        print(f"f32 multiply-add peak: {20 * THREADS * flops / seconds / 1e9:.4g} GFLOP/s")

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

    def mkl_packed(self, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> Contestant:
        library, (m, k), n = self.peers["MKL"][0], a.shape, b.shape[1]
        name, real = ("sgemm", c_float) if c.dtype == np.float32 else ("dgemm", ctypes.c_double)
        size, pack, compute = (
            getattr(library, f"cblas_{name}_{verb}")
            for verb in ("pack_get_size", "pack", "compute")
        )
        size.restype = c_size_t
        packed = noise(size(B_MATRIX, m, n, k) // 4 + 1)
        at = [array.ctypes.data_as(c_void_p) for array in (a, b, c, packed)]
        pack(ROW_MAJOR, B_MATRIX, PLAIN, m, n, k, real(1), at[1], n, at[3])
        arguments = ROW_MAJOR, PLAIN, PACKED, m, n, k, at[0], k, at[3], n, real(0), at[2], n
        return repeated(partial(compute, *arguments))

    def prepared(self) -> None:
        for kind in self.options.types:
            b, handle, ratios = noise((2048, 2048), kind), c_void_p(), []
            self.tuned.bind("gemm_prepare", byref(handle), b, 0, None)()
            for m in (1, 2, 4, 8, 12, 16):
                a, c = noise((m, 2048), kind), noise((m, 2048), kind)
                contestants = self.products(a, b, c, 0, 0)
                run = self.tuned.bind("gemm_run", 1.0, 0.0, a, c, first=handle)
                contestants["tuned"] = repeated(run)
                run()
                harness.assert_close(c, a @ b)
                if "MKL" in self.peers:
                    contestants["MKL packed"] = self.mkl_packed(a, b, c)
                label = f"prepared {kind} {m}x2048x2048"
                ratios.append(report(label, self.race(contestants), 2 * m * b.size, "GFLOP/s"))
            self.tuned.library.tuned_gemm_free(handle)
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
        size = self.options.sizes[0]
        for kind in self.options.types:
            a, b, out, expected, *r = (noise((size, size), kind) for _ in range(9))
            total = noise(1, kind)

            def peer(a: np.ndarray, b: np.ndarray, r: list, out: np.ndarray) -> None:
                np.matmul(a, b, out=r[0])
                np.add(r[0].T, r[0], out=r[2])
                np.matmul(r[2], r[0], out=r[3]).sum()
                np.add(np.matmul(r[3], r[0].T, out=r[4]).T, r[2], out=out)

            ours = self.tuned.chain(a, b, r, out, total)
            times = self.race({"tuned": ours, "NumPy": repeated(partial(peer, a, b, r, expected))})
            harness.assert_close(out, expected)
            report(f"chain {kind} {size}", times, 6 * size**3, "GFLOP/s")


PARTS = "peak", "large", "odd", "small", "prepared", "transpose", "sum", "stats", "chain"

if __name__ == "__main__":
    bench = Bench()
    print(f"{THREADS} threads; the ratio is over the best of the others")
    for part in bench.options.parts:
        getattr(bench, part)()
