#!/usr/bin/env python3
"""Variants tuned each second through an sshd on loopback, beside the same runs without ssh.

Each figure is a whole `tune` process, so the remote one includes logging in.
"""

import os
import socket
import statistics
import subprocess
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from common.commands import parser, run

HERE = Path(__file__).resolve().parent

OP = ["matvec", "--templates", HERE / "ops", "--shape", "rows=512,cols=512"]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def rate(tune: Path, evaluations: int, seed: int, *where: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--evals", evaluations, "--seed", seed, "--db", Path(folder, "rate.db")]
        start = time.perf_counter()
        run(tune, "--target", "cpu", *OP, *options, *where)
        return evaluations / (time.perf_counter() - start)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--evals", type=int, default=200)
    options.add_argument("--rounds", type=int, default=3)
    args = options.parse_args()
    tune = args.tune.resolve()

    local, remote = [], []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        run(HERE.parent / "support/loopback-board", free_port(), tune.parent)
        os.environ["TUNE_SSH"] = "ssh -F ssh_config"
        command = ["/usr/sbin/sshd", "-D", "-e", "-f", Path("sshd_config").resolve()]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
            try:
                assert server.stderr and b"listening" in server.stderr.readline()
                for seed in range(args.rounds):
                    local.append(rate(tune, args.evals, seed))
                    remote.append(rate(tune, args.evals, seed, "--host", "board"))
            finally:
                server.terminate()
    here, there = statistics.median(local), statistics.median(remote)
    print(f"local   {here:6.1f} a second")
    print(f"by ssh  {there:6.1f} a second, {there / here:.0%} of local")


if __name__ == "__main__":
    main()
