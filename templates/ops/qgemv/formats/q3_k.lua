-- The third bits of the codes, their low pairs of bits, a 6-bit scale for each 16 weights, and last
-- the fp16 scale.
---@type FormatFile
return {
    values = 256,
    bytes = 110,
    scale = {
        half = 108,
        every = 16,
        zero = 32,
        { bits = 4, byte = "96 + i % 8", shift = "i / 8 * 4" },
        { bits = 2, byte = "104 + i % 4", shift = "i / 4 * 2" },
    },
    code = {
        zero = 4,
        { bits = 2, byte = "32 + g / 4 * 32 + i", shift = "g % 4 * 2" },
        { bits = 1, byte = "i", shift = "g" },
    },
}
