"""A baked header, seen from Python."""

from collections.abc import Callable
from ctypes import (
    CDLL,
    Structure,
    byref,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint,
    c_void_p,
)
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .commands import build, run
from .timing import Contestant, repeated, repeated_in_c

HOST, DEVICE = 0, 1
DTYPES = None, np.float32, np.float64, np.int64, np.uint8  # by tuned_dtype


class Tensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("buffer", c_void_p),
        ("offset", c_size_t),
        ("storage", c_void_p),
        ("dims", c_int64 * 8),
        ("rank", c_int),
        ("type", c_int),
        ("flags", c_uint),
    )


class Options(Structure):
    _fields_ = (("target", c_char_p), ("threads", c_int), ("others", c_void_p * 9))


def convert(argument: Any) -> Any:
    """An argument as the header takes it. An array is borrowed."""
    if isinstance(argument, np.ndarray):
        kind, dims = DTYPES.index(argument.dtype.type), (c_int64 * 8)(*argument.shape)
        tensor = Tensor(argument.ctypes.data, dims=dims, rank=argument.ndim, type=kind)
        tensor.kept_alive = argument
        return byref(tensor)
    if isinstance(argument, Tensor):
        return byref(argument)
    return c_double(argument) if isinstance(argument, float) else argument


def bake(tune: Path, db: Path, *choices: str) -> str:
    """The text of a header."""
    with TemporaryDirectory() as folder:
        run(tune, "bake", "--db", db, "-o", f"{folder}/tuned.h", *choices)
        return Path(folder, "tuned.h").read_text()


def compiled(text: str) -> CDLL:
    return build(text, "-std=c11", "-DTUNED_IMPLEMENTATION")


class Header:
    """One context of a header. One that is given as text is built as users would build it."""

    def __init__(self, code: str | CDLL, target: str, threads: int = 0) -> None:
        self.library = compiled(code) if isinstance(code, str) else code
        self.library.tuned_reason.restype = self.library.tuned_last_variant.restype = c_char_p
        self.ctx = c_void_p()
        options = Options(target.encode(), threads)
        self.check(self.library.tuned_open(byref(self.ctx), byref(options)))

    def check(self, status: int) -> None:
        if status:
            raise RuntimeError(self.library.tuned_reason(self.ctx).decode())

    def bind(self, name: str, *arguments: Any, first: c_void_p | None = None) -> Callable[[], None]:
        """The call of tuned_NAME on the context, or on the handle `first`."""
        function = getattr(self.library, "tuned_" + name)
        converted = [first or self.ctx, *map(convert, arguments)]
        return lambda: self.check(function(*converted))

    def contestant(self, *calls: Callable[[], None]) -> Contestant:
        return repeated(*calls, wait=self.bind("finish"))

    def contestant_in_c(
        self, name: str, *arguments: Any, first: c_void_p | None = None
    ) -> Contestant:
        """Makes such a call on the processor from a loop in C, once it has been seen to work."""
        self.bind(name, *arguments, first=first)()
        function = getattr(self.library, "tuned_" + name)
        return repeated_in_c(function, first or self.ctx, *map(convert, arguments))

    def prepare(self, stem: str, *arguments: Any) -> c_void_p:
        """A handle, made without hints."""
        handle = c_void_p()
        self.bind(stem + "_prepare", byref(handle), *arguments, None)()
        return handle

    def free(self, stem: str, handle: c_void_p) -> None:
        getattr(self.library, f"tuned_{stem}_free")(handle)

    def upload(self, array: np.ndarray) -> Tensor:
        tensor = Tensor()
        self.bind("clone", tensor, DEVICE, array)()
        return tensor

    def download(self, tensor: Tensor) -> np.ndarray:
        array = np.empty(tensor.dims[: tensor.rank], DTYPES[tensor.type])
        self.bind("copy", array, tensor)()
        return array

    def release(self, *tensors: Tensor) -> None:
        for tensor in tensors:
            self.library.tuned_release(byref(tensor))

    @property
    def variant(self) -> str:
        return self.library.tuned_last_variant(self.ctx).decode()
