-- Turns square tiles through local memory, so that reads and writes both run along rows.
local real = require("files").load("linalg/real.lua")

return real.template({
    suits = function(setting)
        return setting.device.type ~= "gpu" or real.is_discrete(setting.device)
    end,
    params = { tile_size = { 16, 32, 64 }, block_size = { 64, 128, 256, 512 } },
    constraints = {
        "block_size <= device.max_group",
        "tile_size * tile_size >= block_size and tile_size * tile_size <= 32 * block_size",
        "tile_size * (tile_size + 1) * bytes_of[shape.type] <= device.local_memory",
    },
    default = { tile_size = 64, block_size = 256 },
})
