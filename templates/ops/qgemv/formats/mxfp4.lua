-- A power of two, and then floats of four bits. The levels are twice those, to be whole numbers, so
-- the bias is one more than a float32's.
---@type FormatFile
return {
    values = 32,
    bytes = 17,
    scale = { exponent = 0, bias = 128 },
    code = {
        levels = { 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12 },
        { bits = 4, byte = "1 + i % 16", shift = "i / 16 * 4" },
    },
}
