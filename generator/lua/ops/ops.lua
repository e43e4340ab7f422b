-- Loads op.lua files, checks them and fills in what they imply.
local answers = require "answers"
local contract = require "contract"
local elements = require "elements"
local files = require "files"
local fragments = require "fragments"
local host = require "host" --[[@as Host]]
local mistakes = require "mistakes"
local origins = require "origins"
local util = require "util"

local ops = {}

local PROBE_SIZE = 70

---@return string[]
function ops.names()
    return util.map(files.list(""), function(name)
        return files.find(name .. "/op.lua") and name or nil
    end)
end

---The functions of fragment.h that `dims` may call.
local FUNCTIONS = { __index = { tuned_min = math.min, tuned_max = math.max,
    tuned_div_up = function(a, b) return -(-a // b) end } }

---@param size string|integer
---@param shape table<string, any>
---@return number?
local function evaluate(size, shape)
    local chunk = load("return " .. size, "=dims", "t", setmetatable(util.merge(shape), FUNCTIONS))
    local ok, value = pcall(chunk or error)
    return ok and math.type(value) and value or nil
end

---@param op Op
---@param tensor Tensor
---@param shape table<string, any>
---@return number
local function count_elements(op, tensor, shape)
    local count = shape[tensor.optional] == 0 and 0 or 1
    for _, size in ipairs(tensor.dims) do
        local value = evaluate(size, shape)
        if not value then
            util.fail("%s: cannot work out the size '%s' of %s: write arithmetic over %s, or give "
                .. "`bytes` and `flops`", files.locate(op.name .. "/op.lua", tensor.name), size,
                tensor.name, table.concat(util.names(op.fields), ", "))
        end
        count = count * math.max(value --[[@as number]], 0)
    end
    return count
end

---Rounds a probe's sizes up. Those that a requirement ties to one that grows, as a leading
---dimension is tied to a row's length, grow alike unless their defaults are smaller.
---@param op Op
---@param sizes Values changed in place
---@param multiples table<string, integer> beside the op's own
function ops.round_probe(op, sizes, multiples)
    local steps, has_grown = {}, {}
    for _, field in ipairs(op.fields) do
        local name = field.name
        if sizes[name] and not field.choices then
            steps[name] = util.lcm(field.multiple or 1, multiples[name] or 1)
            has_grown[name] = sizes[name] % steps[name] ~= 0
            sizes[name] = util.round_up(sizes[name] --[[@as integer]], steps[name])
        end
    end
    for _, requirement in ipairs(op.requires or {}) do
        local tied, step, largest = {}, 1, 0
        for name in requirement.holds:gmatch("[%a_][%w_]*") do
            tied[#tied + 1], step = steps[name] and name, util.lcm(step, steps[name] or 1)
            largest = math.max(largest, has_grown[name] and sizes[name] --[[@as integer]] or 0)
        end
        for _, name in ipairs(largest > 0 and tied or {}) do
            local size = util.round_up(largest, step)
            sizes[name] = size <= assert(fragments.field(op, name)).default
                and math.max(size, sizes[name] --[[@as integer]]) or sizes[name]
        end
    end
end

---Fills in what a simple op may leave out.
---@param op Op
local function add_defaults(op)
    op.probe = op.probe or {}
    for _, field in ipairs(next(op.probe) and {} or op.fields) do
        if not field.choices then
            local size = math.min(field.default --[[@as integer]], PROBE_SIZE)
            op.probe[field.name] = math.max(size, field.min or 0)
        end
    end
    ops.round_probe(op, op.probe, {})
    local function total(weight)
        return function(shape)
            local sum = 0
            for _, tensor in ipairs(op.tensors) do
                sum = sum + count_elements(op, tensor, shape) * weight(tensor, shape)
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

---Finds the tensor that gives a field its value: a prepared one first, as it is seen first.
---@param op Op
---@param field Field
---@return Field
local function trace_field(op, field)
    for _, role in ipairs(mistakes.ROLES) do
        for _, tensor in ipairs(op.tensors) do
            local axis = util.find(tensor.dims, field.name)
            field.is_switch = field.is_switch or tensor.optional == field.name or nil
            if tensor.role == role and not field.from and not tensor.optional
                and (axis or tensor.type == field.name) then
                field.from = tensor.name .. (axis and ("[%d]"):format(axis - 1) or ".type")
                field.prepare = role == "prepare"
            end
        end
    end
    field.prepare = field.prepare or false
    field.argument = not field.from
    field.default = field.default or field.choices[1]
    field.range = not field.choices
        and util.map(field.range or { field.default, field.default }, math.tointeger) or nil
    return field
end

---@param name string
---@return Op
function ops.get(name)
    local found, place = files.find(name .. "/op.lua")
    if not found or not name:match("^[^/.]+$") then
        util.usage("unknown op '%s'; the ops are %s%s", name, table.concat(ops.names(), ", "),
            host.read(name .. "/op.lua") and ". For the one here, add --templates " .. name or "")
    end
    local op = files.load(name .. "/op.lua") --[[@as Op]]
    if op.name == name and op.prepared ~= nil then
        return op
    end
    op.scalars, op.templates = op.scalars or {}, op.templates or {}
    local problem = mistakes.in_op(name, op)
    if problem then
        util.fail("%s: %s", place, problem)
    end
    answers.complete(op)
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

---The edges that op.lua lists for these choices, each of sizes over the probe's.
---@param op Op
---@param fields Values
---@return Values[]
function ops.edges(op, fields)
    local edges = util.resolve(op.edges, fields) or {}
    if not util.is_table_of(edges, "table") or op.edges and #edges == 0 then
        util.fail("%s/op.lua: `edges` must give a list such as { { n = 1 }, { n = 3 } }", op.name)
    end
    return edges
end

---How an op judges its variants.
---@class Reference
---@field text string a fragment that defines `fill` and `check`
---@field located string the same for a compiler, with #line for a user's files
---@field files OpFile[]
---@field hash string of the text, which holds any tolerance, and of the op's own edges and files

---@type fun(name: string): Reference
ops.reference = files.once(function(name)
    local op = ops.get(name)
    local text, located = origins.trace("reference", function()
        local source = op.judge and "../plain/reference.c.in" or "reference.c.in"
        return (fragments.expand(op, source, "TUNED_OP", {}))
    end)
    local defaults, parts = {}, { text }
    for _, field in ipairs(op.fields) do
        defaults[field.name] = field.default
    end
    for _, edge in ipairs(ops.edges(op, defaults)) do
        parts[#parts + 1] = util.assignments(edge)
    end
    local own_files = answers.files(op)
    for _, file in ipairs(own_files) do
        local tensor = op.tensors[file.tensor + 1]
        local dims = util.map(tensor.dims, function(size)
            return evaluate(contract.divisions(size):gsub("/", "//"), defaults)
        end)
        parts[#parts + 1], file.dims = file.hash, #dims == #tensor.dims and dims or nil
    end
    return { text = text, located = located or text, files = own_files,
        hash = host.sha256(table.concat(parts, "\n")):sub(1, 16) }
end)

---The op as C sees it.
---@class OpDescription
---@field name string
---@field summary string
---@field contract string C that checks a call's arguments
---@field reference string
---@field located_reference string with #line directives
---@field reference_hash string
---@field files OpFile[]
---@field prepared boolean
---@field is_index boolean
---@field residence "host"|"device"
---@field cache "hot"|"cold"
---@field other_data? integer
---@field fields Field[]
---@field tensors Tensor[]
---@field scalars Scalar[]

---@param name string
---@return OpDescription
function ops.describe(name)
    local op, reference = ops.get(name), ops.reference(name)
    return {
        name = name,
        summary = op.summary,
        contract = contract.write(op),
        reference = reference.text,
        located_reference = reference.located,
        reference_hash = reference.hash,
        files = reference.files,
        prepared = op.prepared,
        is_index = op.index ~= nil,
        residence = op.residence or "host",
        cache = op.cache or "hot",
        other_data = op.other_data,
        fields = op.fields,
        tensors = op.tensors,
        scalars = op.scalars,
    }
end

return ops
