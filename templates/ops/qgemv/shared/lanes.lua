-- What the OpenCL templates have in common: a work-item multiplies a few rows by a few tokens, and
-- `lanes_per_row` of them share out the blocks of those rows.
local formats = require("files").load("qgemv/shared/formats.lua")
local scheduling = require("files").load("scheduling.lua")

local lanes = {}

---The same for every variant, so that one handle can use the best for decoding and for prompts.
lanes.PANEL_ROWS = 8

---@param values Values
---@return string name
---@return Values
function lanes.layout(values)
    return "device", { format = values.format, panel_rows = lanes.PANEL_ROWS }
end

---How a group of rounded tokens lies: `codes` and `size` count 16-byte loads, and each seat has
---`facts` words.
---@param format Format
---@param seats integer planes of tokens
---@return {codes: integer, facts: integer, size: integer}
local function token_record(format, seats)
    local facts = (format.has_minimum or format.code.zero > 0) and 2 * format.runs or 1
    return { codes = 2 * seats, facts = facts, size = 2 * seats + (seats * facts + 3) // 4 }
end

---For a GPU that shares the host's memory, such as a Mali. These tiles are the largest that fit its
---64 registers, where a K format's scales, a table of levels or float weights take the room of
---a second row.
---@param shape Values
---@param integer boolean
---@return Values
local function shared_memory_default(shape, integer)
    if shape.batch <= 2 then
        -- With few rows, one work-item for each would leave most of the GPU idle.
        local is_short = shape.rows < 4096
        return { block_size = 64, block_batch = 1, lanes_per_row = is_short and 4 or 1,
            local_memory = is_short and 1 or 0, tile_rows = 1, tile_batch = 1, unroll = 1 }
    end
    local format = formats.get(shape.format --[[@as string]])
    local is_heavy = format.groups > 1 or format.code.levels ~= nil or not integer
    local is_plain = integer and shape.act == "q8"
    return { block_size = 128, block_batch = 4, lanes_per_row = 1, local_memory = 0, unroll = 1,
        tile_rows = is_heavy and 1 or 2, tile_batch = is_heavy and is_plain and 8 or 4 }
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
        helpers = { formats = formats, integer = integer, in_warps = false, scheduling = scheduling,
            panel_rows = lanes.PANEL_ROWS, token_record = token_record },
        params = function(setting)
            return scheduling.params(setting.device, {
                block_size = { 16, 32, 64, 128, 256, 512 },
                -- Tiles of tokens in a work-group, which read the same weights at the same time.
                block_batch = setting.device.shared_memory and { 1, 2, 4, 8 } or { 1 },
                lanes_per_row = { 1, 2, 4, 8, 16, 32 },
                tile_rows = { 1, 2, 4 },
                tile_batch = { 1, 2, 4, 8 },
                unroll = { 1, 2, 4 },
                local_memory = { 0, 1 },
                fused = integer and setting.isa.capabilities.shuffle and { 0, 1 } or { 0 },
                -- MiB of weights that start on their way while the activations are rounded.
                prefetch = integer and setting.isa.capabilities.prefetch and { 0, 4, 8, 16 }
                    or { 0 },
            })
        end,
        constraints = {
            "block_size <= device.max_group",
            "lanes_per_row * panel_rows * block_batch <= block_size",
            "block_batch == 1 or lanes_per_row == 1",
            "tile_batch * block_batch < 2 * shape.batch",
            "tile_rows * tile_batch * unroll <= 32",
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
            local shape = setting.shape
            if setting.device.shared_memory then
                return shared_memory_default(shape, integer)
            end
            local is_short = formats.get(shape.format).values == 32
            local many = shape.batch > (is_short and 2 or 4)
            local wide = is_short and not many
            return { block_size = wide and 512 or 256, lanes_per_row = wide and 32 or 8,
                local_memory = 1, fused = many and 0 or 1, prefetch = many and 8 or 0,
                tile_rows = shape.rows * shape.batch > 4096 and 2 or 1,
                tile_batch = many and 4 or 1, unroll = 2 }
        end,
        starts = function(setting)
            return setting.device.shared_memory and {} or {
                { tile_rows = 4, unroll = 1 },
                { block_size = 256, lanes_per_row = 16, tile_rows = 4 },
                { block_size = 256, fused = 0, prefetch = 8 },
                { block_size = 256, fused = 0, prefetch = 8, tile_rows = 4, unroll = 1 },
                { block_size = 64, lanes_per_row = 2, local_memory = 0 },
            }
        end,
        layout = lanes.layout,
    }
end

return lanes
