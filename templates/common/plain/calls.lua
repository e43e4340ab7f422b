-- Calls to a user's plain function.
local files = require "files"
local fragments = require "fragments"
local util = require "util"

local calls = {}

---@param op Op
---@param kernel table the helper's description of a kernel
---@param point Values
---@return Source
function calls.kernel(op, kernel, point)
    return { path = op.name .. "/" .. kernel.file, defines = point, entry = kernel.name,
        arguments = kernel.arguments }
end

---The op's reference function. It takes the op's fields, scalars and tensors, unless the op lists
---other arguments, and gets halves as floats.
---@param op Op
---@return Source
function calls.reference(op)
    local arguments = {}
    for _, field in ipairs(op.fields) do
        table.insert(arguments, { kind = "field", name = field.name, type = "int64_t" })
    end
    for _, scalar in ipairs(op.scalars) do
        table.insert(arguments, { kind = "scalar", name = scalar.name, type = "double" })
    end
    for _, tensor in ipairs(op.tensors) do
        table.insert(arguments, util.merge(tensor, { kind = "tensor" }))
    end
    arguments = util.map(op.reference_arguments or arguments, function(argument)
        return argument.kind ~= "local"
            and util.merge(argument, { type = argument.type == "f16" and "f32" or nil }) or nil
    end)
    return { path = op.name .. "/" .. op.reference, defines = {}, entry = "reference",
        arguments = arguments }
end

---The C for each scalar's value under a pattern. A second value shows a variant that ignores the
---scalar, or takes it for another. It stays near the default, for which the tolerance was chosen,
---and whole if that is.
---@param op Op
---@return table<string, string>
function calls.scalar_values(op)
    local PATTERN, arguments = require("edges").PATTERN, op.reference_arguments or {}
    local values, taken = {}, {}
    for _, scalar in ipairs(op.scalars) do
        local range, value = op.ranges and op.ranges[scalar.name], scalar.default
        local argument = arguments[util.find(util.names(arguments), scalar.name)]
        local is_whole = math.tointeger(value) ~= nil
        local other = not is_whole and 0.75 * value or value > 1 and value - 1
            or (value == 0 or value == 1) and 2 or value - 1
        while taken[other] or other == value do
            other = is_whole and other + 1 or 0.75 * other
        end
        taken[other] = true
        values[scalar.name] = ("trial->pattern & %d ? %s : %s"):format(
            argument and argument.type:find("int") and PATTERN.other_integers
            or PATTERN.other_scalars, range and range[range[1] == value and 2 or 1] or other, value)
    end
    for _, tensor in ipairs(op.tensors) do
        if tensor.read_if then
            values[tensor.read_if] = ("trial->pattern & %d ? 0 : %s"):format(PATTERN.unread,
                values[tensor.read_if])
        end
    end
    return values
end

local ANY_POINTER = [[
#ifdef __cplusplus
extern "C++" {
struct NAME {
    void *address;
    explicit NAME(void *pointer) : address(pointer) {}
    template <class T> operator T *() const { return (T *)address; }
};
}
#else
TUNED_HELPER void *NAME(void *pointer) { return pointer; }
#endif]]

---Defines what `statement` passes arrays through. It fits a pointer of any type, in C++ too, so
---that the function may take them as structs or vectors.
---@param symbol fun(name: string): string
---@return string
function calls.any_pointer(symbol)
    return (ANY_POINTER:gsub("NAME", symbol("any_pointer")))
end

---@param source Source
---@param symbol fun(name: string): string
---@param value table<string, fun(name: string): string> the C for each kind of argument
---@return string
function calls.statement(source, symbol, value)
    local list = util.map(source.arguments, function(argument)
        local text = value[argument.kind](argument.name)
        return argument.kind == "tensor" and ("%s(%s)"):format(symbol("any_pointer"), text)
            or ("(%s)%s"):format(argument.type, text)
    end)
    return ("%s(%s);"):format(symbol("own_" .. source.entry), table.concat(list, ", "))
end

---Turns an expression of op.lua into C.
---@param op Op
---@param expression string|number
---@param field fun(name: string): string
---@param point? Values the parameters that it may name
---@return string
function calls.expression(op, expression, field, point)
    local text = require("contract").divisions(expression)
    return "(" .. text:gsub("%f[%w_.]([%a_][%w_]*)(%s*%(?)", function(name, after)
        if point and point[name] then
            return "(" .. point[name] .. ")" .. after
        elseif fragments.field(op, name) then
            return field(name) .. after
        elseif not after:find("%(") and not name:find("^int") and name ~= "double" then
            util.fail("%s: in '%s', %s is no size%s",
                files.locate(op.name .. "/op.lua", text), text, name,
                point and " or parameter" or "")
        end
    end) .. ")"
end

return calls
