"""A baked Python package, built without pip or a network and kept for the next run."""

import configparser
import ctypes
import importlib.util
import sys
import sysconfig
from contextlib import chdir
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory
from typing import Any

from .commands import BUILD, run

FOLDER = BUILD / "bench" / "python"
EXPORTING = "'-DTUNED_API=__attribute__((visibility(\"default\")))'"


def bake(tune: Path, *choices: object) -> Path:
    FOLDER.mkdir(parents=True, exist_ok=True)
    run(tune, "bake", *choices, "--format", "python", "-o", FOLDER / "package")
    return FOLDER / "package"


def can_build() -> bool:
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    return has_headers and importlib.util.find_spec("setuptools") is not None


def install(package: Path) -> Any:
    """Imports the package. Its version holds a hash of its contents."""
    settings = configparser.ConfigParser()
    settings.read_string((package / "setup.cfg").read_text())
    site = FOLDER / f"{settings['metadata']['version']}-{sys.implementation.cache_tag}"
    if not site.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=FOLDER) as folder, chdir(copytree(package, f"{folder}/source")):
            run(sys.executable, "setup.py", "build", "--build-lib", "site", CFLAGS=EXPORTING)
            Path("site").rename(site)
    sys.path.insert(0, str(site))
    return importlib.import_module(settings["options"]["packages"])


def library(module: Any) -> ctypes.CDLL:
    """The header's own functions, in an installed package."""
    return ctypes.CDLL(importlib.import_module(module.__name__ + "._binding").__file__)
