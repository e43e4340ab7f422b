-- A byte has the scale and the minimum of 16 weights. Four groups share 32 bytes of codes, and the
-- fp16 values come last.
---@type FormatFile
return {
    values = 256,
    bytes = 84,
    scale = { half = 80, every = 16, { bits = 4, byte = "i" } },
    minimum = { half = 82, every = 16, { bits = 4, byte = "i", shift = "4" } },
    code = { { bits = 2, byte = "16 + g / 4 * 32 + i", shift = "g % 4 * 2" } },
}
