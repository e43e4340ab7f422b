-- The space of chunks.c.in. Each combination that meets the constraints is a variant.

---@type Template
return {
    params = { unroll = { 1, 2, 4, 8 }, chunk_size = { 4096, 32768, 262144 } },
    constraints = { "2 * unroll < isa.registers" },
    default = { unroll = 2, chunk_size = 32768 },
}
