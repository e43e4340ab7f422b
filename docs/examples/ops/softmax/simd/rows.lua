---@type Template
return {
    params = { unroll = { 1, 2, 4, 8 }, chunk_size = { 4096, 16384, 65536 } },
    default = { unroll = 2, chunk_size = 16384 },
}
