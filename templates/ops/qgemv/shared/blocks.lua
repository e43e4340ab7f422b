-- Reads a file of formats/, which states where a GGUF block has its bits, and checks it.
-- A weight is scale * (code - zero) - minimum, or scale * levels[code], in groups of 32.
local files = require "files"
local util = require "util"

local blocks = {}

---Some neighbouring bits of a number. `byte` and `shift` are C over its index.
---@class BitField
---@field bits integer
---@field byte string
---@field shift? string 0 if not given
---@field low? integer filled in: its lowest bit's place in the number
---@field mask? integer filled in
---@field is_bytewise? boolean filled in: whether four neighbours lie alike in neighbouring bytes

---A list of its bit fields, the lowest first.
---@class PackedNumber
---@field [integer] BitField
---@field zero? integer what is subtracted from it
---@field signed? boolean whether it is a byte in two's complement
---@field levels? integer[] for a code of four bits, the signed byte that each value stands for
---@field bits? integer filled in

---An fp16 value of the block, times any number i of those that follow each other along it.
---@class Factor: PackedNumber
---@field half? integer the value's first byte
---@field exponent? integer or the byte e that stands for 2^(e - bias)
---@field bias? integer
---@field every? 16|32 how many weights share a number; 32 if not given
---@field added? boolean for a minimum, whether it is added and not subtracted

---@class FormatFile
---@field values 32|256 weights in a block
---@field bytes integer
---@field code PackedNumber of weight i of group g
---@field scale Factor
---@field minimum? Factor

---@param number PackedNumber
---@return PackedNumber copy with its defaults and sizes
local function complete(number)
    local copy = util.merge({ zero = 0, every = 32, bits = 0 }, number)
    for index, field in ipairs(number) do
        copy[index] = util.merge({ shift = "0" }, field,
            { low = copy.bits, mask = (1 << field.bits) - 1, is_bytewise = true })
        copy.bits = copy.bits + field.bits
    end
    return copy
end

---Marks the bits that one field takes in all the numbers, and finds out whether it is bytewise.
---@param field BitField
---@param count integer of the numbers
---@param span integer how many of them there are for each g
---@param take fun(byte: integer, mask: integer)
local function trace(field, count, span, take)
    local source = ("local g, i = ...; return %s, %s"):format(field.byte, field.shift)
    local locate = assert(load(source:gsub("/", "//"), "=" .. field.byte, "t", {}))
    local last_byte, last_shift
    for index = 0, count - 1 do
        local byte, shift = locate(index // span, index % span)
        take(byte, field.mask << shift)
        if index % 4 > 0 and (byte ~= last_byte + 1 or shift ~= last_shift) then
            field.is_bytewise = false
        end
        last_byte, last_shift = byte, shift
    end
end

---A slip in an index nearly always takes some bit twice, or leaves one out.
---@param block FormatFile
local function check_bits(block)
    local taken = {}
    local function take(byte, mask)
        if byte < 0 or byte >= block.bytes or mask > 255 then
            util.fail("a field at byte %d leaves its byte or the block", byte)
        elseif (taken[byte] or 0) & mask ~= 0 then
            util.fail("two fields share bits of byte %d", byte)
        end
        taken[byte] = (taken[byte] or 0) | mask
    end
    for _, field in ipairs(block.code) do
        trace(field, block.values, 32, take)
    end
    for _, factor in ipairs({ block.scale, block.minimum }) do
        for byte = factor.exponent or factor.half, factor.exponent or factor.half + 1 do
            take(byte, 255)
        end
        for _, field in ipairs(factor) do
            trace(field, block.values // factor.every, block.values, take)
        end
    end
    for byte = 0, block.bytes - 1 do
        if taken[byte] ~= 255 then
            util.fail("some bits of byte %d are in no field", byte)
        end
    end
end

---What the kernels can decode.
---@param block FormatFile
local function check_limits(block)
    local function need(holds, rule)
        return holds or util.fail("%s", rule)
    end
    local code, scale, minimum = block.code, block.scale, block.minimum
    need(block.values == 32 or block.values == 256, "a block has 32 or 256 values")
    need(code.bits == 8 and code.signed and code.zero == 0
        or code.bits >= 2 and code.bits <= 6 and not code.signed,
        "a code has 2 to 6 bits, or is a signed byte")
    need(code.zero == 0 or code.zero == 1 << code.bits - 1, "a code's zero is 0 or half its range")
    local levels = code.levels
    need(not levels or code.bits == 4 and code.zero == 0 and not minimum and #levels == 16
        and math.max(table.unpack(levels)) < 128 and math.min(table.unpack(levels)) > -128,
        "`levels` are 16 numbers from -127 to 127, for codes of 4 bits with no zero and no minimum")
    need(not scale.exponent or scale.bias and block.values == 32 and not minimum,
        "an `exponent` has a `bias`, and is for blocks of 32 with no minimum")
    need(not minimum or code.zero == 0 and not code.signed, "codes with a minimum have no zero")
    need(not minimum or minimum.bits == scale.bits and minimum.every == scale.every,
        "a minimum has the `every` and the bits of the scale")
    need((scale.bits > 0) == (block.values == 256), "scales have fields in blocks of 256 only")
    need(scale.every == 32 or scale.every == 16 and scale.bits > 0,
        "a scale is for every 32 weights, or with fields for every 16")
    if scale.signed or minimum and minimum.signed then
        need(scale.bits == 8 and scale.every == 16 and scale.zero == 0 and not minimum,
            "signed scales are bytes, for every 16 weights, with no zero and no minimum")
    else
        need(scale.bits == 0 or scale.bits == 4 or scale.bits == 6, "scales have 4 or 6 bits")
    end
end

---@param name string
---@return FormatFile block with all that is filled in
function blocks.read(name)
    local path = ("qgemv/formats/%s.lua"):format(name)
    local file = files.load(path)
    local ok, block = pcall(function()
        local problem = util.unknown_key(file, "bytes code minimum scale values")
        local scale = file.scale or {}
        if problem or not (file.bytes and file.code and (scale.half or scale.exponent)) then
            util.fail("%s", problem
                or "needs `bytes`, `code` and a `scale` with a `half` or an `exponent`")
        end
        local whole = util.merge(file, { code = complete(file.code), scale = complete(file.scale),
            minimum = file.minimum and complete(file.minimum) })
        check_limits(whole)
        check_bits(whole)
        return whole
    end)
    if not ok then
        util.fail("%s: %s", select(2, files.find(path)), block)
    end
    return block
end

return blocks
