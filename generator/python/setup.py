"""Builds the extension. $CC and $CFLAGS apply, and $TUNED_PARTS says how many compilers run."""

import os
import shlex
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCES = Path("src")
KERNELS = SOURCES / "core.c"
MOST_PARTS = 16


def count_parts() -> int:
    asked = os.environ.get("TUNED_PARTS")
    if not asked:
        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        return min(len(usable) if usable else os.cpu_count() or 1, MOST_PARTS)
    if not asked.isdecimal() or not 1 <= int(asked) <= 99:
        raise SystemExit(f"error: TUNED_PARTS must be from 1 to 99, not {asked}")
    return int(asked)


def compile_kernels(folder: Path) -> list[str]:
    """Uses the flags that the kernels were timed with, in place of Python's own."""
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")
    flags = ["-O2", *shlex.split(os.environ.get("CFLAGS", "")), "-std=c11", "-fno-fast-math"]
    flags += ["-fPIC", "-fvisibility=hidden", "-pthread"]
    parts = count_parts()
    folder.mkdir(parents=True, exist_ok=True)

    def compile_part(part: int) -> str:
        output = str(folder / f"part{part}.o")
        which = [f"-DTUNED_PARTS={parts}", f"-DTUNED_PART={part}"]
        command = [*compiler, *flags, *which, "-c", str(KERNELS), "-o", output]
        try:
            subprocess.run(command, check=True)
        except FileNotFoundError:
            raise SystemExit(f"error: no {compiler[0]}; install gcc or clang, or set CC") from None
        except subprocess.CalledProcessError:
            raise SystemExit(f"error: this failed: {shlex.join(command)}") from None
        return output

    with ThreadPoolExecutor(parts) as pool:
        return list(pool.map(compile_part, range(parts)))


class BuildBinding(build_ext):
    def build_extension(self, extension: Extension) -> None:
        extension.define_macros = [("PACKAGE", f'"{self.package}"')]
        extension.extra_objects = compile_kernels(Path(self.build_temp))
        super().build_extension(extension)


binding = Extension(
    "_binding",
    sources=sorted(str(file) for file in SOURCES.glob("*.c") if file != KERNELS),
    libraries=["m", "dl"],
    extra_compile_args=["-fvisibility=hidden", "-fno-fast-math", "-g0"],
    extra_link_args=["-pthread", "-fno-fast-math"],
)
setup(ext_modules=[binding], cmdclass={"build_ext": BuildBinding})
