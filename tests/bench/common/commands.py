"""Running `tune` and the C compiler."""

import argparse
import ctypes
import hashlib
import json
import os
import subprocess
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[3] / "build"


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    result.add_argument("--tune", type=lambda text: Path(text).absolute(), default=BUILD / "tune")
    return result


def run(*command: object, **variables: object) -> str:
    """A command's output, with more in its environment. Its messages are shown only if it fails."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, env=environment)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(done.args)} failed:\n{done.stderr}")
    return done.stdout


def run_json(*command: object, **variables: object) -> Any:
    return json.loads(run(*command, "--json", **variables))


def build(text: str, *flags: object) -> ctypes.CDLL:
    """Loads C source as a shared library, which is kept in build/bench for the next run."""
    name = hashlib.sha256(f"{flags}{text}".encode()).hexdigest()[:16]
    library = BUILD / "bench" / f"{name}.so"
    # Another benchmark may be building the same.
    source, partial = (library.with_suffix(f".{os.getpid()}.{end}") for end in ("c", "so"))
    if not library.exists():
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(text)
        run("cc", "-O2", "-shared", "-fPIC", source, *flags, "-lm", "-pthread", "-o", partial)
        partial.rename(library)
        source.rename(library.with_suffix(".c"))
    return ctypes.CDLL(str(library))
