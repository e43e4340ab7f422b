-- An fp16 scale, then 16 bytes. Byte j has weight j in its low nibble and j + 16 in its high one.
---@type FormatFile
return {
    values = 32,
    bytes = 18,
    scale = { half = 0 },
    code = { zero = 8, { bits = 4, byte = "2 + i % 16", shift = "i / 16 * 4" } },
}
