-- Eight groups as in iq4_nl, each with a 6-bit scale whose high bits come before the low ones.
local iq4_nl = require("files").load("qgemv/formats/iq4_nl.lua")

---@type FormatFile
return {
    values = 256,
    bytes = 136,
    scale = {
        half = 0,
        zero = 32,
        { bits = 4, byte = "4 + i / 2", shift = "i % 2 * 4" },
        { bits = 2, byte = "2 + i / 4", shift = "i % 4 * 2" },
    },
    code = {
        levels = iq4_nl.code.levels,
        { bits = 4, byte = "8 + 16 * g + i % 16", shift = "i / 16 * 4" },
    },
}
