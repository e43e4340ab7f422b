-- The arguments of the one call that `tune run` makes.
local fragments = require "fragments"
local ops = require "ops"
local shapes = require "shapes"
local util = require "util"

local call = {}

---Parts the text of --shape into fields and scalars. A field that names a type and is not given
---follows the files: float64 if any of them is, else the first one's type that the op has.
---@param name string of the op
---@param text string?
---@param types table<string, string> of the files, by tensor
---@param saved table<string, string>? the fields that a saved handle names, if one is loaded
---@return {shape: string, given: table<string, string>, scalars: (number|{bits: integer})[]}
function call.parse(name, text, types, saved)
    local op, given = ops.get(name), util.parse_assignments(text, "shape")
    local scalars = util.map(op.scalars, function(scalar)
        local written = given[scalar.name]
        local value = tonumber(written or scalar.default or 0)
        if not value or math.abs(value) == math.huge then
            util.usage("%s=%s: not a finite number", scalar.name, written)
        elseif written and scalar.type then
            value = util.parse_integer(written, scalar.type)
                or util.usage("%s=%s: not a whole number that fits %s", scalar.name, written,
                    scalar.type)
        end
        given[scalar.name] = nil
        return fragments.packed_type(scalar) and { bits = value } or value
    end)
    local found = util.merge(saved)
    for _, tensor in ipairs(op.tensors) do
        local field, own = fragments.field(op, tensor.type), types[tensor.name]
        if field and util.find(field.choices, own) and (own == "f64" or not found[field.name]) then
            found[field.name] = own
        end
        if tensor.optional and own then
            found[tensor.optional] = 1
        end
    end
    for _, field in ipairs(saved and op.fields or {}) do
        local asked, own = given[field.name], found[field.name]
        if field.prepare and asked and own and asked ~= own then
            util.usage("--shape gives %s=%s, but the saved handle has %s", field.name, asked, own)
        end
    end
    return { shape = util.assignments(util.merge(found, given)), given = given, scalars = scalars }
end

---@param name string of the op
---@param values integer[] as in tuned_call
---@param has_run boolean else only the fields of prepare have values
---@return string shape in its canonical form
function call.spell(name, values, has_run)
    local op, fields = ops.get(name), {}
    for index, field in ipairs(op.fields) do
        local value = values[index]
        if has_run or field.prepare then
            fields[field.name] = fragments.is_named(field) and field.choices[value + 1] or value
        end
    end
    return shapes.spell(op, fields)
end

return call
