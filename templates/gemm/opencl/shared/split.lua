-- Float32 on tensor cores. Each element is the exact sum of three bfloat16 pieces, and the six of
-- the nine products of pieces that reach float32's last bit are added up.
local real = require("files").load("linalg/real.lua")

return real.template({
    source = "../gemm/opencl/split.c.in",
    needs = { "mma_bf16" },
    suits = function(setting)
        return setting.shape.type == "f32"
    end,
    params = {
        -- What one warp computes, and the warps of a work-group along each axis.
        tile_rows = { 32, 48, 64 },
        tile_cols = { 16, 32, 48, 64 },
        block_rows = { 1, 2, 4 },
        block_cols = { 1, 2, 4 },
        -- Which operands are loaded a step ahead.
        prefetch = { "none", "b", "both" },
    },
    constraints = {
        "block_rows * block_cols >= 2",
        -- Sums, pieces and a margin, against the registers of a thread and of a multiprocessor.
        "tile_rows * tile_cols / 32 + (tile_rows * (prefetch == 'both' and 2 or 1)"
            .. " + tile_cols * (prefetch == 'none' and 1 or 2)) * 3 / 4 + 30"
            .. " <= math.min(255, 2048 / (block_rows * block_cols))",
    },
    default = { tile_rows = 64, tile_cols = 32, block_rows = 1, block_cols = 4, prefetch = "b" },
    starts = {
        { block_rows = 2, prefetch = "both" },
        { tile_rows = 32, tile_cols = 32, block_rows = 2, block_cols = 2, prefetch = "none" },
    },
})
