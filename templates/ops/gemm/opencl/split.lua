-- Float32 on tensor cores. Each element is the exact sum of three bfloat16 pieces, and the six of
-- the nine products of pieces that reach float32's last bit are added up.
local warps = require("files").load("gemm/opencl/shared/warps.lua")

return warps.template("f32", { needs = { "mma_bf16", "async_copy", "shuffle" } })
