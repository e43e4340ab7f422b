-- Turns strips through a buffer in the nearest cache, and writes their rows as whole lines.
local real = require("files").load("linalg/real.lua")

return real.template({
    params = {
        tile_cols = { 32, 48, 64, 96, 128, 192, 256, 512 },
        task_rows = { 512, 1024, 4096, 16384 },
        -- How many elements of each transposed row are asked for at a time.
        prefetch = { 0, 256, 512, 1024 },
        -- At 3, each square also comes on into the nearest cache before it is turned.
        prefetch_level = { 2, 3 },
        -- Outputs of this many KiB and more bypass the cache.
        stream_from = { 1024, 8192, 1 << 30 },
    },
    constraints = {
        "tile_cols % 32 == 0 or shape.type == 'f64'",
        "prefetch > 0 or prefetch_level == 2",
    },
    default = function(setting)
        return { tile_cols = setting.shape.type == "f32" and 128 or 96, task_rows = 4096,
            prefetch = 256, prefetch_level = 3, stream_from = 8192 }
    end,
})
