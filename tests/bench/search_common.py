"""What the search's benchmarks share."""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    result.add_argument("--tune", type=Path, default=HERE.parents[1] / "build/tune")
    return result


def run(*command: object) -> str:
    """A command's output. Its messages are shown only if it fails."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(done.args)} failed:\n{done.stderr}")
    return done.stdout


def run_json(*command: object) -> Any:
    return json.loads(run(*command, "--json"))
