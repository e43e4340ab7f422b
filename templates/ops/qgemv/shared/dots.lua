-- What the SIMD templates have in common: each lane of a vector is a row, and its codes meet int8
-- activations in dot products.
local formats = require("files").load("qgemv/shared/formats.lua")

local dots = {}

---What the stored codes exceed the weights by. Where a pair of products could saturate, 8-bit
---codes stay signed.
---@param format Format
---@param isa Vocabulary
---@return integer
function dots.zero(format, isa)
    if format.bits < 8 then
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
    local fitting = 32767 // (2 * 127 * ((1 << format.bits) - 1))
    return isa.i8.limit < 127 and math.min(8 // format.runs, math.max(1, fitting)) or 1
end

---@param format Format
---@param isa Vocabulary
---@param sum string
---@param weights string the name of their vectors, less the quad's number
---@param codes string a pointer to the activations
---@param quad integer the first of the step
---@return string
function dots.add(format, isa, sum, weights, codes, quad)
    local b = isa.i8
    local function operands(at)
        return weights .. at, b.splat4(("%s + %d"):format(codes, 4 * at))
    end
    if b.dot_lane0 then
        local four_quads = b.load(("%s + %d"):format(codes, quad // 4 * 16))
        return b["dot_lane" .. quad % 4](sum, weights .. quad, four_quads)
    elseif b.limit >= 127 then
        return b.dot(sum, operands(quad))
    end
    local multiply = format.bits == 8 and b.signed_pairs or b.pairs
    local products = multiply(operands(quad))
    for at = quad + 1, quad + dots.step(format, isa) - 1 do
        products = b.add_pairs(products, multiply(operands(at)))
    end
    return b.widen(sum, products)
end

---Group `g` of a panel's block, as vectors.
---@param format Format
---@param isa Vocabulary
---@param block string a pointer
---@return string[] factors
---@return string[] quads
function dots.decode(format, isa, block)
    local f32, size = isa.f32, 4 * isa.f32.lanes
    local places, quads = formats.places(format, f32.lanes), {}
    local function load(offset, index, step)
        return isa.i8.load(("%s + %d + %s * %d"):format(block, offset, index, step))
    end
    for quad = 0, 7 do
        quads[quad + 1] = formats.unpack(format, isa.bits, function(index)
            return load(places.codes + index * size, "g", format.bits * size)
        end, quad)
    end
    return formats.factors(format, { bits = isa.bits, f32 = f32,
        half = function(index)
            return f32.load_f16(("%s + %d"):format(block, index * size // 2))
        end,
        word = function(index) return load(places.words, index, size) end }), quads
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
