-- Calls to a user's plain function.
local elements = require "elements"
local fragments = require "fragments"
local util = require "util"

local calls = {}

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

---A call. C gets arrays as `void *`, so that the function may take them as structs or vectors.
---@param name string
---@param arguments Argument[]
---@param value table<string, fun(name: string): string> the C for each kind of argument
---@return string lines
function calls.statement(name, arguments, value)
    local function call(typed)
        return ("%s(%s);"):format(name, table.concat(util.map(arguments, function(argument)
            local cast = argument.kind ~= "tensor" and argument.type
                or (typed and elements[argument.type].c or "void") .. " *"
            return ("(%s)%s"):format(cast, value[argument.kind](argument.name))
        end), ", "))
    end
    return ("#ifdef __cplusplus\n%s\n#else\n%s\n#endif"):format(call(true), call(false))
end

---Turns an expression of op.lua into C.
---@param op Op
---@param expression string|number
---@param field fun(name: string): string
---@param point? Values the parameters that it may name
---@return string
function calls.expression(op, expression, field, point)
    local text = tostring(expression):gsub("//", "/")
    return "(" .. text:gsub("%f[%w_.]([%a_][%w_]*)(%s*%(?)", function(name, after)
        if point and point[name] then
            return "(" .. point[name] .. ")" .. after
        elseif fragments.field(op, name) then
            return field(name) .. after
        elseif not after:find("%(") and not name:find("^int") and name ~= "double" then
            util.fail("%s: in '%s', %s is no size%s",
                require("files").locate(op.name .. "/op.lua", text), text, name,
                point and " or parameter" or "")
        end
    end) .. ")"
end

return calls
