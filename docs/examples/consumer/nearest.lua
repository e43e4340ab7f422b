-- Calls the SHARED library through LuaJIT's FFI, with the header itself as the declarations:
--
--   sed '/^#include/d' build/shared_kernels_baked/tuned.h | cc -E -P - > tuned.i
--   luajit nearest.lua build/libshared_kernels.so < tuned.i
local ffi = require "ffi" --[[@as any]]

ffi.cdef(io.read("*a"))
local tuned = ffi.load(arg[1])

local ctx, index = ffi.new("tuned_ctx *[1]"), ffi.new("tuned_knn *[1]")

---@param status integer
local function check(status)
    assert(status == tuned.TUNED_OK, ffi.string(tuned.tuned_reason(ctx[0])))
end

local corners = ffi.new("float[8]", { 0, 0, 0, 1, 1, 0, 1, 1 })
local point = ffi.new("float[2]", { 0.75, 0.25 })
local distances, ids = ffi.new("float[1]"), ffi.new("int64_t[1]")

check(tuned.tuned_open(ctx, nil))
check(tuned.tuned_knn_prepare(ctx[0], index, tuned.tuned_matrix(corners, "TUNED_F32", 4, 2),
    "TUNED_METRIC_L2", nil))
check(tuned.tuned_knn_run(index[0], tuned.tuned_matrix(point, "TUNED_F32", 1, 2),
    tuned.tuned_matrix(distances, "TUNED_F32", 1, 1), tuned.tuned_matrix(ids, "TUNED_I64", 1, 1)))
print(("corner %d, at a squared distance of %g"):format(tonumber(ids[0]), distances[0]))
tuned.tuned_knn_free(index[0])
tuned.tuned_close(ctx[0])
