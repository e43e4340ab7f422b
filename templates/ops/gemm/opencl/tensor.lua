-- Float64 on tensor cores, which round as ordinary multiply-adds do.
local warps = require("files").load("gemm/opencl/shared/warps.lua")

return warps.template("f64", { needs = { "mma_f64", "async_copy" } })
