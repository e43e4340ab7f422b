-- Works out each op's Python function or class from its op.lua.
local contract = require "contract"
local fragments = require "fragments"
local methods = require "python.methods"
local members = require "python.members"
local names = require "python.names"
local util = require "util"

local interface = {}

---The module's own names, and the built-in ones that its stubs use.
local BUILT_INS = "bool classmethod dict float int memoryview object property str tuple"
local MODULE = "Context Error RuntimeError default_context " .. BUILT_INS

---@class PythonChoice
---@field name string? unless it is a number
---@field code integer
---@field is_baked boolean
---@field type string? where the field is the type of tensors

---@class PythonField
---@field name string
---@field index integer from 0, as are the others here
---@field is_prepared boolean
---@field source "caller"|"inputs"|"outputs"|"switch"
---@field is_optional boolean?
---@field expression string? C that reads it off the tensors
---@field choices PythonChoice[]?
---@field code integer its default's

---@class PythonTensor
---@field name string
---@field index integer
---@field is_prepared boolean
---@field role "input"|"updated"|"output"
---@field type string? unless a field gives it
---@field type_field integer?
---@field read_if integer? the scalar that makes an output an input too
---@field switch_field integer? says whether an optional tensor is given
---@field dims string for people

---@class PythonOp
---@field name string
---@field summary string
---@field python_name string
---@field index integer
---@field is_prepared boolean
---@field fields PythonField[]
---@field tensors PythonTensor[]
---@field scalars (Scalar|{literal: string, packed: string|0, bits: string})[]
---@field outputs PythonTensor[] those that `out` holds
---@field written PythonTensor[] those that a call returns
---@field attributes {name: string, index: integer, type: string}[]
---@field rows {rows_tensor: integer, rows_field: integer, mask_tensor: integer?}? of an index
---@field methods Method[] the constructor, if any, then the call, then a class's others

---@param op Op
---@param tensor Tensor
---@param index integer from 1
---@return PythonTensor
local function describe_tensor(op, tensor, index)
    local _, type_field = fragments.field(op, tensor.type)
    local scalar = tensor.role == "inout" and util.find(util.names(op.scalars), tensor.read_if)
    return { name = tensor.name, index = index - 1, is_prepared = tensor.role == "prepare",
        role = (scalar or tensor.role == "out") and "output"
            or tensor.role == "inout" and "updated" or "input",
        type = not type_field and tensor.type or nil, type_field = type_field,
        switch_field = tensor.optional and select(2, fragments.field(op, tensor.optional)),
        read_if = scalar and scalar - 1 or nil,
        dims = tensor.flat and "of any rank" or contract.dims(op, tensor) }
end

---A field that an output has a part in cannot be read until the caller gives it or the output.
---@param field Field
---@param tensors PythonTensor[]
---@return "caller"|"inputs"|"outputs"|"switch"
local function source_of(field, tensors)
    if field.is_switch then
        return "switch"
    end
    for name in (field.from or ""):gmatch("([%a_][%w_]*)[.[]") do
        local tensor = tensors[util.find(util.names(tensors), name)]
        if tensor and tensor.role == "output" then
            return "outputs"
        end
    end
    return field.from and "inputs" or "caller"
end

---@param op Op
---@param field Field
---@param baked Shape[] one for each combination of choices that the header has
---@return PythonChoice[]?
local function describe_choices(op, field, baked)
    local is_type = util.find(util.map(op.tensors, function(tensor)
        return tensor.type
    end), field.name)
    local values = util.map(baked, function(shape)
        return shape.fields[field.name]
    end)
    return field.choices and util.map(field.choices, function(choice)
        return { name = fragments.is_named(field) and choice or nil,
            code = fragments.code(field, choice), is_baked = util.find(values, choice) ~= nil,
            type = is_type and choice or nil }
    end)
end

---@param number number
---@return string literal in C
local function real(number)
    return number ~= number and "NAN" or math.abs(number) == math.huge
        and (number < 0 and "-INFINITY" or "INFINITY") or ("%.17g"):format(number)
end

---@param tensors PythonTensor[]
---@param ... string roles
---@return PythonTensor[]
local function with_role(tensors, ...)
    local roles = { ... }
    return util.map(tensors, function(tensor)
        return util.find(roles, tensor.role) and tensor or nil
    end)
end

---@param op Op one with `index`
---@return {rows_tensor: integer, rows_field: integer, mask_tensor: integer?}
local function describe_rows(op)
    local position = util.find(util.map(op.tensors, function(tensor)
        return tensor.role
    end), "prepare") --[[@as integer]]
    return { rows_tensor = position - 1,
        rows_field = select(2, fragments.field(op, op.tensors[position].dims[1] --[[@as string]])),
        mask_tensor = select(2, fragments.tensor(op, op.index.mask)) }
end

---@param list Op[] in the order of the header's catalog
---@param baked Shape[][] for each op, a shape of each combination of choices that the header has
---@return PythonOp[]
function interface.describe(list, baked)
    local claim = names.scope(MODULE)
    return util.map(list, function(op, position)
        local tensors = util.map(op.tensors, function(tensor, index)
            return describe_tensor(op, tensor, index)
        end)
        local described = { name = op.name, summary = op.summary, index = position - 1,
            python_name = claim(op.prepared and names.of_class(op.name) or op.name),
            is_prepared = op.prepared, tensors = tensors, outputs = with_role(tensors, "output"),
            written = with_role(tensors, "updated", "output"),
            rows = op.index and describe_rows(op) }
        described.fields = util.map(op.fields, function(field, index)
            return { name = field.name, index = index - 1, is_prepared = field.prepare,
                source = source_of(field, tensors), is_optional = field.optional,
                expression = field.from and contract.source(op, field),
                choices = describe_choices(op, field, baked[position]),
                code = fragments.code(field, field.default) }
        end)
        described.scalars = util.map(op.scalars, function(scalar)
            return util.merge(scalar, { literal = real(scalar.default),
                packed = fragments.packed_type(scalar) and "TUNED_" .. scalar.type:upper() or 0,
                bits = ("%#x"):format(scalar.type and scalar.default or 0) })
        end)
        local claim_attribute = names.scope("context run save load " .. BUILT_INS
            .. (op.index and " add remove replace get next_id" or ""))
        described.attributes = util.map(described.fields, function(field)
            return field.is_prepared and { name = claim_attribute(field.name), index = field.index,
                type = methods.type_of(field) } or nil
        end)
        described.methods = methods.of(described)
        util.append(described.methods, table.unpack(members.of(described)))
        return described
    end)
end

return interface
