-- Transposes a tile at a time into a buffer in cache, and writes its rows as whole lines.
local real = require("files").load("linalg/real.lua")

return real.template({
    params = {
        tile_rows = { 16, 32, 64, 128, 256, 512, 1024 },
        tile_cols = { 32, 64, 128, 256, 512 },
        task_rows = { 1024, 4096 },
        -- How many tiles ahead to ask for what is transposed.
        prefetch = { 0, 1, 2 },
        -- Outputs of this many KiB and more bypass the cache.
        stream_from = { 1024, 8192, 1 << 30 },
    },
    constraints = { "tile_rows * tile_cols * bytes_of[shape.type] <= 512 * 1024" },
    default = { tile_rows = 256, tile_cols = 128, task_rows = 4096, prefetch = 1,
        stream_from = 8192 },
})
