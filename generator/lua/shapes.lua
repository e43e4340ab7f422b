-- Shapes: parsed from the user's text, or made from an op's lists.
local contract = require "contract"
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
---@field pattern integer

---@param op Op
---@param given Values fields over the defaults, and perhaps `pattern`
---@return Shape
local function complete(op, given)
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
    return {
        text = util.assignments(fields, util.names(op.fields)),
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
    if not size or size ~= math.floor(size) then
        util.usage("%s=%s: not a whole number", field.name, text)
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
    local shape = complete(op, given)
    if shape.bytes > 2.0 ^ 60 then
        util.usage("%s %s is too large for any memory", name, shape.text)
    end
    return shape
end

---@param name string of the op
---@param text string some of its fields
---@return string[][] dims of each tensor, with these choices and the defaults of the others
function shapes.dims(name, text)
    local op, fields, codes = ops.get(name), shapes.parse(name, text).fields, {}
    for _, field in ipairs(op.fields) do
        codes[field.name] = field.choices and fragments.code(field, fields[field.name])
    end
    return contract.settled_dims(op, codes)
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
---@return Shape
function shapes.probe(name, fields)
    local op = ops.get(name)
    return complete(op, util.merge(fields, op.probe))
end

---For an op that lists none: every size at its least, and each in turn around a power of two, or
---at its first multiples.
---@param op Op
---@return Values[]
local function usual_edges(op)
    local edges = { {} }
    for _, field in ipairs(op.fields) do
        if not field.choices then
            local step = field.multiple or 1
            local least = util.round_up(math.max(field.min or 1, 1), step)
            edges[1][field.name] = least
            for _, size in ipairs(step > 1 and { least, least + step, least + 2 * step }
                or { 1, 3, 63, 64, 65 }) do
                if size >= (field.min or 0) and size <= (field.max or size) then
                    edges[#edges + 1] = { [field.name] = size }
                end
            end
        end
    end
    return edges
end

---@param name string
---@param fields Values
---@return Shape[]
function shapes.edges(name, fields)
    local op = ops.get(name)
    local edges = util.resolve(op.edges, fields) or usual_edges(op)
    if not util.is_table_of(edges, "table") or #edges == 0 then
        util.fail("%s/op.lua: `edges` must give a list such as { { n = 1 }, { n = 3 } }", name)
    end
    return util.map(edges, function(edge)
        return complete(op, util.merge(fields, op.probe, edge))
    end)
end

---@param name string
---@return Shape[]
function shapes.choices(name)
    local op = ops.get(name)
    local combinations = { {} }
    for _, field in ipairs(op.fields) do
        local longer = {}
        for _, combination in ipairs(combinations) do
            for _, choice in ipairs(field.choices or { field.default }) do
                longer[#longer + 1] = util.merge(combination, { [field.name] = choice })
            end
        end
        combinations = longer
    end
    return util.map(combinations, function(combination)
        return complete(op, combination)
    end)
end

return shapes
