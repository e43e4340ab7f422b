-- The low nibbles of the codes, their high pairs of bits, a signed scale for each 16 weights, and
-- last the fp16 scale.
---@type FormatFile
return {
    values = 256,
    bytes = 210,
    scale = { half = 208, every = 16, signed = true, { bits = 8, byte = "192 + i" } },
    code = {
        zero = 32,
        { bits = 4, byte = "g / 4 * 64 + g % 2 * 32 + i", shift = "g / 2 % 2 * 4" },
        { bits = 2, byte = "128 + g / 4 * 32 + i", shift = "g % 4 * 2" },
    },
}
