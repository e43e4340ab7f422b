"""Calls the SHARED library through cffi, with the header itself as the declarations:

sed '/^#include/d' build/shared_kernels_baked/tuned.h | cc -E -P - > tuned.i
python3 nearest.py build/libshared_kernels.so < tuned.i
"""

import sys
from typing import Any

import cffi

ffi: Any = cffi.FFI()
ffi.cdef(sys.stdin.read())
tuned = ffi.dlopen(sys.argv[1])
ctx, index = ffi.new("tuned_ctx **"), ffi.new("tuned_knn **")


def check(status: int) -> None:
    if status != tuned.TUNED_OK:
        sys.exit(ffi.string(tuned.tuned_reason(ctx[0])).decode())


def matrix(data: Any, dtype: int, rows: int, cols: int) -> Any:
    return ffi.new("tuned_tensor *", tuned.tuned_matrix(data, dtype, rows, cols))


corners = ffi.new("float[]", [0, 0, 0, 1, 1, 0, 1, 1])
point = ffi.new("float[]", [0.75, 0.25])
distances, ids = ffi.new("float[1]"), ffi.new("int64_t[1]")

check(tuned.tuned_open(ctx, ffi.NULL))
db = matrix(corners, tuned.TUNED_F32, 4, 2)
check(tuned.tuned_knn_prepare(ctx[0], index, db, tuned.TUNED_METRIC_L2, ffi.NULL))
outputs = matrix(distances, tuned.TUNED_F32, 1, 1), matrix(ids, tuned.TUNED_I64, 1, 1)
check(tuned.tuned_knn_run(index[0], matrix(point, tuned.TUNED_F32, 1, 2), *outputs))
print(f"corner {ids[0]}, at a squared distance of {distances[0]:g}")
tuned.tuned_knn_free(index[0])
tuned.tuned_close(ctx[0])
