-- What C and OpenCL call each type of element.
local util = require "util"

local spellings = {}

local VECTOR_SIZES = { 2, 3, 4, 8, 16 }
local QUALIFIERS = { "const", "volatile", "restrict", "global", "constant", "private" }

local ELEMENTS = { half = "f16", _Float16 = "f16", __fp16 = "f16", float = "f32", double = "f64",
    char = "i8", ["signed char"] = "i8", short = "i16", int = "i32", long = "i64",
    ["long long"] = "i64", unsigned = "u32", ["unsigned long long"] = "u64", size_t = "u64" }
for name, bits in pairs({ char = 8, short = 16, int = 32, long = 64 }) do
    ELEMENTS["u" .. name], ELEMENTS["unsigned " .. name] = "u" .. bits, "u" .. bits
    ELEMENTS["int" .. bits .. "_t"], ELEMENTS["uint" .. bits .. "_t"] = "i" .. bits, "u" .. bits
end

---@param text string words, such as "const __global float4"
---@return string? element such as "f32"
---@return integer? lanes of an OpenCL vector
function spellings.read(text)
    local words = {}
    for word in text:gmatch("[%w_]+") do
        words[#words + 1] = not util.find(QUALIFIERS, word:match("^_*(.-)_*$")) and word or nil
    end
    local spelling = table.concat(words, " ")
    local lane, lanes = spelling:match("^(%a+)(%d+)$")
    if util.find(VECTOR_SIZES, tonumber(lanes or "")) then
        return ELEMENTS[lane], math.tointeger(tonumber(lanes))
    end
    return ELEMENTS[spelling]
end

---@param lanes integer
---@return integer lanes in memory, where a vector of three has the room of four
function spellings.room(lanes)
    return lanes == 3 and 4 or lanes
end

return spellings
