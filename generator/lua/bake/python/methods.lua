-- The parameters, types and docstrings of an op's Python calls.
local names = require "python.names"
local util = require "util"

local methods = {}

---@class Parameter
---@field name string
---@field kind "tensor"|"field"|"scalar"|"value"|"out"|"hints"|"keeps_input"|"context"
---@field type string
---@field index? integer
---@field default? string in Python; without one it is required
---@field stub_default? string in its place, where the type does not have the default
---@field doc? string

---One overload in the stubs.
---@class Form
---@field result string
---@field types table<string, string> in place of the parameters' own, by kind
---@field needs table<string, boolean> the kinds that lose their default

---@class Method
---@field name string "prepare" for a constructor, and "run" for a function
---@field is_of_class boolean?
---@field title string what errors call it
---@field parameters Parameter[]
---@field required integer
---@field positional integer
---@field text_signature string as `inspect.signature` reads it
---@field doc string
---@field forms Form[]

methods.CONTEXT = { name = "context", kind = "context", type = "Context | None",
    default = "None", doc = "where it runs, if not in default_context()" }
local KEEPS_INPUT = { name = "keeps_input", kind = "keeps_input", type = "bool", default = "False",
    doc = "promises that the input will not change, so that it need not be copied" }
local KINDS = { f = "float", i = "int", u = "uint" }

---@param choice PythonChoice
---@return string
local function literal(choice)
    return choice.name and "'" .. choice.name .. "'" or tostring(choice.code)
end

---@param field PythonField
---@param spell fun(choice: PythonChoice): string
---@return string[]
local function baked(field, spell)
    return util.map(field.choices or {}, function(choice)
        return choice.is_baked and spell(choice) or nil
    end)
end

---@param field PythonField
---@return string
function methods.type_of(field)
    return field.choices and field.choices[1].name
        and ("_typing.Literal[%s]"):format(table.concat(baked(field, literal), ", ")) or "int"
end

---@param op PythonOp
---@param tensor PythonTensor
---@return string[] dtypes NumPy's names of the types that it may have
function methods.dtypes(op, tensor)
    local types = tensor.type and { tensor.type }
        or baked(op.fields[tensor.type_field + 1], function(choice)
            return choice.type --[[@as string]]
        end)
    return util.map(types, function(name)
        return (name:gsub("^%a", KINDS))
    end)
end

---@param op PythonOp
---@param tensor PythonTensor
---@return string type of a NumPy array that is made for it
function methods.array_type(op, tensor)
    local types = methods.dtypes(op, tensor)
    return ("_npt.NDArray[%s]"):format(#types == 1 and "_numpy." .. types[1] or "_typing.Any")
end

---@param op PythonOp
---@param tensor PythonTensor
---@return string
local function outline(op, tensor)
    return table.concat(methods.dtypes(op, tensor), " or ") .. " " .. tensor.dims
end

---@param op PythonOp
---@param tensor PythonTensor
---@return Parameter
local function tensor_parameter(op, tensor)
    local is_updated = tensor.role == "updated"
    return { name = tensor.name, kind = "tensor", index = tensor.index,
        type = is_updated and "_Array" .. util.find(op.written, tensor) or "_Input",
        doc = outline(op, tensor) .. (is_updated and ", updated in place" or "") }
end

---@param op PythonOp
---@param tensor PythonTensor
---@return Parameter
local function optional_parameter(op, tensor)
    local is_mask = op.rows and op.rows.mask_tensor == tensor.index
    return { name = tensor.name, kind = "tensor", index = tensor.index, type = "_Input | None",
        default = "None", doc = is_mask and "bool [next_id], True for the ids that may be returned"
            or outline(op, tensor) .. ", optional" }
end

---@param field PythonField
---@return Parameter
local function field_parameter(field)
    local parameter = { name = field.name, kind = "field", index = field.index,
        type = methods.type_of(field),
        doc = field.choices and "one of " .. table.concat(baked(field, literal), ", ") }
    if field.source == "outputs" then
        parameter.type, parameter.default = parameter.type .. " | None", "None"
        parameter.doc = parameter.doc or "needed unless out is given"
        return parameter
    end
    for _, choice in ipairs(field.choices or {}) do
        if choice.code == field.code then
            parameter.default = literal(choice)
            parameter.stub_default = not choice.is_baked and "..." or nil
        end
    end
    return parameter
end

---@param number number
---@return string
local function real(number)
    return number ~= number and "None" or math.abs(number) == math.huge
        and (number < 0 and "-1e999" or "1e999") or tostring(number + 0.0)
end

---Tensors, then sizes that are required, other sizes and choices.
---@param op PythonOp
---@param at_prepare boolean
---@return Parameter[]
local function positional_parameters(op, at_prepare)
    local list = util.map(op.tensors, function(tensor)
        return tensor.is_prepared == at_prepare and tensor.role ~= "output"
            and not tensor.switch_field and tensor_parameter(op, tensor) or nil
    end)
    for _, group in ipairs({ "caller", "outputs", "choices" }) do
        for _, field in ipairs(op.fields) do
            if field.is_prepared == at_prepare and field.source ~= "inputs"
                and field.source ~= "switch"
                and (field.choices and "choices" or field.source) == group then
                list[#list + 1] = field_parameter(field)
            end
        end
    end
    return list
end

---@param types string[]
---@return string
local function one_or_tuple(types)
    return #types == 1 and types[1] or ("tuple[%s]"):format(table.concat(types, ", "))
end

---A call returns the very arrays that it was given, and otherwise NumPy's.
---@param op PythonOp
---@return Form[]
local function run_forms(op)
    local function given(tensor)
        return "_Array" .. util.find(op.written, tensor)
    end
    local function made(tensor)
        return tensor.role == "updated" and given(tensor) or methods.array_type(op, tensor)
    end
    return { { result = one_or_tuple(util.map(op.written, made)), types = {}, needs = {} },
        #op.outputs > 0 and { result = one_or_tuple(util.map(op.written, given)),
            types = { out = one_or_tuple(util.map(op.outputs, given)) }, needs = { out = true } }
        or nil }
end

---@param op PythonOp
---@return Parameter[]
local function run_keywords(op)
    local list = util.map(op.tensors, function(tensor)
        return tensor.switch_field and optional_parameter(op, tensor)
    end)
    for index, scalar in ipairs(op.scalars) do
        list[#list + 1] = { name = scalar.name, kind = "scalar", index = index - 1,
            type = scalar.type and "int" or "float",
            default = scalar.type == "u64" and scalar.default < 0 and scalar.bits
                or scalar.type and tostring(scalar.default) or real(scalar.default),
            stub_default = "..." }
    end
    local outputs = table.concat(util.names(op.outputs), ", ")
    local doc = #op.outputs > 1 and "a tuple of arrays to write (" .. outputs .. ") to"
        or "the array to write " .. outputs .. " to"
    for _, tensor in ipairs(op.outputs) do
        doc = doc .. (tensor.read_if and ("; %s is also read unless %s is 0"):format(tensor.name,
            op.scalars[tensor.read_if + 1].name) or "")
    end
    list[#list + 1] = #op.outputs > 0
        and { name = "out", kind = "out", type = "None", default = "None", doc = doc } or nil
    list[#list + 1] = not op.is_prepared and methods.CONTEXT or nil
    return list
end

---@param op PythonOp
---@return Parameter
function methods.hints(op)
    local keys = util.map(op.fields, function(field)
        return not field.is_prepared and not field.choices and "'" .. field.name .. "'" or nil
    end)
    keys[#keys + 1] = "'calls'"
    return { name = "hints", kind = "hints", type = "dict[str, int] | None", default = "None",
        doc = "what to expect of the calls to come, by " .. table.concat(keys, ", ") }
end

---@class Draft
---@field name string
---@field is_of_class? boolean
---@field summary string
---@field positional Parameter[]
---@field keywords Parameter[]
---@field returns? string[] lines of the docstring
---@field forms Form[]

---@param op PythonOp
---@param draft Draft
---@return Method
function methods.complete(op, draft)
    local is_member = op.is_prepared and draft.name ~= "prepare"
    local list = { table.unpack(draft.positional) }
    util.append(list, table.unpack(draft.keywords))
    local method = { name = draft.name, is_of_class = draft.is_of_class, parameters = list,
        positional = #draft.positional, required = 0, forms = draft.forms,
        title = op.python_name .. (is_member and "." .. draft.name or "") }

    local claim = names.scope("cls context hints keeps_input out self")
    local written = { is_member and (draft.is_of_class and "$type" or "$self") or nil }
    local doc = { draft.summary, "" }
    for index, parameter in ipairs(list) do
        parameter.name = parameter.index and claim(parameter.name) or parameter.name
        method.required = method.required + (parameter.default and 0 or 1)
        written[#written + 1] = index == method.positional + 1 and "*" or nil
        written[#written + 1] = parameter.name
            .. (parameter.default and "=" .. parameter.default or "")
        doc[#doc + 1] = parameter.doc and parameter.name .. ": " .. parameter.doc or nil
    end
    if draft.returns then
        util.append(doc, "", "Returns", "    " .. table.concat(draft.returns, "\n    "))
    end
    method.text_signature = ("%s(%s)"):format(is_member and draft.name or op.python_name,
        table.concat(written, ", "))
    method.doc = table.concat(doc, "\n")
    return method
end

---@param result string
---@return Form[]
function methods.one_form(result)
    return { { result = result, types = {}, needs = {} } }
end

---@param op PythonOp without its methods
---@return Method[]
function methods.of(op)
    local run = methods.complete(op, { name = "run", summary = op.summary, forms = run_forms(op),
        positional = positional_parameters(op, false), keywords = run_keywords(op),
        returns = util.map(op.written, function(tensor)
            return tensor.name .. ": " .. outline(op, tensor)
        end) })
    return op.is_prepared and { methods.complete(op, { name = "prepare", summary = op.summary,
        forms = methods.one_form(op.python_name), positional = positional_parameters(op, true),
        keywords = { methods.hints(op), KEEPS_INPUT, methods.CONTEXT } }), run } or { run }
end

return methods
