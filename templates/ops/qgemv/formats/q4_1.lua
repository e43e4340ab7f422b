-- As q4_0, but the codes count up from an fp16 minimum.
---@type FormatFile
return {
    values = 32,
    bytes = 20,
    scale = { half = 0 },
    minimum = { half = 2, added = true },
    code = { { bits = 4, byte = "4 + i % 16", shift = "i / 16 * 4" } },
}
