"""Times a baked header's linear algebra on an NVIDIA GPU, beside CLBlast, cuBLAS and PyTorch.

Needs NumPy, PyTorch and libclblast.so.1. Tensors are on the device, and all calls are queued.
"""

import ctypes
from ctypes import byref, c_float, c_int64, c_size_t, c_void_p
from functools import partial

import harness
from harness import report

# isort: split
import numpy as np
import torch
from common.data import noise
from common.header import DEVICE, Header, Tensor
from common.peers import PLAIN, ROW_MAJOR, queued
from common.timing import Contestant


class Bench:
    def __init__(self) -> None:
        self.options = harness.parse_arguments(__doc__, PARTS)
        self.tuned = Header(self.options.header.read_text(), "opencl")
        self.race = partial(harness.race, options=self.options)
        torch.backends.cuda.matmul.allow_tf32 = False

    def both(self, *arrays: np.ndarray) -> tuple[list[Tensor], list[torch.Tensor]]:
        return [*map(self.tuned.upload, arrays)], [torch.from_numpy(x).cuda() for x in arrays]

    def clblast(self, a: Tensor, b: Tensor, c: Tensor) -> Contestant:
        queue, size = c_void_p(), c_size_t(c.dims[0])
        self.tuned.bind("queue", byref(queue))()
        a_at, b_at, c_at = ((c_void_p(x.buffer), c_size_t(0), size) for x in (a, b, c))
        sgemm = ctypes.CDLL("libclblast.so.1").CLBlastSgemm
        arguments = ROW_MAJOR, PLAIN, PLAIN, size, size, size, c_float(1), *a_at, *b_at, c_float(0)
        return self.tuned.contestant(
            lambda: self.tuned.check(sgemm(*arguments, *c_at, byref(queue), None))
        )

    def product(self, kind: str, m: int, n: int, k: int, ta: int = 0, tb: int = 0) -> None:
        shapes = (k, m) if ta else (m, k), (n, k) if tb else (k, n), (m, n)
        ours, (a, b, c) = self.both(*(noise(shape, kind) for shape in shapes))
        a, b = a.T if ta else a, b.T if tb else b
        contestants = {
            "tuned": self.tuned.contestant(self.tuned.bind("gemm", ta, tb, 1.0, 0.0, *ours)),
            "cuBLAS": queued(partial(torch.mm, a, b, out=c)),
        }
        contestants["tuned"](1)
        got, exact = self.tuned.download(ours[2]), (a.double() @ b.double()).cpu().numpy()
        harness.assert_close(got, exact)
        if kind == "f32" and m in self.options.sizes:
            contestants["CLBlast"] = self.clblast(*ours)
        label = f"gemm {kind} {m}x{n}x{k}" + " ta" * ta + " tb" * tb
        report(label, self.race(contestants), 2 * m * n * k, "TFLOP/s")
        self.tuned.release(*ours)

    def large(self) -> None:
        for kind in self.options.types:
            for size in self.options.sizes:
                self.product(kind, size, size, size)

    def odd(self) -> None:
        for shape in ((4099, 4099, 4099, 0, 0), *harness.ODD_PRODUCTS):
            self.product("f32", *shape)

    def accuracy(self) -> None:
        """The largest error over the sum of magnitudes, in roundings, across float32's range."""
        size = 2048
        a, b = noise((size, size)), noise((size + 1, size))[1:]
        spread = np.exp2(np.linspace(-60, 60, size)).astype(np.float32)
        cases = {
            "uniform": (a, b),
            "positive": (np.abs(a), np.abs(b)),
            "columns over 2^-60..2^60": (a * spread, b / spread[:, None]),
            "products near 2^-120": (a * 2.0**-59, b * 2.0**-59),
            "products near 2^120": (a * 2.0**61, b * 2.0**61),
            "a near 2^-120, b near 2^120": (a * 2.0**-119, b * 2.0**121),
        }
        for name, operands in cases.items():
            ours, (x, y, z) = self.both(*operands, a)
            run = self.tuned.contestant(self.tuned.bind("gemm", 0, 0, 1.0, 0.0, *ours))
            seconds = self.race({"tuned": run})["tuned"]
            exact, scale = x.double() @ y.double(), x.double().abs() @ y.double().abs()
            results = torch.from_numpy(self.tuned.download(ours[2])).cuda(), torch.mm(x, y, out=z)
            errors = [((got - exact).abs() / scale).max().item() * 2**24 for got in results]
            print(
                f"{name:34} {seconds * 1e3:9.4g} ms  tuned {errors[0]:.2f}  cuBLAS {errors[1]:.2f}"
            )
            self.tuned.release(*ours)

    def huge(self) -> None:
        count, x, four = (1 << 32) + (1 << 20), Tensor(), self.tuned.upload(noise(4))
        self.tuned.bind("uninitialized", x, DEVICE, 1, 1, byref(c_int64(count)))()
        self.tuned.bind("fill", x, 1.0)()
        self.tuned.bind("reduce", harness.STATS, x, four)()
        np.testing.assert_array_equal(self.tuned.download(four), [count, 1, 1, 1])
        print(f"{count} ones add up exactly")
        self.tuned.release(x, four)

    def transpose(self) -> None:
        for rows, cols in ((4096, 4096), (4099, 4099), (1001, 30011)):
            ours, (a, c) = self.both(noise((rows, cols)), noise((cols, rows)))
            run = self.tuned.contestant(self.tuned.bind("transpose", *ours))
            label = f"transpose f32 {rows}x{cols}"
            for name, source in (("copy", a.view_as(c)), ("PyTorch", a.T)):
                times = self.race({"tuned": run, name: queued(partial(c.copy_, source))})
                report(label, times, 2 * a.nbytes, "TB/s")
            np.testing.assert_array_equal(self.tuned.download(ours[1]), c.cpu().numpy())
            self.tuned.release(*ours)

    def reductions(self) -> None:
        (whole, one, four), (all_theirs, *_) = self.both(noise(1 << 28), noise(1), noise(4))
        run = self.tuned.contestant(self.tuned.bind("reduce", harness.SUM, whole, one))
        times = self.race({"tuned": run, "PyTorch": queued(all_theirs.sum)})
        report("sum f32 2^28", times, all_theirs.nbytes, "TB/s")
        for power in range(12, 29, 2):
            x, theirs = Tensor.from_buffer_copy(whole), all_theirs[: 1 << power]
            x.dims[0] = len(theirs)
            run = self.tuned.contestant(self.tuned.bind("reduce", harness.STATS, x, four))
            times = self.race({"tuned": run, "PyTorch": queued(theirs.sum, theirs.aminmax)})
            extremes = [value.item() for value in theirs.aminmax()]
            np.testing.assert_array_equal(self.tuned.download(four)[1:3], extremes)
            report(f"stats f32 2^{power}", times, theirs.nbytes, "TB/s")
        self.tuned.release(whole, one, four)

    def chain(self) -> None:
        size = 4096
        ours, (a, b, out, *r) = self.both(*[noise((size, size))] * 8)
        total = self.tuned.upload(noise(1))

        def peer() -> None:
            torch.mm(a, b, out=r[0])
            torch.add(r[0].T, r[0], out=r[2])
            torch.mm(r[2], r[0], out=r[3]).sum()
            torch.add(torch.mm(r[3], r[0].T, out=r[4]).T, r[2], out=out)

        run = harness.chain(self.tuned, ours[0], ours[1], ours[3:], ours[2], total)
        times = self.race({"tuned": run, "PyTorch": queued(peer)})
        harness.assert_close(self.tuned.download(ours[2]), out.cpu().numpy())
        report(f"chain f32 {size}", times, 6 * size**3, "TFLOP/s")
        self.tuned.release(*ours, total)


PARTS = "large", "odd", "accuracy", "huge", "transpose", "reductions", "chain"

if __name__ == "__main__":
    bench = Bench()
    print(f"{torch.cuda.get_device_name()}; the ratio is over the best of the others")
    for part in bench.options.parts:
        getattr(bench, part)()
