-- Shapes: parsed from the user's text, or made from an op's lists.
local contract = require "contract"
local files = require "files"
local fragments = require "fragments"
local ops = require "ops"
local util = require "util"

local shapes = {}

---@class Shape
---@field text string
---@field fields Values
---@field values integer[]
---@field flops number
---@field bytes number
---@field is_tentative? boolean of an edge on which only a wrong answer counts
---@field pattern integer
---@field choices string its choices alone, such as "ta=0,type=f32"
---@field signature string a hash of the op's contract for those choices
---@field shares? integer[] for each tensor, the input whose memory it is, from 1; or 0

---@type fun(key: string, op: Op, fields: Values): string
local signature = files.once(function(_, op, fields)
    return contract.signature(op, fields)
end)

---@param op Op
---@param fields Values
---@return string text that names them in the op's order
function shapes.spell(op, fields)
    return util.assignments(fields, util.map(op.fields, function(field)
        return fields[field.name] and not fragments.is_unspoken(field, fields) and field.name or nil
    end))
end

---@param op Op
---@param fields Values
---@param test? fun(field: Field): any
---@return Values choices those of the optional fields, or of such as pass the test
function shapes.optional_choices(op, fields, test)
    local choices = {}
    for _, field in ipairs(op.fields) do
        choices[field.name] = field.optional and (not test or test(field))
            and (fields[field.name] or field.default) or nil
    end
    return choices
end

---@param op Op
---@param fields Values
---@return boolean whether every optional field has its default
function shapes.is_usual(op, fields)
    return shapes.spell(op, shapes.optional_choices(op, fields)) == ""
end

---@param op Op
---@param given Values fields over the defaults, and perhaps `pattern`
---@return Shape
function shapes.complete(op, given)
    local fields, values, real = {}, {}, {}
    local unknown = util.unknown_key(given, table.concat(util.names(op.fields), " ") .. " pattern")
    if unknown then
        util.fail("%s/op.lua: in `probe` or `edges`, %s", op.name, unknown)
    end
    for index, field in ipairs(op.fields) do
        local value = given[field.name] or field.default
        fields[field.name] = value
        values[index] = fragments.code(field, value)
            or util.fail("%s/op.lua: %s cannot be %s", op.name, field.name, value)
        -- Products of sizes can pass 2^63, where integers would wrap.
        real[field.name] = field.choices and value or value + 0.0
    end
    local flops, bytes = op.flops(real), op.bytes(real)
    if not math.type(flops) or not math.type(bytes) then
        util.fail("%s/op.lua: `flops` and `bytes` must return numbers", op.name)
    end
    local choices = util.assignments(fields, util.map(op.fields, function(field)
        return field.choices and not fragments.is_unspoken(field, fields) and field.name or nil
    end))
    return {
        choices = choices,
        signature = signature(op.name .. " " .. choices, op, fields),
        text = shapes.spell(op, fields),
        fields = fields,
        values = values,
        flops = flops,
        bytes = bytes,
        pattern = given.pattern --[[@as integer]] or 0,
    }
end

---Reads 4096, 100_000, 1e6 or 2^20.
---@param field Field
---@param text string
---@return integer
local function parse_size(field, text)
    local base, exponent = text:match("^(%d+)%^(%d+)$")
    local digits = text:gsub("(%d)_%f[%d]", "%1")
    local size = base and tonumber(base) ^ tonumber(exponent)
        or (digits:match("^[-+]?%d+$") or digits:match("^[%d.]+[eE]%+?%d+$")) and tonumber(digits)
    local min, max = math.max(field.min or 1, 1), field.max or contract.MAX_SIZE
    if text:find("..", 1, true) then
        util.usage("%s=%s: give one size here, not a range", field.name, text)
    elseif not size or size ~= math.floor(size) then
        util.usage("%s=%s: not a whole number", field.name, text)
    elseif size ~= min and min == max then
        util.usage("%s=%s: this op takes only %s=%d", field.name, text, field.name, min)
    elseif size < min then
        util.usage("%s=%s: %s must be at least %d", field.name, text, field.name, min)
    elseif size > max then
        util.usage("%s=%s: too large; %s must be at most %d", field.name, text, field.name, max)
    elseif size % (field.multiple or 1) ~= 0 then
        util.usage("%s=%s: %s must be a multiple of %d", field.name, text, field.name,
            field.multiple)
    end
    return math.tointeger(size) --[[@as integer]]
end

---@param name string of the op
---@param text string?
---@return Shape
function shapes.parse(name, text)
    local op = ops.get(name)
    local written, given = util.parse_assignments(text, "shape"), {}
    for _, key in ipairs(util.keys(written)) do
        local field = fragments.field(op, key)
        if not field then
            util.usage("unknown field '%s'; the fields of %s are %s", key, name,
                table.concat(util.names(op.fields), ", "))
        elseif field.choices then
            given[key] = util.spelled(field.choices, written[key])
                or util.usage("%s=%s: %s must be one of %s", key, written[key], key,
                    table.concat(field.choices, ", "))
        else
            given[key] = parse_size(field, written[key])
        end
    end
    local shape = shapes.complete(op, given)
    if shape.bytes > 2.0 ^ 60 then
        util.usage("%s %s is too large for any memory", name, shape.text)
    end
    return shape
end

---@param name string of the op
---@param text string some of its fields
---@return string[][] dims of each tensor, with these choices and the defaults of the others
function shapes.dims(name, text)
    return contract.settled_dims(ops.get(name), shapes.parse(name, text).fields)
end

---@param name string
---@return Shape[]
function shapes.defaults(name)
    return util.map(ops.get(name).shapes or { "" }, function(text)
        return shapes.parse(name, text)
    end)
end

---@param name string
---@param fields Values
---@param multiples table<string, integer>? that its sizes must be, beside the op's own
---@return Shape
function shapes.probe(name, fields, multiples)
    local op = ops.get(name)
    local sizes = util.merge(fields, op.probe)
    ops.round_probe(op, sizes, multiples or {})
    return shapes.complete(op, sizes)
end

---The choices that are known when a call's variants are chosen: for a handle, those of prepare.
---@param op Op
---@param fields Values
---@return Values
function shapes.deciding_choices(op, fields)
    local choices = {}
    for _, field in ipairs(op.fields) do
        choices[field.name] = field.choices and field.prepare == op.prepared and fields[field.name]
            or nil
    end
    return choices
end

---One shape for each combination of the op's choices.
---@param name string
---@param sizes Values? else the defaults
---@param fixed Values? the only values of some choices
---@return Shape[]
function shapes.choices(name, sizes, fixed)
    local op = ops.get(name)
    local combinations = { util.merge(sizes, fixed) }
    for _, field in ipairs(op.fields) do
        if field.choices and not (fixed and fixed[field.name]) then
            local longer = {}
            for _, combination in ipairs(combinations) do
                for _, choice in ipairs(field.choices) do
                    longer[#longer + 1] = util.merge(combination, { [field.name] = choice })
                end
            end
            combinations = longer
        end
    end
    return util.map(combinations, function(combination)
        return shapes.complete(op, combination)
    end)
end

---Enough combinations to test an op by: all the usual ones, and each of the optional fields' with
---one of those in turn.
---@param name string
---@return Shape[]
function shapes.samples(name)
    local op = ops.get(name)
    local usual = shapes.choices(name, nil, shapes.optional_choices(op, {}))
    local fixed, samples = util.merge(usual[1].fields), util.merge(usual)
    for key in pairs(shapes.optional_choices(op, {})) do
        fixed[key] = nil
    end
    for index, shape in ipairs(shapes.choices(name, nil, fixed)) do
        samples[#samples + 1] = index > 1 and shapes.complete(op, util.merge(
            usual[(index - 1) % #usual + 1].fields, shapes.optional_choices(op, shape.fields)))
            or nil
    end
    return samples
end

---@class Extent the values of one size
---@field least integer
---@field most integer
---@field step integer

---The shapes of one combination of choices whose sizes lie in a box.
---@class Range
---@field text string
---@field least Shape
---@field sizes (Extent|false)[] for each field

---Reads 1e4..1e7 or one size. An end that is left out is the op's own.
---@param field Field
---@param text string
---@return Extent
local function parse_extent(field, text)
    local first, last = text:match("^(.-)%s*%.%.%s*(.*)$")
    local step = field.multiple or 1
    if not first then
        local size = parse_size(field, text)
        return { least = size, most = size, step = step }
    end
    local any = util.merge(field, { multiple = 1 })
    local least = first == "" and math.max(field.range[1], 1) or parse_size(any, first)
    local most = last == "" and math.max(field.range[2], 1) or parse_size(any, last)
    least, most = util.round_up(least, step), most // step * step
    if least > most then
        util.usage("%s=%s: the range has no %s; give the least first", field.name, text,
            step > 1 and "multiple of " .. step or "size")
    end
    return { least = least, most = most, step = step }
end

---Reads "n=1e4..1e7,k=10". A size that is left out has the op's range, and a choice every value,
---unless it is optional.
---@param name string of the op
---@param text string?
---@return Range[] ranges one for each combination of choices
function shapes.ranges(name, text)
    local op, written = ops.get(name), util.parse_assignments(text, "shape")
    local corner, spelled, fixed = util.merge(written), {}, shapes.optional_choices(op, {})
    local sizes = {}
    for index, field in ipairs(op.fields) do
        local extent = not field.choices and parse_extent(field, written[field.name] or "..")
        sizes[index] = extent
        if extent then
            corner[field.name] = extent.least
            spelled[field.name] = extent.most > extent.least
                and extent.least .. ".." .. extent.most or nil
        end
    end
    local least = shapes.parse(name, util.assignments(corner)).fields
    for key in pairs(written) do
        fixed[key] = least[key]
    end
    return util.map(shapes.choices(name, least, fixed), function(shape)
        return { least = shape, sizes = sizes,
            text = shapes.spell(op, util.merge(shape.fields, spelled)) }
    end)
end

---A shape with each combination of the choices that calls on one handle can differ in.
---@param name string
---@param fields Values
---@param fixed Values? the only values of some choices
---@return Shape[]
function shapes.calls(name, fields, fixed)
    return shapes.choices(name, fields,
        util.merge(fixed, shapes.deciding_choices(ops.get(name), fields)))
end

return shapes
