-- Writes the C that describes an op's tensors and checks a call against them.
local fragments = require "fragments"
local host = require "host" --[[@as Host]]
local util = require "util"

local contract = {}

---No size may pass this, so that expressions in `dims` have room in 64 bits.
contract.MAX_SIZE = 1 << 40

---@class Writer
---@field op Op
---@field lines string[]
local Writer = {}
Writer.__index = Writer

---@param format string
---@param ... any
function Writer:add(format, ...)
    self.lines[#self.lines + 1] = format:format(...)
end

---Lua's // would begin a comment in C, where / does the same.
---@param expression string|number
---@return string
function contract.divisions(expression)
    return (tostring(expression):gsub("//", "/"))
end

---Turns an expression of op.lua into C.
---@param expression string|integer
---@return string
function Writer:c(expression)
    local op = self.op
    local text = contract.divisions(expression)
    text = text:gsub("([%a_][%w_]*)(%[?%d*%]?)", function(name, subscript)
        local axis = subscript:match("^%[(%d)%]$")
        local tensor, index = fragments.tensor(op, name)
        if tensor and axis and tensor.flat then
            return ("tuned_elements(tensors[%d])"):format(index)
        elseif tensor and axis then
            return ("tuned_dim(tensors[%d], %d, %d)"):format(index, #tensor.dims, axis)
        end
        local field, position = fragments.field(op, name)
        return field and ("shape[%d]%s"):format(position, subscript)
    end)
    return text
end

---Chooses among the values of a field that names a type: `yield` gives each one's test and result.
---@param field Field
---@param yield fun(index: integer, dtype: string): string, string|integer
---@return string
local function by_type(field, yield)
    local text = ""
    for index = #field.choices, 1, -1 do
        local test, result = yield(index - 1, "TUNED_" .. tostring(field.choices[index]):upper())
        text = text == "" and tostring(result) or ("%s ? %s : %s"):format(test, result, text)
    end
    return "(" .. text .. ")"
end

---@param tensor Tensor
---@return string
function Writer:dtype(tensor)
    local field = fragments.field(self.op, tensor.type)
    if not field then
        return "TUNED_" .. tensor.type:upper()
    end
    return by_type(field, function(index, dtype)
        return self:c(field.name) .. " == " .. index, dtype
    end)
end

---@param indent string
---@param condition string
---@param status string
---@param message string
function Writer:refuse(indent, condition, status, message)
    self:add("%sif (%s)", indent, condition)
    self:add("%s    return TUNED_OP(refuse)(TUNED_ERROR_%s, %s, reason);", indent, status,
        fragments.quote(self.op.name .. ": " .. message))
end

function Writer:describe()
    self:add("TUNED_HELPER void TUNED_OP(describe)(const int64_t *shape, int index, "
        .. "tuned_tensor *tensor) {")
    self:add("    (void)shape;")
    for index, tensor in ipairs(self.op.tensors) do
        self:add("    if (index == %d) { /* %s */", index - 1, tensor.name)
        self:add("        tensor->type = %s;", self:dtype(tensor))
        self:add("        tensor->rank = %d;", #tensor.dims)
        for axis, size in ipairs(tensor.dims) do
            self:add("        tensor->dims[%d] = %s;", axis - 1,
                self:c(tensor.optional and ("%s ? %s : 0"):format(tensor.optional, size) or size))
        end
        self:add("    }")
    end
    self:add("}\n")
end

---Whether an expression names only fields that are known at prepare.
---@param expression string
---@return boolean
function Writer:known_at_prepare(expression)
    for name in expression:gmatch("[%a_][%w_]*") do
        local field = fragments.field(self.op, name)
        if field and not field.prepare then
            return false
        end
    end
    return true
end

---@param at_prepare boolean
function Writer:limits(at_prepare)
    for _, field in ipairs(self.op.fields) do
        local value, name = self:c(field.name), field.name
        if field.prepare == at_prepare and field.choices then
            local others = util.map(field.choices, function(choice)
                return value .. " != " .. fragments.code(field, choice)
            end)
            self:refuse("    ", table.concat(others, " && "),
                "ARGUMENT", name .. " must be one of " .. table.concat(field.choices, ", "))
        elseif field.prepare == at_prepare then
            local min, max = field.min or 0, field.max or contract.MAX_SIZE
            self:refuse("    ", value .. " < " .. min, "SHAPE", name .. " must be at least " .. min)
            self:refuse("    ", value .. " > " .. max, "LIMIT", name .. " must be at most " .. max)
            if field.multiple then
                self:refuse("    ", value .. " % " .. field.multiple, "SHAPE",
                    name .. " must be a multiple of " .. field.multiple)
            end
        end
    end
    for _, requirement in ipairs(self.op.requires or {}) do
        if self:known_at_prepare(requirement.holds) == at_prepare then
            self:refuse("    ", "!(" .. self:c(requirement.holds) .. ")", "SHAPE",
                requirement.message)
        end
    end
end

function Writer:validate()
    self:add("TUNED_HELPER int TUNED_OP(validate)(const int64_t *shape, tuned_stage stage, "
        .. "const char **reason) {")
    self:add("    (void)shape, (void)reason;")
    self:limits(true)
    self:add("    if (stage == TUNED_STAGE_PREPARE)\n        return TUNED_OK;")
    self:limits(false)
    self:add("    return TUNED_OK;\n}\n")
end

---@param field Field
---@return string
function Writer:source(field)
    local _, index = fragments.tensor(self.op, field.from:match("^(.*)%.type$"))
    return not index and self:c(field.from)
        or by_type(field, function(choice, dtype)
            return ("tensors[%d]->type == %s"):format(index, dtype), choice
        end)
end

---C that reads a field off `tensors`, given the fields before it in `shape`.
---@param op Op
---@param field Field one with `from`
---@return string
function contract.source(op, field)
    return setmetatable({ op = op, lines = {} }, Writer):source(field)
end

local COMPARISONS = {
    ["=="] = function(a, b) return a == b end,
    ["!="] = function(a, b) return a ~= b end,
    ["<"] = function(a, b) return a < b end,
    ["<="] = function(a, b) return a <= b end,
    [">"] = function(a, b) return a > b end,
    [">="] = function(a, b) return a >= b end,
}

---Settles each `field ? a : b` and `field < N ? a : b`, or the like, for one choice of the field.
---@param expression string|integer
---@param name string
---@param choice integer as C has it
---@return string
local function settle(expression, name, choice)
    local text = tostring(expression):gsub("%b()", function(group)
        local inside = settle(group:sub(2, -2), name, choice)
        return inside:match("^[%w_]+$") or ("(%s)"):format(inside)
    end)
    local operator, number, yes, no =
        text:match("^" .. name .. " *([<>=!]*) *(%-?%d*) *%? *([^?:]-) *: *(.+)$")
    if operator == "" and number == "" then
        operator, number = "!=", "0"
    end
    if not COMPARISONS[operator] or not tonumber(number) then
        return text
    end
    return COMPARISONS[operator](choice, tonumber(number)) and yes or settle(no, name, choice)
end

---An expression of op.lua, without what these choices rule out.
---@param op Op
---@param fields Values
---@param expression string|integer
---@return string
function contract.settled(op, fields, expression)
    for _, field in ipairs(op.fields) do
        if field.choices then
            expression = settle(expression, field.name,
                assert(fragments.code(field, fields[field.name])))
        end
    end
    return tostring(expression)
end

---Each tensor's dims, with what depends on a choice settled.
---@param op Op
---@param fields Values
---@return string[][]
function contract.settled_dims(op, fields)
    return util.map(op.tensors, function(tensor)
        return util.map(tensor.dims, function(size)
            return contract.settled(op, fields, size)
        end)
    end)
end

---A hash of what the op promises for one combination of choices. The other choices have no part in
---it, so appending one leaves it as it is. So does adding an optional field.
---@param op Op
---@param fields Values
---@return string
function contract.signature(op, fields)
    local lines = { op.name, table.concat(util.names(op.scalars), " ") }
    local function add(facts)
        for key, fact in pairs(facts) do
            facts[key] = contract.settled(op, fields, tostring(fact))
        end
        lines[#lines + 1] = util.assignments(facts)
    end
    local unspoken = {}
    for _, field in ipairs(op.fields) do
        local choice = field.choices and fields[field.name]
        if fragments.is_unspoken(field, fields) then
            unspoken[field.name] = choice
        else
            add({ name = field.name, prepare = field.prepare, from = field.from, choice = choice,
                code = choice and fragments.code(field, choice), min = field.min, max = field.max,
                multiple = field.multiple })
        end
    end
    for index, dims in ipairs(contract.settled_dims(op, fields)) do
        local tensor = op.tensors[index]
        if not unspoken[tensor.optional] then
            add({ name = tensor.name, role = tensor.role, read_if = tensor.read_if,
                type = unspoken[tensor.type] or tensor.type, dims = table.concat(dims, " x ") })
            add(util.merge(tensor.in_place))
        end
    end
    for _, requirement in ipairs(op.requires or {}) do
        add({ holds = requirement.holds })
    end
    return host.sha256(table.concat(lines, "\n")):sub(1, 16)
end

---A tensor's dims for people, such as "[k, n], or [n, k] when tb is 1".
---@param op Op
---@param tensor Tensor
---@return string
function contract.dims(op, tensor)
    local written = "[" .. table.concat(tensor.dims, ", ") .. "]"
    local name = written:match("([%a_][%w_]*)[ =%d]*%?") or ""
    local field, cases = fragments.field(op, name), {}
    for index, choice in ipairs(field and field.choices or {}) do
        local case = "[" .. table.concat(util.map(tensor.dims, function(size)
            return settle(size, name, assert(field and fragments.code(field, choice)))
        end), ", ") .. "]"
        if case ~= cases[1] then
            cases[#cases + 1] = index == 1 and case
                or ("%s when %s is %s"):format(case, name, choice)
        end
    end
    return #cases > 0 and table.concat(cases, ", or ") or written
end

---@param tensor Tensor
---@param index integer
function Writer:check_tensor(tensor, index)
    local indent = "        "
    local field = fragments.field(self.op, tensor.type)
    local kind = field and (field.from ~= tensor.name .. ".type" and "the type of the others"
        or table.concat(field.choices, " or ")) or tensor.type
    local when = tensor.optional and self:c(tensor.optional) .. " && (%s)" or "%s"
    self:refuse(indent, when:format(("tensors[%d]->type != %s"):format(index, self:dtype(tensor))),
        "TYPE", ("%s must be %s"):format(tensor.name, kind))
    local wrong = util.map(tensor.dims, function(size, axis)
        return self:c(("%s[%d] != (%s)"):format(tensor.name, axis - 1, size))
    end)
    if not tensor.flat then
        table.insert(wrong, 1, ("tensors[%d]->rank > %d"):format(index, #tensor.dims))
    end
    self:refuse(indent, when:format(table.concat(wrong, " ||\n    " .. indent)), "SHAPE",
        ("%s must be %s"):format(tensor.name, contract.dims(self.op, tensor)))
end

---@param tensor Tensor an output
---@param index integer
function Writer:check_overlap(tensor, index)
    for position, other in ipairs(self.op.tensors) do
        if other.role == "in" or other.role ~= "prepare" and position - 1 < index then
            local pair = ("(tensors[%d], tensors[%d])"):format(index, position - 1)
            local allowed = tensor.in_place and tensor.in_place[other.name]
            local unless = allowed
                and (" && !((%s) && TUNED_OP(same)%s)"):format(self:c(allowed), pair)
            self:refuse("        ", "tuned_overlap" .. pair .. (unless or ""), "OVERLAP",
                ("%s overlaps %s"):format(tensor.name, other.name))
        end
    end
end

---@param at_prepare boolean
function Writer:bind_stage(at_prepare)
    self:add("    if (stage == TUNED_STAGE_%s) {", at_prepare and "PREPARE" or "RUN")
    for _, field in ipairs(self.op.fields) do
        if field.from and field.prepare == at_prepare then
            self:add("        %s = %s;", self:c(field.name), self:source(field))
        end
    end
    self:add("        const int status = TUNED_OP(validate)(shape, stage, reason);")
    self:add("        if (status != TUNED_OK)\n            return status;")
    for index, tensor in ipairs(self.op.tensors) do
        if (tensor.role == "prepare") == at_prepare then
            self:check_tensor(tensor, index - 1)
        end
    end
    for index, tensor in ipairs(at_prepare and {} or self.op.tensors) do
        if tensor.role:match("out$") then
            self:check_overlap(tensor, index - 1)
        end
    end
    self:add("    }")
end

local HELPERS = [[
TUNED_HELPER int TUNED_OP(refuse)(int status, const char *message, const char **reason) {
    *reason = message;
    return status;
}

TUNED_HELPER int TUNED_OP(same)(const tuned_tensor *a, const tuned_tensor *b) {
    return a->data == b->data && a->buffer == b->buffer && a->offset == b->offset;
}
]]

---@param op Op
---@return string
function contract.write(op)
    local writer = setmetatable({ op = op, lines = {} }, Writer)
    writer:add("/* The contract of %s. Its shape is {%s}. */", op.name,
        table.concat(util.names(op.fields), ", "))
    writer:add("%s", HELPERS)
    writer:describe()
    writer:validate()
    writer:add("TUNED_HELPER int TUNED_OP(bind)(tuned_call *call, tuned_stage stage, "
        .. "const char **reason) {")
    writer:add("    const tuned_tensor *const *tensors = call->tensors;")
    writer:add("    int64_t *shape = call->shape;")
    if op.prepared then
        writer:bind_stage(true)
    end
    writer:bind_stage(false)
    writer:add("    return TUNED_OK;\n}\n")
    return table.concat(writer.lines, "\n")
end

return contract
