-- What the SIMD templates have in common: each lane of a vector is a row, and its codes meet int8
-- activations in dot products.
local formats = require("files").load("qgemv/shared/formats.lua")
local util = require "util"

local dots = {}

---What the stored codes exceed the weights by. Where a pair of products could saturate, 8-bit
---codes stay signed, as do levels where a dot product takes signed codes.
---@param format Format
---@param isa Vocabulary
---@return integer
function dots.zero(format, isa)
    if format.width < 8 and not (format.code.levels and isa.i8.offset == 0) then
        return format.zero
    end
    return isa.i8.limit < 127 and 0 or isa.i8.offset
end

---How many quads `add` takes. Without a four-way dot product, as many pairs of products as 16 bits
---hold are added first.
---@param format Format
---@param isa Vocabulary
---@return integer
function dots.step(format, isa)
    local fitting = 32767 // (2 * 127 * ((1 << format.width) - 1))
    return isa.i8.limit < 127 and math.min(8 // format.runs, math.max(1, fitting)) or 1
end

---Where a dot product can pick a lane, one vector holds four quads of a token's activations.
---@param isa Vocabulary
---@param token integer
---@param codes string a pointer to them
---@param quad integer
---@return string declaration of that vector before the first of those quads, and else nothing
function dots.load(isa, token, codes, quad)
    local b = isa.i8
    return b.dot_lane0 and quad % 4 == 0 and ("const %s codes%d_%d = %s;"):format(b.type, token,
        quad // 4, b.load(("%s + %d"):format(codes, 4 * quad))) or ""
end

---@param format Format
---@param isa Vocabulary
---@param sum string
---@param weights string the name of their vectors, less the quad's number
---@param token integer
---@param codes string a pointer to its activations
---@param quad integer the first of the step
---@return string
function dots.add(format, isa, sum, weights, token, codes, quad)
    local b = isa.i8
    local function operands(at)
        return weights .. at, b.splat4(("%s + %d"):format(codes, 4 * at))
    end
    if b.dot_lane0 then
        local four_quads = ("codes%d_%d"):format(token, quad // 4)
        return b["dot_lane" .. quad % 4](sum, weights .. quad, four_quads)
    elseif b.limit >= 127 then
        return b.dot(sum, operands(quad))
    end
    local multiply = format.width == 8 and b.signed_pairs or b.pairs
    local products = multiply(operands(quad))
    for at = quad + 1, quad + dots.step(format, isa) - 1 do
        products = b.add_pairs(products, multiply(operands(at)))
    end
    return b.widen(sum, products)
end

---What the dot products of a run start from. The bias is the bits of 1.5 * 2^23: with less than
---2^22 added they are still a float's, which one subtraction turns into the sum.
---@param isa Vocabulary
---@return integer
function dots.bias(isa)
    return isa.capabilities.slow_to_f32 and 0x4b400000 or 0
end

---@param isa Vocabulary
---@param start string|false the activations' own, which has the bias, if the codes have a zero
---@return string
function dots.start(isa, start)
    local first = start or dots.bias(isa) > 0 and ("0x%x"):format(dots.bias(isa))
    return first and isa.i32.splat(first) or isa.i32.zero
end

---@param isa Vocabulary
---@param sum string that began as `dots.start`
---@return string
function dots.to_f32(isa, sum)
    if dots.bias(isa) == 0 then
        return isa.i32.to_f32(sum)
    end
    return isa.f32.sub(isa.i32.as_f32(sum), isa.i32.as_f32(dots.start(isa, false)))
end

---@param format Format
---@param isa Vocabulary
---@param block string a pointer to a panel's block
---@param index integer
---@return string vector one of its fp16 values, or its powers of two, as floats
local function load_half(format, isa, block, index)
    if format.scale.exponent then
        return isa.f32.mul(isa.f32.load_exponents(block),
            isa.f32.splat(("0x1p%df"):format(127 - format.scale.bias)))
    end
    return isa.f32.load_f16(("%s + %d"):format(block, index * 2 * isa.f32.lanes))
end

---Where converting is dear, the fp16 values that a block's groups share are converted once.
---@param format Format
---@param isa Vocabulary
---@return boolean
function dots.keeps_halves(format, isa)
    return format.groups > 1 and isa.capabilities.slow_to_f32 == true
end

---@param format Format
---@param isa Vocabulary
---@param block string a pointer
---@param name string for them, less their numbers
---@return string declarations to stand before the loop over groups
---@return string? name to pass to `decode`
function dots.halves(format, isa, block, name)
    if not dots.keeps_halves(format, isa) then
        return ""
    end
    return table.concat(util.map(format.halves, function(_, at)
        return ("const %s %s%d = %s;"):format(isa.f32.type, name, at - 1,
            load_half(format, isa, block, at - 1))
    end), "\n"), name
end

---@param format Format
---@param isa Vocabulary
---@param block string
---@param halves string?
---@return Decoder
local function decoder(format, isa, block, halves)
    local size, places = 4 * isa.f32.lanes, formats.places(format, isa.f32.lanes)
    return { bits = isa.bits, f32 = isa.f32,
        half = function(index)
            return halves and halves .. index or load_half(format, isa, block, index)
        end,
        word = function(index)
            return isa.i8.load(("%s + %d + %s * %d"):format(block, places.words, index, size))
        end }
end

---Group `g` of a panel's block, as vectors.
---@param format Format
---@param isa Vocabulary
---@param block string a pointer
---@param halves string? from `dots.halves`
---@return string[] factors
---@return string[] quads
function dots.decode(format, isa, block, halves)
    local size, places, quads = 4 * isa.f32.lanes, formats.places(format, isa.f32.lanes), {}
    local function word(index)
        return isa.i8.load(("%s + %d + g * %d"):format(block, places.codes + index * size,
            format.bits * size))
    end
    for quad = 0, 7 do
        local part = format.quads[quad][1]
        local is_top = part.bits == format.bits and part.shift > 0 and part.shift + part.bits == 8
        local codes = is_top and isa.i8.top and isa.i8.top(word(part.word), part.bits)
            or formats.unpack(format, isa.bits, word, quad)
        quads[quad + 1] = format.code.levels
            and isa.i8.lookup(codes, formats.level_words(format, dots.zero(format, isa))) or codes
    end
    return formats.factors(format, decoder(format, isa, block, halves)), quads
end

---The scales of group `g` in a block of 256, as integers.
---@param format Format
---@param isa Vocabulary
---@param block string a pointer
---@return string[] scales one for each run
function dots.integer_scales(format, isa, block)
    local w, reader, scales = isa.i32, decoder(format, isa, block), {}
    for run = 1, format.runs do
        local number = format.numbers[(run - 1) * format.run_factors + 1]
        local stored = isa.bits.as_i32(formats.stored_number(reader, number))
        scales[run] = format.scale.signed and w.right(stored, 24)
            or format.scale.zero > 0 and w.sub(stored, w.splat(format.scale.zero)) or stored
    end
    return scales
end

---@param values Values
---@return string name
---@return Values
function dots.layout(values)
    local isa = values.isa --[[@as Vocabulary]]
    local format = formats.get(values.format --[[@as string]])
    return "host", { format = format.name, panel_rows = isa.f32.lanes,
        q8_zero = format.bits == 8 and dots.zero(format, isa) or nil }
end

return dots
