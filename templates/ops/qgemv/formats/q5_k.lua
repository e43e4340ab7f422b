-- As q4_k, with the fifth bits of the codes before their nibbles.
local q4_k = require("files").load("qgemv/formats/q4_k.lua")

---@type FormatFile
return {
    values = 256,
    bytes = 176,
    scale = q4_k.scale,
    minimum = q4_k.minimum,
    code = {
        { bits = 4, byte = "48 + g / 2 * 32 + i", shift = "g % 2 * 4" },
        { bits = 1, byte = "16 + i", shift = "g" },
    },
}
