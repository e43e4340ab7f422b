-- The space of items.c.in, which launches items.cl.in.

---@type Template
return {
    params = { block_size = { 32, 64, 128, 256 }, unroll = { 1, 2, 4 } },
    constraints = { "block_size <= device.max_group" },
    default = { block_size = 64, unroll = 1 },
}
