-- An fp16 scale, then a signed byte for each weight.
---@type FormatFile
return {
    values = 32,
    bytes = 34,
    scale = { half = 0 },
    code = { signed = true, { bits = 8, byte = "2 + i" } },
}
