-- An fp16 scale, the fifth bit of each code, and then the low nibbles.
---@type FormatFile
return {
    values = 32,
    bytes = 22,
    scale = { half = 0 },
    code = {
        zero = 16,
        { bits = 4, byte = "6 + i % 16", shift = "i / 16 * 4" },
        { bits = 1, byte = "2 + i / 8", shift = "i % 8" },
    },
}
