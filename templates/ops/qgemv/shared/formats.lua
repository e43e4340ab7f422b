-- How a block of any format lies in a panel, and the text that decodes it there.
--
-- Prepare sorts a block's bytes into fp16 halves, 32-bit words of scales and words of codes,
-- and interleaves each of those over the rows of a panel. Bytes are added only to fill a word.
local files = require "files"
local util = require "util"

local blocks = files.load("qgemv/shared/blocks.lua")

local formats = {}

---Some bits of a number, and where the packed words have them.
---@class Part
---@field word integer
---@field shift integer within each byte of a word of codes, or each nibble of a word of scales
---@field low integer their place in the number
---@field bits integer
---@field mask integer

---@class Format: FormatFile
---@field name string
---@field groups integer of 32 weights in a block
---@field bits integer of a code, and so words of a group
---@field zero integer of an unsigned code
---@field width integer the bits of that, once any levels are looked up
---@field runs integer how many parts of a group have a scale each
---@field has_minimum boolean
---@field run_factors integer 1 for the scale, or 2 with the minimum
---@field halves integer[] where the block has its fp16 values, or its exponent
---@field half_bytes integer the size of each
---@field numbers {fields: Factor, run: integer, half: integer, parts: Part[]}[] a group's factors
---@field scale_words integer
---@field quads table<integer, Part[]> for the codes of weights 4i to 4i + 3 of a group, from i = 0
---@field stride integer how many groups a device decodes at a time
---@field piece integer words in each of the loads that those fill, but for a shorter last one

---How a kernel reads a block, for one row or for a vector of rows.
---@class Decoder
---@field bits? table<string, fun(...): string> words of the vocabulary; else plain C
---@field f32? table<string, fun(...): string>
---@field half fun(index: integer): string
---@field word fun(index: integer|string): string of the scales
---@field word_group? string what to call the group in the index of a word, if not g

---@param word integer
---@param shift integer
---@param low integer
---@param bits integer
---@return Part
local function new_part(word, shift, low, bits)
    return { word = word, shift = shift, low = low, bits = bits, mask = (1 << bits) - 1 }
end

---Stores a group's eight quads in as many words as a code has bits. Those that fit lie whole, and
---the others are cut up to fill the tops of the bytes.
---@param bits integer
---@return table<integer, Part[]>
local function place_quads(bits)
    -- Four quads of six bits fill their words, so each half of the group keeps to its own.
    local set = bits == 6 and 4 or 8
    local words, spare, quads = set * bits // 8, 8 % bits, {}
    local whole = 8 // bits * words
    for quad = 0, 7 do
        local first, own, parts, low = quad // set * words, quad % set, {}, 0
        while low < bits do
            local at = (own - whole) * bits + low
            local part = own < whole and new_part(first + own % words, own // words * bits, 0, bits)
                or new_part(first + at // spare, 8 - spare + at % spare, low,
                    math.min(bits - low, spare - at % spare))
            parts[#parts + 1], low = part, low + part.bits
        end
        quads[quad] = parts
    end
    return quads
end

---Nibble g of a word has the low bits of one of group g's numbers, and further words have the high
---bits of two, so that every group decodes alike. Bytes keep their order instead.
---@param format Format
---@return table[]
local function place_numbers(format)
    local count, numbers = format.runs * format.run_factors, {}
    for index = 0, count - 1 do
        local half = index % format.run_factors
        local high = format.scale.bits == 6 and new_part(count + index // 2, index % 2 * 2, 4, 2)
        numbers[index + 1] = { fields = half == 0 and format.scale or format.minimum, half = half,
            run = index // format.run_factors, parts = { new_part(index, 0, 0, 4), high or nil } }
    end
    return numbers
end

---@type fun(name: string): Format
formats.get = files.once(function(name)
    local format = blocks.read(name) --[[@as Format]]
    local code, scale, minimum = format.code, format.scale, format.minimum
    format.name, format.groups, format.runs = name, format.values // 32, 32 // scale.every
    format.bits, format.width = code.bits, code.bits
    format.zero = code.signed and 128 or code.zero or 0
    if code.levels then
        local least = math.min(table.unpack(code.levels))
        local span = math.max(table.unpack(code.levels)) - least
        format.width = span < 64 and math.floor(math.log(span, 2)) + 1 or 8
        format.zero = span < 64 and -least or 128
    end
    format.has_minimum, format.run_factors = minimum ~= nil, minimum and 2 or 1
    format.halves = { scale.half or scale.exponent, minimum and minimum.half }
    format.half_bytes = scale.half and 2 or 1
    format.quads, format.numbers = place_quads(code.bits), place_numbers(format)
    format.scale_words = (#format.numbers * scale.bits * format.groups + 31) // 32
    format.stride = math.min(format.groups, 2)
    -- No load takes three words.
    format.piece = format.stride * code.bits % 4 == 3 and 1 or 4
    return format
end)

---Where the parts of a block start in a panel, in bytes.
---@param format Format
---@param panel_rows integer
---@param piece? integer words in a load, to which the parts are then aligned
---@return {words: integer, codes: integer, size: integer}
function formats.places(format, panel_rows, piece)
    local words = format.half_bytes * #format.halves * panel_rows
    words = words + (piece and piece > 1 and -words % (4 * piece) or 0)
    local codes = words + 4 * format.scale_words * panel_rows
    return { words = words, codes = codes,
        size = codes + 4 * format.groups * format.bits * panel_rows }
end

---One load of the codes that a device decodes at a time.
---@class Piece
---@field index integer
---@field first integer its first word
---@field size integer in words
---@field type string in OpenCL C

---@param format Format
---@param word integer of those codes
---@return Piece piece that has it
---@return string member such as ".s1"
function formats.in_pieces(format, word)
    local first = word - word % format.piece
    local size = math.min(format.piece, format.stride * format.bits - first)
    local piece = { index = word // format.piece, first = first, size = size,
        type = "uint" .. (size > 1 and size or "") }
    return piece, size > 1 and ".s" .. word - first or ""
end

---@param format Format
---@param panel_rows integer
---@param piece integer words in a load
---@return string expression C for the index, among a panel's words of codes, of word `at` of `row`
function formats.word_index(format, panel_rows, piece)
    if piece == 1 then
        return ("at * %d + row"):format(panel_rows)
    end
    local step = format.stride * format.bits
    local own = step % piece > 0 and ("at %% %d"):format(step) or "at"
    local size = step % piece == 0 and piece
        or ("(%s < %d ? %d : %d)"):format(own, step - step % piece, piece, step % piece)
    local within = ("%s %% %d"):format(own, piece)
    return ("(at - %s) * %d + row * %s + %s"):format(within, panel_rows, size, within)
end

---@param mask integer
---@return string constant C for a word with that in each byte
function formats.in_bytes(mask)
    return ("0x%08xu"):format(mask * 0x01010101)
end

---@param fields BitField[]
---@return string expression C for those bits of a number, from the GGUF `block`
function formats.read(fields)
    return "(" .. table.concat(util.map(fields, function(field)
        return ("(block[%s] >> (%s) & %d) << %d"):format(field.byte, field.shift, field.mask,
            field.low)
    end), " | ") .. ")"
end

---@param format Format
---@param part Part
---@return integer[] masks of the other parts of its word, if it lies above them all
local function masks_below(format, part)
    local masks = {}
    for quad = 0, part.shift + part.bits == 8 and 7 or -1 do
        for _, other in ipairs(format.quads[quad]) do
            if other.word == part.word and other ~= part then
                masks[#masks + 1] = other.mask << other.shift
            end
        end
    end
    return masks
end

---@param format Format
---@param zero integer
---@return string ... four words with a byte for each level, plus the zero
function formats.level_words(format, zero)
    local bytes = util.map(format.code.levels, function(level) return level + zero & 255 end)
    local words = { ("<I4I4I4I4"):unpack(string.char(table.unpack(bytes))) }
    return table.unpack(util.map(words, function(word) return ("0x%08xu"):format(word) end), 1, 4)
end

---One quad of a group's codes, a byte each; in OpenCL, of any levels that they pick.
---@param format Format
---@param bits table<string, fun(...): string> words of the vocabulary
---@param word fun(index: integer): string of the group's codes
---@param quad integer from 0
---@return string
function formats.unpack(format, bits, word, quad)
    local whole
    if format.code.levels and bits.lookup_nibbles then
        local part = format.quads[quad][1]
        return bits.lookup_nibbles(word(part.word), part.shift, formats.level_words(format, 0))
    end
    for _, part in ipairs(format.quads[quad]) do
        local text, below = word(part.word), masks_below(format, part)
        -- What the mask of the low part leaves needs no mask of its own.
        local is_rest = bits.without and #below == 1
        text = is_rest and bits.without(text, bits.mask(text, formats.in_bytes(below[1]))) or text
        text = part.shift > part.low and bits.right(text, part.shift - part.low) or text
        if part.bits < 8 and not is_rest then
            text = bits.mask(text, formats.in_bytes(part.mask << part.low))
        end
        whole = whole and bits.merge(whole, text) or text
    end
    return whole
end

---@param operator string
---@return fun(a: string, b: string|integer): string
local function infix(operator)
    return function(a, b)
        return ("(%s %s (%s))"):format(a, operator, b)
    end
end

local PLAIN_F32 = { mul = infix("*"), sub = infix("-"), splat = tostring }
local PLAIN_BITS = { mask = infix("&"), merge = infix("|"), left = infix("<<"),
    right = infix(">>"), to_f32 = function(word) return "(float)(int)" .. word end }

---One of group g's numbers as it is stored: a signed byte in the top of a word, or else unsigned.
---@param block Decoder
---@param number table one of a format's `numbers`
---@return string
function formats.stored_number(block, number)
    local bits = block.bits or PLAIN_BITS
    if number.fields.signed then
        local pair = bits.left(block.word((block.word_group or "g") .. " / 2"), "16 - g % 2 * 16")
        return bits.mask(number.run == 0 and bits.left(pair, 8) or pair, "0xff000000u")
    end
    local low, high = number.parts[1], number.parts[2]
    local top = high and bits.left(bits.right(block.word(high.word), "4 * g"), 4 - high.shift)
    local whole = bits.mask(bits.right(block.word(low.word), "4 * g"), 15)
    return top and bits.merge(whole, bits.mask(top, 48)) or whole
end

---The factors of group g: for each run its scale, then any minimum.
---@param format Format
---@param block Decoder
---@return string[]
function formats.factors(format, block)
    local bits, f32 = block.bits or PLAIN_BITS, block.f32 or PLAIN_F32
    local function half(number)
        local value = block.half(number.half)
        return number.fields.added and f32.mul(value, f32.splat("-1.0f")) or value
    end
    -- A signed byte moved to the top of its word reads as 2^24 times itself.
    local function with_byte(number)
        local unit = f32.mul(half(number), f32.splat("(1.0f / 16777216)"))
        return f32.mul(unit, bits.to_f32(formats.stored_number(block, number)))
    end
    local function with_nibbles(number)
        local value, zero = bits.to_f32(formats.stored_number(block, number)), number.fields.zero
        return f32.mul(half(number), zero > 0 and f32.sub(value, f32.splat(zero .. ".0f")) or value)
    end
    local scale = format.scale
    return util.map(format.numbers,
        scale.bits == 0 and half or scale.signed and with_byte or with_nibbles)
end

---For an OpenCL kernel that takes a block in four steps of two groups: a word for each scale and
---minimum of a step, with a byte for each step. Signed bytes need none: a step has a word of them.
---@param format Format
---@param word fun(index: integer): string of the scales
---@return string[]
function formats.number_bytes(format, word)
    local words = {}
    for within = 0, format.scale.bits > 0 and not format.scale.signed and 1 or -1 do
        for _, number in ipairs(format.numbers) do
            words[#words + 1] = table.concat(util.map(number.parts, function(part)
                local by = 4 * within + part.shift - part.low
                return ("(%s %s %d & %s)"):format(word(part.word), by < 0 and "<<" or ">>",
                    math.abs(by), formats.in_bytes(part.mask << part.low))
            end), " + ")
        end
    end
    return words
end

---The factors of one group of such a `step`. Converting a byte takes no shift or mask.
---@param format Format
---@param block Decoder
---@param bytes fun(index: integer): string one of `number_bytes`
---@param within integer the group's place in the step
---@return string[]
function formats.step_factors(format, block, bytes, within)
    return util.map(format.numbers, function(number, index)
        local half = (number.fields.added and "-" or "") .. block.half(number.half)
        local place, zero = within * #format.numbers + index - 1, number.fields.zero
        if format.scale.bits == 0 then
            return half
        elseif format.scale.signed then
            return ("%s * as_char4(%s).s%d"):format(half, block.word("step"), place)
        end
        local value = ("as_uchar4(%s >> 8 * step).x"):format(bytes(place))
        return ("%s * %s"):format(half, zero > 0 and ("(%s - %d)"):format(value, zero) or value)
    end)
end

return formats
