-- As q5_0, but the codes count up from an fp16 minimum.
---@type FormatFile
return {
    values = 32,
    bytes = 24,
    scale = { half = 0 },
    minimum = { half = 2, added = true },
    code = {
        { bits = 4, byte = "8 + i % 16", shift = "i / 16 * 4" },
        { bits = 1, byte = "4 + i / 8", shift = "i % 8" },
    },
}
