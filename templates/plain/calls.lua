-- Calls to a user's plain function.
local util = require "util"

local calls = {}

calls.C_TYPES = { f32 = "float", f64 = "double", i64 = "int64_t", u8 = "uint8_t" }

---The arguments of the op's reference: its fields, scalars and tensors, unless it lists its own.
---@param op Op
---@return Argument[]
function calls.reference_arguments(op)
    local arguments = {}
    for _, field in ipairs(op.fields) do
        table.insert(arguments, { kind = "field", name = field.name, type = "int64_t" })
    end
    for _, scalar in ipairs(op.scalars) do
        table.insert(arguments, { kind = "scalar", name = scalar.name, type = "double" })
    end
    for _, tensor in ipairs(op.tensors) do
        table.insert(arguments, { kind = "tensor", name = tensor.name, type = tensor.type })
    end
    return util.map(op.reference_arguments or arguments, function(argument)
        return argument.kind ~= "local" and argument or nil
    end)
end

---@param arguments Argument[]
---@param value table<string, fun(name: string): string> the C for each kind of argument
---@return string list with each value cast to its type
function calls.list(arguments, value)
    return table.concat(util.map(arguments, function(argument)
        local cast = argument.kind == "tensor" and calls.C_TYPES[argument.type] .. " *"
            or argument.type
        return ("(%s)%s"):format(cast, value[argument.kind](argument.name))
    end), ", ")
end

return calls
