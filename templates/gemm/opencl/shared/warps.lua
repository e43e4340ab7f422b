-- What the templates for tensor cores have in common.
local real = require("files").load("linalg/real.lua")
local util = require "util"

---@param type "f32"|"f64" the only one that it suits
---@param piece_words integer the registers that a step of 16 rows or columns takes
---@param own Template
---@return Template
local function template(type, piece_words, own)
    return real.template(util.merge(own, {
        source = "../gemm/opencl/tensor.c.in",
        suits = function(setting)
            return setting.shape.type == type
        end,
        helpers = { piece_words = piece_words },
        params = {
            -- What one warp computes, and the warps of a work-group along each axis.
            tile_rows = { 32, 48, 64 },
            tile_cols = { 16, 32, 48, 64 },
            block_rows = { 1, 2, 4 },
            block_cols = { 1, 2, 4 },
            -- Whether a launch for each operand packs it first, or work-groups stage what they need.
            packed = { 0, 1 },
            -- Which packed operands are loaded a step ahead.
            prefetch = { "none", "b", "both" },
            unroll = { 1, 2 },
            -- A small c is cut along k until a compute unit has `occupancy` work-items.
            occupancy = { 256, 512 },
            slice_depth = { 64, 128, 256 },
            registers = { 0, 128, 168 },
        },
        constraints = {
            "block_rows * block_cols >= 2",
            "packed == 0 or unroll == 1 and occupancy == 512 and slice_depth == 256",
            "packed == 1 or prefetch == 'none' and 16 * piece_words * unroll"
                .. " * (tile_rows * block_rows + tile_cols * block_cols) <= device.local_memory",
            -- Sums, pieces and a margin, against the registers of a thread and of a multiprocessor.
            "tile_rows * tile_cols * bytes_of[shape.type] / 128"
                .. " + (tile_rows * (prefetch == 'both' and 2 or 1)"
                .. " + tile_cols * (prefetch == 'none' and 1 or 2)) * piece_words / 16 + 30"
                .. " + (1 - packed) * unroll * (tile_rows / block_cols + tile_cols / block_rows) / 2"
                .. " <= math.min(255, 2048 / (block_rows * block_cols))",
        },
        default = { tile_rows = 64, tile_cols = 32, block_rows = 2, block_cols = 2, packed = 0,
            prefetch = "none", unroll = 1, occupancy = 256, slice_depth = 128, registers = 0 },
    }))
end

return { template = template }
