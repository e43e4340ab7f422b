-- Loads op.lua files, checks them and fills in what they imply.
local contract = require "contract"
local elements = require "elements"
local files = require "files"
local fragments = require "fragments"
local host = require "host" --[[@as Host]]
local origins = require "origins"
local util = require "util"

local ops = {}

local LIMITS = { fields = 8, tensors = 8, scalars = 4 }
local ROLES = { "prepare", "in", "out", "inout" }
local PROBE_SIZE = 70
local KEYS = [[bytes cache declarations defaults definitions edges fields flops gguf probe ranges
    reference reference_arguments requires residence scalars shapes stem summary templates tensors
    tolerance]]
local IDENTIFIER = "^[%a][%w_]*$"

---@return string[]
function ops.names()
    return util.map(files.list(""), function(name)
        return files.find(name .. "/op.lua") and name or nil
    end)
end

---@param tensor Tensor
---@param shape table<string, any>
---@return number
local function count_elements(tensor, shape)
    local count = 1
    for _, size in ipairs(tensor.dims) do
        local chunk = load("return " .. size, "=dims", "t", shape)
        local ok, value = pcall(chunk or error)
        if not ok or type(value) ~= "number" then
            util.fail("cannot work out the size '%s' of %s: write arithmetic over the fields, or "
                .. "give `bytes` and `flops` in op.lua", size, tensor.name)
        end
        count = count * math.max(value --[[@as number]], 0)
    end
    return count
end

---Fills in what a simple op may leave out.
---@param op Op
local function add_defaults(op)
    op.probe = op.probe or {}
    for _, field in ipairs(next(op.probe) and {} or op.fields) do
        if not field.choices then
            local size = math.min(field.default --[[@as integer]], PROBE_SIZE)
            op.probe[field.name] = util.round_up(math.max(size, field.min or 0),
                field.multiple or 1)
        end
    end
    local function total(weight)
        return function(shape)
            local sum = 0
            for _, tensor in ipairs(op.tensors) do
                sum = sum + count_elements(tensor, shape) * weight(tensor, shape)
            end
            return sum
        end
    end
    op.flops = op.flops or total(function(tensor)
        return tensor.role:find("out$") and 1 or 0
    end)
    op.bytes = op.bytes or total(function(tensor, shape)
        return elements[shape[tensor.type] or tensor.type].width
            * (tensor.role == "inout" and 2 or 1)
    end)
end

---@param range any
---@return boolean whether it has two ends, each a number or an expression
local function is_range(range)
    if type(range) ~= "table" or #range ~= 2 then
        return false
    end
    return not (math.type(range[1]) and math.type(range[2])) or range[1] <= range[2]
end

---@param op Op
---@return string? problem with its reference function and tolerance
local function find_reference_problem(op)
    local limits = type(op.tolerance) == "table" and op.tolerance or { absolute = op.tolerance }
    for key, limit in pairs(limits --[[@as table]]) do
        if key ~= "absolute" and key ~= "relative" or type(limit) ~= "number" or limit < 0 then
            return "`tolerance` must be a number from 0 up, or {absolute = A, relative = R}"
        end
    end
    for name, range in pairs(op.ranges or {}) do
        if not fragments.tensor(op, name) or not is_range(range) then
            return ("ranges.%s must name a tensor and be {lowest, highest}"):format(name)
        end
    end
    for _, tensor in ipairs(op.tensors) do
        if not elements[tensor.type] then
            return ("the type of %s varies, which needs a reference.c.in"):format(tensor.name)
        end
    end
    if type(op.reference) ~= "string" then
        return "`reference` must name a C file"
    end
end

---@param op Op
---@return string? problem
local function find_problem(op)
    local required = { summary = "string", fields = "table", tensors = "table", scalars = "table",
        probe = op.probe and "table", flops = op.flops and "function",
        bytes = op.bytes and "function" }
    for _, key in ipairs(util.keys(required)) do
        if type(op[key]) ~= required[key] then
            return ("`%s` must be a %s"):format(key, required[key])
        end
    end
    for _, key in ipairs(util.keys(LIMITS)) do
        if #op[key] > LIMITS[key] then
            return ("an op has at most %d %s"):format(LIMITS[key], key)
        end
        for index, item in ipairs(op[key]) do
            if type(item) ~= "table" or not tostring(item.name or ""):match(IDENTIFIER) then
                return ("%s[%d] needs a `name` that is a C identifier"):format(key, index)
            end
        end
    end
    for _, field in ipairs(op.fields) do
        if not field.choices and math.type(field.default) ~= "integer" then
            return ("field %s needs `choices` or a whole number as `default`"):format(field.name)
        elseif field.multiple and (math.type(field.multiple) ~= "integer" or field.multiple < 1
            or field.choices or field.default % field.multiple ~= 0) then
            return ("the multiple of %s must be a whole number that divides its default"):format(
                field.name)
        end
    end
    for _, tensor in ipairs(op.tensors) do
        if not util.find(ROLES, tensor.role) then
            return ("the role of %s must be one of %s"):format(
                tensor.name, table.concat(ROLES, " "))
        elseif not elements[tensor.type] and not fragments.field(op, tensor.type) then
            return ("the type of %s must be a field or one of %s"):format(
                tensor.name, table.concat(util.keys(elements), " "))
        elseif type(tensor.dims) ~= "table" or #tensor.dims > 8 then
            return ("%s needs `dims`, at most 8"):format(tensor.name)
        end
    end
    for _, scalar in ipairs(op.scalars) do
        if type(scalar.default) ~= "number" then
            return ("scalar %s needs a number as `default`"):format(scalar.name)
        end
    end
    return op.reference and find_reference_problem(op)
end

---Finds the tensor that gives a field its value: a prepared one first, as it is seen first.
---@param op Op
---@param field Field
---@return Field
local function trace_field(op, field)
    for _, role in ipairs(ROLES) do
        for _, tensor in ipairs(op.tensors) do
            local axis = util.find(tensor.dims, field.name)
            if tensor.role == role and not field.from and (axis or tensor.type == field.name) then
                field.from = tensor.name .. (axis and ("[%d]"):format(axis - 1) or ".type")
                field.prepare = role == "prepare"
            end
        end
    end
    field.prepare = field.prepare or false
    field.argument = not field.from
    field.default = field.default or field.choices[1]
    return field
end

---@param name string
---@return Op
function ops.get(name)
    local found, place = files.find(name .. "/op.lua")
    if not found or not name:match("^[^/.]+$") then
        util.usage("unknown op '%s'; the ops are %s", name, table.concat(ops.names(), ", "))
    end
    local op = files.load(name .. "/op.lua") --[[@as Op]]
    if op.name == name and op.prepared ~= nil then
        return op
    end
    op.scalars, op.templates = op.scalars or {}, op.templates or {}
    local problem = not name:match(IDENTIFIER) and "the folder's name must be a C identifier"
        or util.unknown_key(op, KEYS) or find_problem(op)
    if problem then
        util.fail("%s: %s", place, problem)
    end
    add_defaults(op)
    op.name, op.prepared = name, false
    for _, tensor in ipairs(op.tensors) do
        op.prepared = op.prepared or tensor.role == "prepare"
    end
    -- Ops may share a field's table, and each has its own source for it.
    op.fields = util.map(op.fields, function(field)
        return trace_field(op, util.merge(field))
    end)
    return op
end

---A hash of all that stored fragments assume about the op.
---@param op Op
---@return string
local function signature(op)
    local parts = util.names(op.scalars)
    for _, field in ipairs(op.fields) do
        parts[#parts + 1] = ("%s %s %s"):format(
            field.name, field.prepare, table.concat(field.choices or {}, " "))
    end
    for _, tensor in ipairs(op.tensors) do
        parts[#parts + 1] = ("%s %s %s"):format(
            tensor.role, tensor.type, table.concat(tensor.dims, ","))
    end
    return host.sha256(table.concat(parts, "\n")):sub(1, 16)
end

---The op as C sees it.
---@param name string
---@return table
function ops.describe(name)
    local op = ops.get(name)
    local reference, located = origins.trace("reference", function()
        return fragments.expand(op, op.reference and "../plain/reference.c.in" or "reference.c.in",
            "TUNED_OP", {})
    end)
    return {
        name = name,
        summary = op.summary,
        contract = contract.write(op),
        reference = reference,
        located_reference = located or reference,
        signature = signature(op),
        prepared = op.prepared,
        residence = op.residence or "host",
        cache = op.cache or "hot",
        fields = op.fields,
        tensors = op.tensors,
        scalars = op.scalars,
    }
end

return ops
