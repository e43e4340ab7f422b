-- Each group has a 6-bit scale and a 6-bit minimum, all in twelve bytes: those of the first four
-- groups lie whole, and the others fill the gaps. Two groups share 32 bytes of nibbles.
---@type FormatFile
return {
    values = 256,
    bytes = 144,
    scale = {
        half = 0,
        { bits = 4, byte = "4 + i / 4 * 8 + i % 4" },
        { bits = 2, byte = "4 + i % 4", shift = "4 + i / 4 * 2" },
    },
    minimum = {
        half = 2,
        { bits = 4, byte = "8 + i", shift = "i / 4 * 4" },
        { bits = 2, byte = "8 + i % 4", shift = "4 + i / 4 * 2" },
    },
    code = { { bits = 4, byte = "16 + g / 2 * 32 + i", shift = "g % 2 * 4" } },
}
