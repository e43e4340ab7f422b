-- For prompts: int8 tensor cores. A warp multiplies tile_rows by tile_batch, and `lanes_per_row`
-- warps share out the columns.
local formats = require("files").load("qgemv/shared/formats.lua")
local lanes = require("files").load("qgemv/shared/lanes.lua")

---@type Template
return {
    source = "opencl/launch.c.in",
    needs = { "mma_i8", "shuffle", "prefetch" },
    arithmetic = "int8",
    specialise = { "format", "act" },
    suits = function(setting)
        return setting.shape.batch >= 8
    end,
    helpers = { formats = formats, integer = true, in_octets = true, fused = 0, prefetch = 0,
        registers = 0, panel_rows = lanes.PANEL_ROWS },
    params = {
        block_size = { 128, 256, 512 },
        lanes_per_row = { 1, 2, 4, 8 },
        tile_rows = { 16, 32, 64 },
        tile_batch = { 8, 16, 32, 64 },
        unroll = { 2, 4 },
    },
    constraints = {
        "32 * lanes_per_row <= block_size",
        "tile_rows * tile_batch <= 2048",
        "tile_batch < 2 * shape.batch",
        -- The staged activations, at 40 bytes each, pass through registers into local memory.
        "lanes_per_row * unroll * tile_batch * (shape.act == 'q8' and 1 or 3) <= "
            .. "math.min(1024, 3 * block_size)",
    },
    default = { block_size = 256, lanes_per_row = 2, tile_rows = 16, tile_batch = 64, unroll = 2 },
    starts = {
        { block_size = 512, lanes_per_row = 4, tile_rows = 32 },
        { block_size = 512, unroll = 4 },
        { tile_rows = 32, tile_batch = 32 },
        { lanes_per_row = 4, tile_rows = 32 },
    },
    layout = lanes.layout,
}
