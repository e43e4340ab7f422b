-- Sizes that depend on the parameters, in the C or the Lua that op.lua takes for them.
local terms = require "expression.terms"
local util = require "util"
local writer = require "expression.writer"

local sizes = {}

---These mean the same in both, on whole numbers, as long as none of those is negative.
local SHARED = { ["+"] = true, ["-"] = true, ["*"] = true, ["//"] = true, ["%"] = true }

---The other operations, in C on doubles.
local IN_DOUBLES = { ["//"] = "floor($1 / $2)", ["%"] = "($1 - $2 * floor($1 / $2))",
    ["^"] = "pow($1, $2)", ["~="] = "($1 != $2)", ["and"] = "($1 && $2)", ["or"] = "($1 || $2)",
    ["not"] = "!$1", choice = "($1 ? $2 : $3)", min = "fmin($1, $2)", max = "fmax($1, $2)",
    abs = "fabs($1)", floor = "floor($1)", ceil = "ceil($1)", sqrt = "sqrt($1)", log = "log2($1)",
    ["&"] = "(double)((int64_t)$1 & (int64_t)$2)", ["|"] = "(double)((int64_t)$1 | (int64_t)$2)",
    ["~"] = "(double)((int64_t)$1 ^ (int64_t)$2)" }

---@param value Operand
---@param parameters Parameters
---@return boolean
local function is_shared(value, parameters)
    if terms.type_of(value) ~= "int" then
        return false
    elseif terms.is_term(value) and not value.name and not (SHARED[value.operation]
        and is_shared(value[1], parameters) and is_shared(value[2], parameters)) then
        return false
    end
    return not parameters:can_meet(terms.join("and", terms.negation(terms.failure(value)),
        terms.apply("<", value, 0)))
end

---@param value Operand
---@return string
local function in_doubles(value)
    if not terms.is_term(value) then
        return (writer.literal(terms.number(value) + 0.0):gsub("^%-.*", "(%0)"))
    elseif value.name then
        return "(double)" .. terms.number(value).name
    end
    local operands = util.map(value, in_doubles)
    local pattern = IN_DOUBLES[value.operation] or ("($1 %s $2)"):format(value.operation)
    return (pattern:gsub("%$(%d)", function(index) return operands[tonumber(index)] end))
end

---Reads a size, and rules out the points at which it has no value.
---@param member Member
---@param parameters Parameters
---@return Operand
function sizes.read(member, parameters)
    return member:evaluate(parameters.names, function(value)
        value = terms.number(value)
        if not terms.is_term(value) then
            return value >= 1 and terms.apply("floor", value) or util.fail("it is less than 1")
        end
        parameters:constrain(parameters:defined(value))
        return value
    end)
end

---@param size Operand
---@param parameters Parameters
---@return string expression which drops any fraction
function sizes.in_c(size, parameters)
    return is_shared(size, parameters) and writer.lua(size) or "(int64_t)" .. in_doubles(size)
end

---@param size Operand
---@param parameters Parameters
---@return string expression which drops any fraction
function sizes.in_lua(size, parameters)
    return writer.lua(is_shared(size, parameters) and size or terms.apply("floor", size))
end

return sizes
