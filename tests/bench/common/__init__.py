"""What the benchmarks share. Import it before NumPy: the peers read these settings as they load."""

import os

CPUS = sorted(os.sched_getaffinity(0))
THREADS = len(CPUS)

# Each peer picks its own kernels, and its idle threads spin for about 2 ms.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)
os.environ.update(OPENBLAS_THREAD_TIMEOUT="22", KMP_BLOCKTIME="2", GOMP_SPINCOUNT="50000")
for library in ("OPENBLAS", "MKL", "OMP"):
    os.environ[f"{library}_NUM_THREADS"] = str(THREADS)
