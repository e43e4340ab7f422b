-- What the templates written from groups.c.in have in common.
local scheduling = require("files").load("scheduling.lua")
local storage = require("files").load("knn/storage.lua")
local util = require "util"

local groups = {}

-- From this many dimensions on, scoring the rows that pass a screen takes most of the time.
local LONG = 384

---@param screen "tile"|"mma"|false the kernel that finds bounds from int8
---@param own Template its parameters, constraints and defaults beyond the shared ones
---@return Template
function groups.template(screen, own)
    local params = util.merge({
        -- 0 chooses for each call.
        group_rows = { 0, 1, 2, 4, 8, 16, 32 },
        select_size = { 32, 64, 128, 256, 512 },
        local_memory = { 0, 1 },
        chunk_size = { 65536, 262144, 2097152, 4194304 },
        planes = screen and { 1, 2 } or nil,
        spread = screen and { 0, 1 } or nil,
    }, own.params --[[@as table]])
    local fixed = screen == "mma" and { tile_rows = 8 } or not screen and { planes = 1, spread = 0 }
    local code_run = screen == "mma" and 64 or screen and 16 or 0
    return util.merge(own, {
        serves = { "storage", "filtered" },
        uses = { "device_fence" },
        source = "opencl/groups.c.in",
        specialise = { "metric" },
        arithmetic = screen and "int8" or nil,
        traffic = screen and storage.screened_share or nil,
        helpers = util.merge({ screen = screen, scheduling = scheduling, code_run = code_run },
            fixed or {}),
        params = function(setting)
            return scheduling.params(setting.device, params)
        end,
        constraints = {
            "block_size <= device.max_group and select_size <= device.max_group",
            "lanes_per_query <= block_size",
            "local_memory == 0 or device.local_memory >= 32768",
            -- A tile much wider than the batch does little but multiply padding.
            "block_size // lanes_per_query * tile_queries <= math.max(4 * shape.queries, "
                .. (screen == "mma" and 16 or 1) .. ")",
            table.unpack(own.constraints or {}),
        },
        default = function(setting)
            local shape, small = setting.shape, setting.device.shared_memory
            local long = screen and shape.dim >= LONG
            return util.merge({
                group_rows = 0,
                select_size = small and 64 or shape.queries > 128 and 256 or 512,
                local_memory = small and 0 or 1,
                chunk_size = small and 262144 or 4194304,
                planes = long and shape.queries == 1 and 2 or 1,
                spread = (long or screen and not small) and 1 or 0,
            }, util.resolve(own.default, setting))
        end,
        layout = function(values)
            return "blocks",
                { block_rows = 8, code_run = code_run, whole_rows = values.spread == 1 }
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
