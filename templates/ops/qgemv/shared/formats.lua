-- GGUF's block formats. A weight is scale * (code - zero) - minimum, in groups of 32.
--
-- Prepare sorts a block's bytes into fp16 halves, 32-bit words of scales and words of codes,
-- and interleaves each of those over the rows of a panel. No byte is added.

---@class Format
---@field name string
---@field values integer in a block
---@field bytes integer
---@field bits integer of a code
---@field zero integer
---@field halves integer[] where the block has its fp16 values
---@field scale_words integer
---@field runs integer how many parts of a group have a scale each
---@field has_minimum? boolean
---@field quad string C for the codes of elements 4i to 4i + 3 of group g, a byte each
---@field scale_word? string C statements that set `word` to the scales' word i
---@field scales fun(block: Decoder): string[] each run's scale in group g, then any minimum

---How a kernel reads a block, for one row or for a vector of rows.
---@class Decoder
---@field bits table<string, fun(...): string> words of the vocabulary
---@field f32 table<string, fun(...): string>
---@field half fun(index: integer): string
---@field word fun(index: integer|string): string

---@param block Decoder
---@return string[]
local function one_scale(block)
    return { block.half(0) }
end

---@type Format[] in the order of the field `format`
local formats = {
    {
        name = "q8_0", values = 32, bytes = 34, bits = 8, zero = 128,
        halves = { 0 }, scale_words = 0, runs = 1,
        quad = "WORD(2 + 4 * i) ^ 0x80808080u",
        scales = one_scale,
    },
    {
        name = "q4_0", values = 32, bytes = 18, bits = 4, zero = 8,
        halves = { 0 }, scale_words = 0, runs = 1,
        quad = "WORD(2 + i % 4 * 4) >> i / 4 * 4 & 0x0f0f0f0fu",
        scales = one_scale,
    },
    {
        name = "q4_k", values = 256, bytes = 144, bits = 4, zero = 0,
        halves = { 0, 2 }, scale_words = 3, runs = 1, has_minimum = true,
        quad = "WORD(16 + g / 2 * 32 + 4 * i) >> g % 2 * 4 & 0x0f0f0f0fu",
        -- Nibble g of the words has the low bits of the scale, those of the minimum, and the high
        -- bits of both, so that every group decodes alike.
        scale_word = [[
#pragma GCC unroll 8
for (int g = 0; g < 8; g++) {
    const uint8_t *s = block + 4 + g % 4;
    const uint32_t scale = g < 4 ? s[0] & 63 : (s[8] & 15) | s[0] >> 6 << 4;
    const uint32_t minimum = g < 4 ? s[4] & 63 : s[8] >> 4 | s[4] >> 6 << 4;
    word |= (i == 0 ? scale & 15 : i == 1 ? minimum & 15 : scale >> 4 | minimum >> 4 << 2) << 4 * g;
}]],
        scales = function(block)
            local bits, values = block.bits, {}
            local high = bits.right(block.word(2), "4 * g")
            for index = 0, 1 do
                local low = bits.mask(bits.right(block.word(index), "4 * g"), 15)
                local whole = bits.merge(low, bits.mask(bits.left(high, 4 - 2 * index), 48))
                values[index + 1] = block.f32.mul(block.half(index), bits.to_f32(whole))
            end
            return values
        end,
    },
    {
        name = "q6_k", values = 256, bytes = 210, bits = 6, zero = 32,
        halves = { 208 }, scale_words = 4, runs = 2,
        quad = "(WORD(g / 4 * 64 + g % 2 * 32 + 4 * i) >> g / 2 % 2 * 4 & 0x0f0f0f0fu) |\n"
            .. "    (WORD(128 + g / 4 * 32 + 4 * i) >> g % 4 * 2 & 0x03030303u) << 4",
        scale_word = "word = WORD(192 + 4 * i);",
        -- A signed byte moved to the top of its word reads as 2^24 times itself.
        scales = function(block)
            local bits, f32, values = block.bits, block.f32, {}
            local unit = f32.mul(block.half(0), f32.splat("(1.0f / 16777216)"))
            local pair = bits.left(block.word("g / 2"), "16 - g % 2 * 16")
            for run = 0, 1 do
                local top = bits.mask(run == 0 and bits.left(pair, 8) or pair, "0xff000000u")
                values[run + 1] = f32.mul(unit, bits.to_f32(top))
            end
            return values
        end,
    },
}

local shared = { list = formats }

---@param operator string
---@return fun(a: string, b: string|integer): string
local function infix(operator)
    return function(a, b)
        return ("(%s %s (%s))"):format(a, operator, b)
    end
end

---The words of a Decoder for one row, in C or OpenCL C.
shared.plain_f32 = { mul = infix("*"), splat = tostring }
shared.plain_bits = { mask = infix("&"), merge = infix("|"), left = infix("<<"),
    right = infix(">>"), to_f32 = function(word) return "(float)(int)" .. word end }

---@param name string
---@return Format
function shared.get(name)
    for _, format in ipairs(formats) do
        if format.name == name then
            return format
        end
    end
    error("no format " .. name)
end

---@param key "values"|"bytes"
---@param field string C for the field `format`
---@return string expression C for that fact of the format
function shared.fact(key, field)
    local text = tostring(formats[#formats][key])
    for index = #formats - 1, 1, -1 do
        if formats[index][key] ~= formats[index + 1][key] then
            text = ("%s < %d ? %d : %s"):format(field, index, formats[index][key], text)
        end
    end
    return "(" .. text .. ")"
end

---Where the parts of a block start in a panel, in bytes.
---@param format Format
---@param panel_rows integer
---@return {words: integer, codes: integer, size: integer}
function shared.places(format, panel_rows)
    local words = 2 * #format.halves * panel_rows
    return { words = words, codes = words + 4 * format.scale_words * panel_rows,
        size = format.bytes * panel_rows }
end

---Stores a group's eight quads in as many words as a code has bits.
---@param format Format
---@return string[] words C over the array `quads`
function shared.pack(format)
    local words = {}
    for index = 0, format.bits - 1 do
        local first = index // 3 * 4
        words[index + 1] = format.bits == 8 and ("quads[%d]"):format(index)
            or format.bits == 4 and ("quads[%d] | quads[%d] << 4"):format(index, index + 4)
            or ("quads[%d] | (quads[%d] << %d & 0xc0c0c0c0u)"):format(
                first + index % 3, first + 3, 6 - index % 3 * 2)
    end
    return words
end

---Undoes `pack`.
---@param format Format
---@param bits table<string, fun(...): string> words of the vocabulary
---@param word fun(index: integer): string
---@param quad integer from 0
---@return string
function shared.unpack(format, bits, word, quad)
    if format.bits == 8 then
        return word(quad)
    elseif format.bits == 4 then
        return bits.mask(quad < 4 and word(quad) or bits.right(word(quad - 4), 4), "0x0f0f0f0fu")
    end
    local first = quad // 4 * 3
    if quad % 4 < 3 then
        return bits.mask(word(first + quad % 4), "0x3f3f3f3fu")
    end
    local function pair(index, mask)
        return bits.mask(bits.right(word(first + index), 6 - 2 * index), mask)
    end
    return bits.merge(bits.merge(pair(0, "0x03030303u"), pair(1, "0x0c0c0c0cu")),
        pair(2, "0x30303030u"))
end

return shared
