-- Turns tiles through local memory, so that reads and writes both run along rows.
local real = require("files").load("linalg/real.lua")

return real.template({
    suits = function(setting)
        return setting.device.type ~= "gpu" or real.is_discrete(setting.device)
    end,
    params = {
        tile_rows = { 32, 64 },
        tile_cols = { 32, 64, 128 },
        block_size = { 128, 256, 512 },
        -- Writes start at multiples of this many bytes, so that no two tiles share a sector.
        alignment = { 0, 32, 64 },
    },
    constraints = {
        "block_size <= device.max_group",
        "tile_rows * tile_cols <= 32 * block_size",
        "(tile_rows + 1) * (tile_cols + 16) * bytes_of[shape.type] < device.local_memory",
    },
    default = function(setting)
        if setting.shape.n <= 64 then
            return { tile_rows = 64, tile_cols = 32, block_size = 256, alignment = 0 }
        end
        return { tile_rows = 32, tile_cols = 128, block_size = 256, alignment = 32 }
    end,
    starts = { { tile_rows = 64, tile_cols = 64, alignment = 0 } },
})
