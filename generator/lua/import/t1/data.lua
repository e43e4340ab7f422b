-- The bytes of an array that a T1 problem fills with a constant, an expression or a file.
local host = require "host" --[[@as Host]]
local terms = require "expression.terms"
local util = require "util"
local writer = require "expression.writer"

local data = {}

local MAX_BYTES = 256 << 20
local CHUNK = 1 << 14
local HALF_SIGN, HALF_INFINITY = 0x8000, 0x7C00

---@class T1Element
---@field name string in op.lua
---@field packing string for string.pack
---@field is_real? boolean

---@type table<string, T1Element>
data.ELEMENTS = {
    bool = { name = "uchar", packing = "<I1" },
    half = { name = "half", packing = "<I2", is_real = true },
    float = { name = "float", packing = "<f", is_real = true },
    double = { name = "double", packing = "<d", is_real = true },
}
for name, bytes in pairs({ char = 1, short = 2, int = 4, long = 8 }) do
    data.ELEMENTS["int" .. 8 * bytes] = { name = name, packing = "<i" .. bytes }
    data.ELEMENTS["uint" .. 8 * bytes] = { name = "u" .. name, packing = "<I" .. bytes }
end
data.ELEMENTS.int, data.ELEMENTS.uint = data.ELEMENTS.int32, data.ELEMENTS.uint32

---@param value number
---@return integer bits of the nearest half
local function half_bits(value)
    local size, exponent = math.abs(value), -14
    while exponent < 16 and size >= 2.0 ^ (exponent + 1) do
        exponent = exponent + 1
    end
    -- Adding this rounds to a whole number, and a half to the even one.
    local steps = size * 2.0 ^ (10 - exponent) + 2 ^ 52 - 2 ^ 52
    local bits = math.floor(math.min((exponent + 14) * 1024 + steps, HALF_INFINITY))
    return value < 0 and HALF_SIGN | bits or bits
end

---@param element T1Element
---@param value number
---@return string
local function pack(element, value)
    if element.name == "half" then
        value = half_bits(value)
    elseif not element.is_real then
        value = value < 0 and math.ceil(value) or math.floor(value)
    end
    return string.pack(element.packing, value)
end

---@param value Operand over the index i
---@param element T1Element
---@param count integer
---@return string
local function generate(value, element, count)
    local text = ("local i = ... if %s then return end return %s"):format(
        writer.lua(terms.failure(value)), writer.lua(value))
    local at = load(text, "=generator", "t", { math = math }) or util.fail("it is too involved")
    ---@cast at function
    local is_constant, chunks = not terms.is_term(value), {}
    for first = 0, is_constant and 0 or count - 1, CHUNK do
        local packed = {}
        for i = first, is_constant and 0 or math.min(first + CHUNK, count) - 1 do
            local ok, bytes = pcall(pack, element, at(i))
            packed[#packed + 1] = ok and bytes
                or util.fail("at i = %d it gives no value that fits the type %s", i, element.name)
        end
        chunks[#chunks + 1] = table.concat(packed)
    end
    return table.concat(chunks):rep(is_constant and count or 1)
end

---@param fill Member with a FillType and what that needs
---@return "Constant"|"Random"|"Generator"|"BinaryRaw"
function data.kind(fill)
    return fill:get("FillType"):word({ "Constant", "Random", "Generator", "BinaryRaw" }, "Constant")
end

---@param fill Member
---@param array T1Array
---@param context T1Context
---@return string
function data.bytes(fill, array, context)
    local kind, source = data.kind(fill), fill:get("DataSource")
    local width, constants = string.packsize(array.element.packing), context.parameters.constants
    if kind == "Random" then
        fill:fail("cannot be Random")
    elseif array.count > MAX_BYTES // width then
        fill:fail("has over %d MiB of data", MAX_BYTES >> 20)
    elseif kind == "BinaryRaw" then
        local bytes = select(2, context.find(source))
        return #bytes == array.count * width and bytes
            or source:fail("has %d bytes, and %s takes %d", #bytes, array.name, array.count * width)
    end
    local is_generated = kind == "Generator"
    return (is_generated and source or fill:get("FillValue")):evaluate(
        util.merge(constants, { i = is_generated and terms.variable("i", { 0 }) or nil }),
        function(value)
            return host.unwatched(generate, terms.number(value), array.element, array.count)
        end)
end

return data
