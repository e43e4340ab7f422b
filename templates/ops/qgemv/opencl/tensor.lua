-- For prompts: int8 tensor cores. A warp multiplies tile_rows by tile_batch. A work-group has
-- block_rows by block_batch such tiles, and `lanes_per_row` warps share out the columns of each.
local formats = require("files").load("qgemv/shared/formats.lua")
local lanes = require("files").load("qgemv/shared/lanes.lua")
local scheduling = require("files").load("scheduling.lua")

---@type Template
return {
    source = "opencl/launch.c.in",
    needs = { "mma_i8", "shuffle", "prefetch" },
    arithmetic = "int8",
    specialise = { "format", "act" },
    suits = function(setting)
        -- The record of a row's group has room for two factors.
        local form = formats.get(setting.shape.format)
        return setting.shape.batch >= 8 and form.runs * form.run_factors <= 2
    end,
    helpers = { formats = formats, integer = true, in_warps = true, fused = 0, registers = 0,
        group_batch = 0, scheduling = scheduling, panel_rows = lanes.PANEL_ROWS },
    params = {
        tile_rows = { 16, 32, 64 },
        tile_batch = { 16, 32, 64 },
        block_rows = { 1, 2, 4, 8 },
        block_batch = { 1, 2, 4 },
        lanes_per_row = { 1, 2, 4, 8 },
        unroll = { 1, 2, 4 },
        prefetch = { 0, 16 },
    },
    constraints = {
        "block_rows * block_batch * lanes_per_row >= 4",
        "lanes_per_row * unroll >= 2",
        "tile_batch * block_batch < 2 * math.max(shape.batch, 16)",
        -- Sums and a margin, against the registers of a multiprocessor.
        "tile_rows * tile_batch / 32 + 64 <= 2048 / (block_rows * block_batch * lanes_per_row)",
        -- A group of a row, or of a token's plane, takes 40 bytes, which pass through registers.
        "lanes_per_row * unroll * (tile_rows * block_rows + tile_batch * block_batch"
            .. " * (shape.act == 'q8' and 1 or 3)) <= math.min(device.local_memory // 41,"
            .. " 192 * block_rows * block_batch * lanes_per_row)",
        "64 * tile_rows * block_rows * block_batch * lanes_per_row <= device.local_memory",
    },
    default = function(setting)
        local shape = setting.shape
        local few = { tile_rows = 16, tile_batch = shape.batch > 16 and 32 or 16, block_rows = 2,
            block_batch = 1, lanes_per_row = 4, unroll = shape.act == "q8" and 4 or 2,
            prefetch = 0 }
        return shape.batch <= 64 and few or { tile_rows = 32, tile_batch = 64, block_rows = 4,
            block_batch = 1, lanes_per_row = 1, unroll = shape.act == "q8" and 4 or 2,
            prefetch = 0 }
    end,
    starts = {
        { tile_rows = 32, tile_batch = 32, block_rows = 2, block_batch = 2, unroll = 4 },
        { tile_rows = 32, unroll = 2 },
        { prefetch = 16 },
    },
    layout = lanes.layout,
}
