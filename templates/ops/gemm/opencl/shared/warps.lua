-- What the templates for tensor cores have in common.
local real = require("files").load("linalg/real.lua")
local util = require "util"

---@param type "f32"|"f64" the only one that it suits
---@param own Template
---@return Template
local function template(type, own)
    local splits = type == "f32"
    return real.template(util.merge(own, {
        source = "../gemm/opencl/tensor.c.in",
        suits = function(setting)
            return setting.shape.type == type
        end,
        -- The registers that a step of 16 rows or columns takes.
        helpers = { piece_words = splits and 12 or 8 },
        params = {
            -- What one warp computes, and the warps of a work-group along each axis.
            tile_rows = { 32, 48, 64 },
            tile_cols = { 16, 32, 48, 64 },
            block_rows = { 1, 2, 4 },
            block_cols = { 1, 2, 4 },
            -- Warps that take turns along k, which fill a device as slices do, but in one launch.
            warps_per_sum = splits and { 1, 2, 4 } or { 1 },
            -- Whether a first launch splits the operands, and which are then loaded a step ahead.
            packed = splits and { 0, 1 } or { 0 },
            prefetch = splits and { "none", "b", "both" } or { "none" },
            -- Otherwise local memory has `stages` trips of `unroll` steps.
            stages = { 2, 3, 4 },
            unroll = { 1, 2 },
            -- A small c is cut along k until a compute unit has `occupancy` work-items.
            occupancy = { 256, 512 },
            slice_depth = { 128, 256 },
        },
        constraints = {
            "block_rows * block_cols * warps_per_sum >= 2",
            -- They meet in the stages of a.
            "warps_per_sum == 1 or packed == 0 and unroll == 1"
                .. " and (1 - 1 / warps_per_sum) * tile_cols * block_cols <= 16 * stages",
            "packed == 0 or stages == 2 and unroll == 1 and slice_depth == 256",
            -- The driver keeps 16 bytes for itself.
            "packed == 1 or prefetch == 'none' and 64 * stages * unroll * warps_per_sum"
                .. " * (tile_rows * block_rows + tile_cols * block_cols) < device.local_memory",
            -- Sums, pieces and a margin, against the registers of a thread and of a multiprocessor.
            "tile_rows * tile_cols * bytes_of[shape.type] / 128"
                .. " + (tile_rows * (prefetch == 'both' and 2 or 1)"
                .. " + tile_cols * (prefetch == 'none' and 1 or 2)) * piece_words / 16 + 30"
                .. " <= math.min(255, 2048 / (block_rows * block_cols * warps_per_sum))",
        },
        default = function(setting)
            local m, n, k = setting.shape.m, setting.shape.n, setting.shape.k
            local point = { tile_rows = 32, tile_cols = 32, block_rows = 2, block_cols = 2,
                warps_per_sum = 1, packed = 0, prefetch = "none", stages = 3, unroll = 1,
                occupancy = splits and 512 or 256, slice_depth = 128 }
            local short, long = math.min(m, n), math.max(m, n)
            -- The warps of a work-group lie along the long side.
            if m <= (splits and 64 or 32) and n > 32 then
                return util.merge(point, { block_rows = 1, block_cols = 4 })
            elseif splits and n <= 16 and k > 1024 then
                return util.merge(point, { tile_cols = 16, block_rows = 1, block_cols = 1,
                    warps_per_sum = 4 })
            elseif n <= 32 and m > 32 then
                return util.merge(point, { block_rows = 4, block_cols = 1 })
            elseif not splits then
                return util.merge(point, { tile_rows = m * n > 1 << 21 and 64 or 32 })
            elseif long <= 256 or short <= 256 and k <= 1024 then
                return point
            end
            return util.merge(point, { tile_rows = 64, stages = 2, occupancy = 256 },
                short > 256 and { packed = 1, slice_depth = 256 } or {})
        end,
        starts = {
            { tile_rows = 64 },
            { tile_rows = 64, block_rows = 1, block_cols = 4 },
            { tile_rows = 32, stages = 2, unroll = 2 },
            { tile_rows = 64, block_rows = 1, block_cols = 2, warps_per_sum = 2, packed = 0,
                stages = 2 },
            { tile_rows = 32, packed = 1, stages = 2, occupancy = 512, slice_depth = 256 },
        },
    }))
end

return { template = template }
