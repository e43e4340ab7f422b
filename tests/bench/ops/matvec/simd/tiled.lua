---@type Template
return {
    params = {
        tile_rows = { 1, 2, 3, 4, 6 },
        unroll = { 1, 2, 3, 4 },
        chunk_size = { 96, 192, 384, 768 },
        prefetch = { 0, 64, 128, 256, 512 },
    },
    default = { tile_rows = 2, unroll = 2, chunk_size = 384, prefetch = 0 },
}
