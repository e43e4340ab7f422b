-- What the templates written from groups.c.in have in common.
local util = require "util"

local groups = {}

---@param screen "tile"|"mma"|false the kernel that finds bounds from int8
---@param own Template its parameters, constraints and defaults beyond the shared ones
---@return Template
function groups.template(screen, own)
    return util.merge(own, {
        source = "opencl/groups.c.in",
        specialise = { "metric" },
        arithmetic = screen and "int8" or nil,
        traffic = screen and 0.25 or nil,
        helpers = { screen = screen },
        params = util.merge({
            group_rows = { 1, 2, 4, 8, 16, 32 },
            select_size = { 32, 64, 128, 256, 512, 1024 },
            local_memory = { 0, 1 },
            chunk_size = { 65536, 262144, 2097152 },
        }, own.params --[[@as table]]),
        constraints = {
            "block_size <= device.max_group and select_size <= device.max_group",
            "lanes_per_query <= block_size",
            "local_memory == 0 or device.local_memory >= 25000",
            -- A tile much wider than the batch does little but multiply padding.
            "block_size // lanes_per_query * tile_queries <= math.max(4 * shape.queries, "
                .. (screen == "mma" and 16 or 1) .. ")",
        },
        default = function(setting)
            local device = setting.device
            return util.merge({
                group_rows = setting.shape.k > 128 and 2 or 8,
                select_size = device.shared_memory and 64 or 512,
                local_memory = device.shared_memory and 0 or 1,
                chunk_size = device.shared_memory and 262144 or 2097152,
            }, util.resolve(own.default, setting))
        end,
        layout = function()
            return "blocks", { block_rows = 8, screened = screen and true }
        end,
    })
end

---A tile that the device's registers hold and the batch fills.
---@param setting Setting
---@return Values
function groups.default_tile(setting)
    local queries, small = setting.shape.queries, setting.device.shared_memory
    local block_size = small and 64 or 32
    local lanes = queries <= 16 and block_size or (small or queries < 128) and 8 or 2
    return { block_size = block_size, lanes_per_query = lanes,
        tile_queries = math.min(queries, small and 2 or 8), tile_rows = 8, unroll = 1 }
end

return groups
