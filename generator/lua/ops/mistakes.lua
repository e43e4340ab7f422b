-- Finds what is wrong with the table of an op or a template, before anything relies on it.
local answers = require "answers"
local contract = require "contract"
local elements = require "elements"
local fragments = require "fragments"
local LIMITS = require("limits").MOST
local util = require "util"

local mistakes = {}

mistakes.ROLES = { "prepare", "in", "out", "inout" }

local MEMBER_KEYS = {
    fields = [[argument choices default edge_limit from max min multiple name optional prepare
        range]],
    tensors = "dims flat in_place name optional padded read_if role type",
    scalars = "default name type" }
local CHOICES = { residence = { "host", "device" }, cache = { "hot", "cold" } }
local KEYS = [[answers bytes cache check declarations defaults definitions edges fields flops gguf
    index inputs other_data plain_template probe ranges reference reference_arguments requires
    residence scalars shapes stem summary templates tensors tolerance trust_default]]
local PARAMETERS = { "ctx", "handle", "hints" }
local IDENTIFIER = "^[%a][%w_]*$"

local COMPUTED = "table or function"
local OP_KINDS = { summary = "string", fields = "table", tensors = "table", scalars = "table",
    probe = "table", flops = "function", bytes = "function", ranges = "table", edges = COMPUTED,
    defaults = "table", gguf = "function", stem = "string", declarations = "string",
    definitions = "string", other_data = "number", check = "string", trust_default = "boolean",
    index = "table" }
local MEMBER_KINDS = { choices = "table", min = "number", max = "number", from = "string",
    in_place = "table", range = "table", edge_limit = "number" }
local TEMPLATE_KINDS = { params = COMPUTED, default = COMPUTED, starts = COMPUTED,
    landmarks = "table", helpers = "table", needs = "table", uses = "table", suits = "function",
    source = "string", specialise = "table or boolean", leads = "function",
    multiples = "table", serves = "table" }

---Names that --params or a template's text has a meaning for already.
local RESERVED = { "isa", "cores", "template", "point", "op", "device", "shape", "field", "fields",
    "tensor", "scalar", "symbol", "is", "each", "tree", "plus", "block", "include", "program",
    "arguments" }

---@param list any
---@param kind string
---@return boolean
local function is_list_of(list, kind)
    return util.is_table_of(list, kind) and (#list > 0 or not next(list))
end

---@param list any
---@return boolean whether it holds only numbers and text
local function are_values(list)
    for _, value in pairs(type(list) == "table" and list or { false }) do
        if type(value) ~= "number" and type(value) ~= "string" then
            return false
        end
    end
    return true
end

---@param list table
---@return boolean whether it holds only numbers that fit an int, or only names
local function are_choices(list)
    for _, choice in pairs(list) do
        local fits = math.type(choice) == "integer" and math.abs(choice) < 1 << 31
            or type(choice) == "string" and choice:find("^[%w_]+$")
        if not fits or type(choice) ~= type(list[1]) then
            return false
        end
    end
    return #list > 0
end

---@param map table
---@param kinds table<string, string> the Lua types that each key may have, if it is there
---@return string? problem
local function wrong_kind(map, kinds)
    for _, key in ipairs(util.keys(kinds)) do
        if map[key] ~= nil and not kinds[key]:find(type(map[key]), 1, true) then
            return ("`%s` must be a %s"):format(key, kinds[key])
        end
    end
end

---@param range any
---@return boolean whether it has two ends, each a number or an expression
local function is_range(range)
    if type(range) ~= "table" or #range ~= 2 then
        return false
    end
    return not (math.type(range[1]) and math.type(range[2])) or range[1] <= range[2]
end

---@param field Field
---@return boolean whether it is a size, and its range lies within its limits
local function has_sound_range(field)
    local range = field.range or {}
    local least, most = math.tointeger(range[1]), math.tointeger(range[2])
    return not field.choices and #range == 2 and least ~= nil and most ~= nil and least <= most
        and least >= math.max(field.min or 1, 1) and most <= (field.max or contract.MAX_SIZE)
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
        local is_named = fragments.tensor(op, name) or util.find(util.names(op.scalars), name)
        if not is_named or not is_range(range) then
            return ("ranges.%s must name a tensor or scalar and be {lowest, highest}"):format(name)
        end
    end
    for _, tensor in ipairs(op.tensors) do
        if not elements[tensor.type] then
            return ("the type of %s varies, which needs a reference.c.in"):format(tensor.name)
        end
    end
    if type(op.reference or "") ~= "string" then
        return "`reference` must name a C file"
    end
    return answers.find_problem(op)
end

---@param op Op
---@return string? problem
local function find_problem(op)
    -- False stands for a key that may not be left out.
    local whole = util.merge({ summary = false, fields = false, tensors = false }, op)
    local mismatch = wrong_kind(whole, OP_KINDS)
    if mismatch then
        return mismatch
    end
    for _, key in ipairs(util.keys(LIMITS)) do
        if #op[key] > LIMITS[key] then
            return ("an op has at most %d %s"):format(LIMITS[key], key)
        end
        local named = {}
        for index, item in ipairs(op[key]) do
            if type(item) ~= "table" or type(item.name) ~= "string"
                or not item.name:match(IDENTIFIER) then
                return ("%s[%d] needs a `name` that is a C identifier"):format(key, index)
            end
            local problem = named[item.name] and "the name is used twice"
                or util.find(PARAMETERS, item.name) and "the header's functions use this name"
                or util.unknown_key(item, MEMBER_KEYS[key]) or wrong_kind(item, MEMBER_KINDS)
            if problem then
                return item.name .. ": " .. problem
            end
            named[item.name] = true
        end
    end
    for _, field in ipairs(op.fields) do
        if field.choices and not are_choices(field.choices) then
            return ("the choices of %s must be a list of whole numbers, or of names made of "
                .. "letters, digits and _"):format(field.name)
        elseif field.choices and field.default and not util.find(field.choices, field.default) then
            return ("the default of %s is not among its choices"):format(field.name)
        elseif not field.choices and math.type(field.default) ~= "integer" then
            return ("field %s needs `choices` or a whole number as `default`"):format(field.name)
        elseif field.multiple and (math.type(field.multiple) ~= "integer" or field.multiple < 1
            or field.choices or field.default % field.multiple ~= 0) then
            return ("the multiple of %s must be a whole number that divides its default"):format(
                field.name)
        elseif field.range and not has_sound_range(field) then
            return ("the range of %s must be {least, most}: whole numbers from 1 up, within the "
                .. "`min` and `max` of a size"):format(field.name)
        end
    end
    local has_output = false
    for _, tensor in ipairs(op.tensors) do
        if not util.find(mistakes.ROLES, tensor.role) then
            return ("the role of %s must be one of %s"):format(
                tensor.name, table.concat(mistakes.ROLES, " "))
        elseif not elements[tensor.type] and not fragments.field(op, tensor.type) then
            return ("the type of %s must be a field or one of %s"):format(
                tensor.name, table.concat(util.keys(elements), " "))
        elseif not are_values(tensor.dims) or #tensor.dims > 8 then
            return ("%s needs `dims`, a list of up to 8 sizes"):format(tensor.name)
        end
        has_output = has_output or tensor.role:find("out$") ~= nil
    end
    if not has_output then
        return "no tensor is `out` or `inout`, so there would be nothing to check"
    end
    for _, scalar in ipairs(op.scalars) do
        if type(scalar.default) ~= "number" then
            return ("scalar %s needs a number as `default`"):format(scalar.name)
        elseif scalar.type and (not elements[scalar.type] or elements[scalar.type].real
            or math.type(scalar.default) ~= "integer") then
            return ("scalar %s: a `type` is an integer one, such as i32, and needs a whole "
                .. "`default`"):format(scalar.name)
        end
    end
    if op.reference or op.answers or op.check then
        return find_reference_problem(op)
    end
    return op.inputs and "`inputs` need a `reference`, `answers` or a `check`" or nil
end

---@param op Op
---@return string? problem with the keys that may be left out
local function find_setting_problem(op)
    for _, key in ipairs(util.keys(CHOICES)) do
        if op[key] and not util.find(CHOICES[key], op[key]) then
            return ("`%s` must be %s"):format(key, table.concat(CHOICES[key], " or "))
        end
    end
    if not is_list_of(op.shapes or {}, "string") then
        return '`shapes` must be a list such as { "n=100", "n=5000" }'
    end
    local rules = op.requires or {}
    for _, rule in ipairs(is_list_of(rules, "table") and rules or { {} }) do
        if type(rule.holds) ~= "string" or type(rule.message) ~= "string" then
            return '`requires` must be a list of such as { holds = "k <= n", message = "..." }'
        end
    end
end

---@param op Op
---@return string? problem with its optional fields and tensors
local function find_optional_problem(op)
    local switch
    for _, field in ipairs(op.fields) do
        local first = field.choices and field.choices[1]
        if field.optional and (not first or (field.default or first) ~= first) then
            return ("%s is optional, so it needs `choices`, the default first"):format(field.name)
        end
    end
    for _, tensor in ipairs(op.tensors) do
        local field = fragments.field(op, tensor.optional)
        switch = switch or field
        if tensor.optional and not (tensor.role == "in" and #tensor.dims > 0 and field
            and field == switch and field.optional and not field.prepare
            and table.concat(field.choices, " ") == "0 1") then
            return ("%s is optional, so it must be an `in` tensor with dims, and name the op's one "
                .. "optional field for that, with the choices { 0, 1 }"):format(tensor.name)
        end
    end
end

---@param op Op
---@return string? problem with its `index`
local function find_index_problem(op)
    local ids, mask = fragments.tensor(op, op.index.ids), fragments.tensor(op, op.index.mask)
    local prepared = util.map(op.tensors, function(tensor)
        return tensor.role == "prepare" and tensor or nil
    end)
    local count = #prepared == 1 and not prepared[1].flat and prepared[1].dims[1]
    if not count or not fragments.field(op, tostring(count)) then
        return "an index has one `prepare` tensor, whose first size is a field"
    elseif not ids or ids.role ~= "out" or ids.type ~= "i64" then
        return "index.ids must name an `out` tensor of i64"
    elseif not mask or not mask.optional or mask.type ~= "u8"
        or table.concat(mask.dims, " ") ~= count then
        return ("index.mask must name an optional tensor of u8 with the dims { %q }"):format(count)
    end
    for _, tensor in ipairs(op.tensors) do
        local others = table.concat(tensor.dims, " ", tensor == prepared[1] and 2 or 1)
        if tensor ~= mask and (tensor.optional or others:find("%f[%w_]" .. count .. "%f[^%w_]"))
        then
            return ("in an index, %s may neither be optional nor depend on %s"):format(tensor.name,
                count)
        end
    end
end

---@param name string
---@param op Op
---@return string? problem
function mistakes.in_op(name, op)
    return not name:match(IDENTIFIER) and "the folder's name must be a C identifier"
        or util.unknown_key(op, KEYS) or find_problem(op) or find_setting_problem(op)
        or find_optional_problem(op) or op.index and find_index_problem(op)
end

---@param template Template|Kernel
---@return string? problem
function mistakes.in_template(template)
    if not is_list_of(template.constraints or {}, "string") then
        return "`constraints` must be a list of Lua expressions, each in quotes"
    elseif type(template.starts) == "table" and not is_list_of(template.starts, "table") then
        return "`starts` must be a list of points, such as { { unroll = 4 } }"
    elseif not util.is_table_of(template.landmarks or {}, "table") then
        return "`landmarks` must name points, such as { plain = { unroll = 1 } }"
    elseif not are_values(template.multiples or {}) then
        return '`multiples` must give sizes a number or an expression, as in { n = "TILE" }'
    end
    return wrong_kind(template, TEMPLATE_KINDS)
end

---@param lists table<any, any> a template's params
---@return string? problem
function mistakes.in_params(lists)
    for name, values in pairs(lists) do
        if type(name) ~= "string" or type(values) ~= "table" or #values < 1 or #values > 255 then
            return ("parameter %s needs a name and a list of 1 to 255 values, as in "
                .. "unroll = { 1, 2, 4 }"):format(name)
        elseif util.find(RESERVED, name) then
            return ("the name `%s` is taken, so no parameter can have it"):format(name)
        elseif not are_values(values) then
            return ("the values of %s must be numbers or text; for a switch, use 0 and 1")
                :format(name)
        end
    end
end

return mistakes
