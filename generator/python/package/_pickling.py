"""Pickles a prepared object as the bytes of its saved file."""

import copyreg
import tempfile
from pathlib import Path
from typing import Any


def _reduce(prepared: Any) -> tuple[Any, tuple[Any, ...]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "saved")
        prepared.save(path)
        return restore, (type(prepared), path.read_bytes())


def restore(kind: Any, saved: bytes) -> Any:
    """Pickles name this function. The object's mapping of the file outlives the file's name."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "saved")
        path.write_bytes(saved)
        return kind.load(path)


def register(kind: type) -> None:
    copyreg.pickle(kind, _reduce)
