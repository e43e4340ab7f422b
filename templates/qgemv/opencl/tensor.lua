-- For prompts: int8 tensor cores. A warp multiplies tile_rows by tile_batch, and `lanes_per_row`
-- warps share out the columns.
local formats = require("files").load("qgemv/shared/formats.lua")

---@type Template
return {
    source = "opencl/launch.c.in",
    needs = { "mma_i8", "shuffle" },
    arithmetic = "int8",
    specialise = { "format", "act" },
    suits = function(setting)
        return setting.shape.batch >= 8
    end,
    helpers = { formats = formats, integer = true, in_octets = true, fused = 0, prefetch = 0,
        registers = 0 },
    params = {
        block_size = { 64, 128, 256, 512 },
        lanes_per_row = { 1, 2, 4, 8, 16 },
        panel_rows = { 8, 16, 32 },
        tile_rows = { 16, 32, 64 },
        tile_batch = { 8, 16, 32, 64 },
        unroll = { 1, 2 },
    },
    constraints = {
        "32 * lanes_per_row <= block_size",
        "tile_rows * tile_batch <= 2048",
        "tile_batch < 2 * shape.batch",
    },
    default = { block_size = 256, lanes_per_row = 4, panel_rows = 8, tile_rows = 32,
        tile_batch = 32, unroll = 1 },
    starts = { { tile_batch = 64 }, { tile_batch = 64, block_size = 128 }, { lanes_per_row = 8 },
        { lanes_per_row = 2, tile_rows = 16, tile_batch = 64 } },
    layout = function(values)
        return "device", { format = values.format, panel_rows = values.panel_rows }
    end,
}
