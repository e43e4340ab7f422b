-- What the OpenCL templates have in common: a work-item multiplies a few rows by a few tokens, and
-- `lanes_per_row` of them share out the blocks of those rows.
local formats = require("files").load("qgemv/shared/formats.lua")
local util = require "util"

local lanes = {}

---The same for every variant, so that one handle can use the best for decoding and for prompts.
lanes.PANEL_ROWS = 8

---@param values Values
---@return string name
---@return Values
function lanes.layout(values)
    return "device", { format = values.format, panel_rows = lanes.PANEL_ROWS }
end

---@param integer boolean whether activations become planes of int8
---@return Template
function lanes.template(integer)
    return {
        source = "opencl/launch.c.in",
        needs = integer and { "dot_i8" } or nil,
        arithmetic = integer and "int8" or nil,
        uses = { "shuffle", "prefetch" },
        specialise = integer and { "format", "act" } or { "format" },
        helpers = { formats = formats, integer = integer, in_warps = false,
            panel_rows = lanes.PANEL_ROWS },
        params = function(setting)
            local is_arm = util.find(setting.device.features, "cl_arm_scheduling_controls")
            return {
                block_size = { 16, 32, 64, 128, 256, 512 },
                lanes_per_row = { 1, 2, 4, 8, 16, 32 },
                tile_rows = { 1, 2, 4 },
                tile_batch = { 1, 2, 4, 8 },
                unroll = { 1, 2, 4 },
                local_memory = { 0, 1 },
                fused = integer and setting.isa.capabilities.shuffle and { 0, 1 } or { 0 },
                -- MiB of weights that start on their way while the activations are rounded.
                prefetch = integer and setting.isa.capabilities.prefetch and { 0, 4, 8, 16 }
                    or { 0 },
                registers = is_arm and { 0, 32, 64 } or { 0 },
            }
        end,
        constraints = {
            "block_size <= device.max_group",
            "lanes_per_row * panel_rows <= block_size",
            "tile_batch < 2 * shape.batch",
            "tile_rows * tile_batch * unroll <= (device.shared_memory and 8 or 32)",
            -- Every work-group of a fused kernel rounds all the activations that it needs.
            "fused == 0 or prefetch == 0 and local_memory == 1 and block_size >= 64 and "
                .. "tile_batch == 1 and lanes_per_row * formats.get(shape.format).values <= 4096",
            "fused == 0 or device.local_memory >= 32768",
            -- Lanes add up their sums through local memory, or else within a sub-group.
            "local_memory == 0 or lanes_per_row > 1",
            "4 * local_memory * block_size * tile_rows * tile_batch <= device.local_memory // 2",
            "local_memory == 1 or lanes_per_row == 1 or isa.capabilities.shuffle and "
                .. "lanes_per_row * panel_rows <= isa.subgroup.size and "
                .. "block_size >= isa.subgroup.size",
        },
        default = function(setting)
            local shape, many = setting.shape, setting.shape.batch > 2
            if setting.device.shared_memory then
                return { block_size = 64, lanes_per_row = 1, tile_rows = 1,
                    tile_batch = many and 4 or 1, unroll = 1, local_memory = 0 }
            end
            local wide = not many and formats.get(shape.format).values == 32
            return { block_size = wide and 512 or 256, lanes_per_row = wide and 32 or 8,
                local_memory = 1, fused = many and 0 or 1, prefetch = many and 8 or 0,
                tile_rows = shape.rows * shape.batch > 4096 and 2 or 1,
                tile_batch = many and 4 or 1, unroll = 2 }
        end,
        starts = {
            { tile_rows = 4, unroll = 1 },
            { block_size = 256, lanes_per_row = 16, tile_rows = 4 },
            { block_size = 256, fused = 0, prefetch = 8 },
            { block_size = 256, fused = 0, prefetch = 8, tile_rows = 4, unroll = 1 },
            { block_size = 64, lanes_per_row = 2, local_memory = 0 },
        },
        layout = lanes.layout,
    }
end

return lanes
