-- As q4_0, but a code picks one of 16 levels, which lie closer together near zero.
---@type FormatFile
return {
    values = 32,
    bytes = 18,
    scale = { half = 0 },
    code = {
        levels = { -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113 },
        { bits = 4, byte = "2 + i % 16", shift = "i / 16 * 4" },
    },
}
