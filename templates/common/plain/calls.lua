-- Calls to a user's plain function.
local derived = require "derived"
local elements = require "elements"
local files = require "files"
local fragments = require "fragments"
local reading = require "reading"
local spellings = require "spellings"
local util = require "util"

local calls = {}

---@param op Op
---@param names string[] of files or folders, from the op's folder
---@return string[] paths
local function paths(op, names)
    return util.map(names, function(name)
        return reading.join(op.name .. "/", name)
    end)
end

---@param op Op
---@param kernel PlainCall
---@param point Values
---@return Source
function calls.kernel(op, kernel, point)
    return { paths = paths(op, kernel.files), include = paths(op, kernel.include), defines = point,
        entries = kernel.launches }
end

---A function that judges takes the op's fields, scalars and tensors, unless the op lists other
---arguments, and gets halves as floats.
---@param op Op
---@param name "reference"|"check"
---@param more Argument[]
---@return Source
local function judge(op, name, more)
    local arguments = {}
    for _, field in ipairs(op.fields) do
        table.insert(arguments,
            { kind = "field", name = field.name, element = "i64", type = "int64_t" })
    end
    for _, scalar in ipairs(op.scalars) do
        local element = scalar.type or "f64"
        table.insert(arguments,
            { kind = "scalar", name = scalar.name, element = element, type = elements[element].c })
    end
    for _, tensor in ipairs(op.tensors) do
        table.insert(arguments, util.merge(tensor, { kind = "tensor", element = tensor.type }))
    end
    arguments = util.merge(op.reference_arguments or arguments)
    util.append(arguments, table.unpack(more))
    local template = op.templates[op.plain_template]
    return { paths = paths(op, { op[name] }), defines = {}, returns_text = name == "check",
        include = paths(op, template and template.helpers.plain_kernel.include or {}),
        entries = { { name = name, arguments = util.map(arguments, function(argument)
            return util.merge(argument, { element = argument.element == "f16" and "f32" or nil })
        end) } } }
end

---@param op Op
---@return Source
function calls.reference(op)
    return judge(op, "reference", {})
end

---The user's check also gets each in-out tensor as it was, and then any expected outputs.
---@param op Op
---@return Source
---@return table<string, {index: integer, state: string?}> arrays by name: the tensor, from 0
function calls.check(op)
    local more, arrays = {}, {}
    for _, state in ipairs({ "initial", op.judge ~= "check" and "expected" or nil }) do
        for index, tensor in ipairs(op.tensors) do
            arrays[tensor.name] = { index = index - 1 }
            if tensor.role == "inout" or tensor.role == "out" and state == "expected" then
                local name = state .. "_" .. tensor.name
                arrays[name] = { index = index - 1, state = state }
                more[#more + 1] = { kind = "tensor", name = name, element = tensor.type, dims = {} }
            end
        end
    end
    return judge(op, "check", more), arrays
end

---The configuration whose results stand in for answers: the valid point nearest to the default, on
---a device that limits nothing.
---@param op Op
---@return PlainCall
---@return Values point
function calls.default(op)
    local families, sizes, needed = require "families", {}, {}
    for _, field in ipairs(op.fields) do
        sizes[field.name], needed[field.name] = field.default, field.multiple
    end
    local backend = op.templates[op.plain_template].backend
    local templates = families.templates(op, backend --[[@as Backend]])
    local template = util.merge(templates[util.find(util.names(templates), op.plain_template)])
    template.suits = nil
    local family = families.of(template, sizes, { backend = backend, name = "", vendor = "",
        type = "gpu", features = {}, max_group = 1 << 30, local_memory = 1 << 30, memory = 1 << 40,
        max_alloc = 1 << 40, compute_units = 1, subgroup_size = 0, threads = 1, l1 = 1 << 30,
        l2 = 1 << 30, l3 = 1 << 30 })[1]
    local point, constraint = require("multiples").narrow(family, needed):nearest()
    if not point then
        util.fail("%s has no default configuration: no point meets `%s`", op.name, constraint)
    end
    ---@cast point Values
    point.isa = nil
    return template.helpers.plain_kernel, point
end

---The C for each scalar's value under a pattern. A second value shows a variant that ignores the
---scalar, or takes it for another. It stays near the default, for which the tolerance was chosen,
---and whole if that is.
---@param op Op
---@return table<string, string>
function calls.scalar_values(op)
    local PATTERN, values, taken = require("edges").PATTERN, {}, {}
    for _, scalar in ipairs(op.scalars) do
        local range, value = op.ranges and op.ranges[scalar.name], scalar.default
        local is_whole = math.tointeger(value) ~= nil
        local other = not is_whole and 0.75 * value or value > 1 and value - 1
            or (value == 0 or value == 1) and 2 or value - 1
        while taken[other] or other == value do
            other = is_whole and other + 1 or 0.75 * other
        end
        taken[other] = true
        values[scalar.name] = ("trial->pattern & %d ? %s : %s"):format(
            scalar.type and PATTERN.other_integers or PATTERN.other_scalars,
            range and range[range[1] == value and 2 or 1] or other, value)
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

---How a text reaches the call's values.
---@class Scope
---@field op Op
---@field field fun(name: string): string
---@field scalar? fun(name: string): string
---@field point? Values the parameters that it may name

---Turns an expression of op.lua into C.
---@param scope Scope
---@param expression string|number
---@return string
function calls.expression(scope, expression)
    local op, point, text = scope.op, scope.point, require("contract").divisions(expression)
    return "(" .. derived.replace_names(text, function(name)
        if point and point[name] then
            return "(" .. point[name] .. ")"
        elseif fragments.field(op, name) then
            return scope.field(name)
        elseif not scope.scalar or not util.find(util.names(op.scalars), name) then
            util.fail("%s: in '%s', %s is no size%s", files.locate(op.name .. "/op.lua", text),
                text, name, point and " or parameter" or "")
        end
        return assert(scope.scalar)(name)
    end) .. ")"
end

---@param scope Scope
---@param argument Argument a number
---@return string[] lanes in C, each cast to its type
function calls.lanes(scope, argument)
    return util.map(argument.values or { argument.name }, function(value)
        return ("(%s)%s"):format(argument.type, argument.kind == "value"
            and calls.expression(scope, value) or scope[argument.kind](value))
    end)
end

---Defines value_INDEX as an array, which is how OpenCL takes any number and C a vector.
---@param scope Scope
---@param argument Argument
---@param index integer
---@return string
function calls.definition(scope, argument, index)
    return ("%s value_%d[%d] = {%s};"):format(argument.type, index,
        spellings.room(argument.lanes or 1), table.concat(calls.lanes(scope, argument), ", "))
end

---@param scope Scope
---@param argument Argument an array
---@return string bytes in C
function calls.bytes(scope, argument)
    return ("(size_t)(%d%s)"):format(elements[argument.element].width,
        table.concat(util.map(argument.dims, function(size)
            return (" * tuned_max(0, %s)"):format(calls.expression(scope, size))
        end)))
end

---Calls a C function of the user's.
---@param scope Scope
---@param entry {name: string, arguments: Argument[]}
---@param symbol fun(name: string): string
---@param array fun(name: string): string the C for an array's address
---@param opening string? text before the call
---@return string
function calls.statement(scope, entry, symbol, array, opening)
    local lines = {}
    local list = util.map(entry.arguments, function(argument, index)
        lines[#lines + 1] = argument.lanes and calls.definition(scope, argument, index)
        local address = argument.dims and array(argument.name)
            or argument.lanes and "value_" .. index
        return address and ("%s(%s)"):format(symbol("any_pointer"), address)
            or calls.lanes(scope, argument)[1]
    end)
    lines[#lines + 1] = ("%s%s(%s);"):format(opening or "", symbol("own_" .. entry.name),
        table.concat(list, ", "))
    return #lines == 1 and lines[1] or "{\n    " .. table.concat(lines, "\n    ") .. "\n}"
end

return calls
