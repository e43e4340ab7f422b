-- Gives a Python expression its meaning, without running it as code.
local builtins = require "expression.builtins"
local syntax = require "expression.syntax"
local terms = require "expression.terms"
local util = require "util"

local expression = {}

local fail = util.fail
local MAX_STEPS = 1 << 20
local SHOWN_LENGTH = 200

---@class Evaluation
---@field names table<string, Operand>
---@field steps integer
local Evaluation = {}
Evaluation.__index = Evaluation

---@param node Syntax
---@return Operand
function Evaluation:of(node)
    local value = self[node.kind](self, node)
    self.steps = self.steps + 1 + (type(value) == "table" and #value or 0)
    if self.steps > MAX_STEPS then
        fail("it takes too long to work out")
    end
    return value
end

---@param node Syntax
function Evaluation.constant(_, node)
    return node.value
end

---@param node Syntax
function Evaluation:name(node)
    local value = self.names[node.name]
    if value == nil then
        fail("the name '%s' is unknown", node.name)
    end
    return value
end

---@param node Syntax
function Evaluation:list(node)
    return util.map(node, function(item) return self:of(item) end)
end

---@param node Syntax
function Evaluation:call(node)
    return builtins.call(node.name, self:list(node))
end

---@param node Syntax
function Evaluation:index(node)
    local list, index = terms.list(self:of(node[1])), terms.known_integer(self:of(node[2]))
    if index < -#list or index >= #list then
        fail("a list of %d items has no index %d", #list, index)
    end
    return list[index % #list + 1]
end

---@param node Syntax
function Evaluation:slice(node)
    local list = terms.list(self:of(node[1]))
    local function place(bound)
        local index = terms.known_integer(self:of(bound))
        return index < 0 and math.max(#list + index, 0) or math.min(index, #list)
    end
    return table.move(list, place(node[2]) + 1, place(node[3]), 1, {})
end

---@param self Evaluation
---@param node Syntax
Evaluation["if"] = function(self, node)
    local condition = terms.truth(self:of(node[1]))
    if not terms.is_term(condition) then
        return self:of(node[condition and 2 or 3])
    end
    return terms.choice(condition, self:of(node[2]), self:of(node[3]))
end

---@param node Syntax
function Evaluation:operator(node)
    local name, left = node.name, self:of(node[1])
    if name ~= "and" and name ~= "or" then
        return terms.operate(name, left, node[2] and self:of(node[2]))
    elseif terms.is_term(left) then
        return terms.logical(name --[[@as "and"|"or"]], left, self:of(node[2]))
    elseif terms.truth(left) == (name == "or") then
        return left
    end
    return self:of(node[2])
end

---@param node Syntax
function Evaluation:comprehension(node)
    local list = {}
    local function visit(depth)
        local clause = node.clauses[depth]
        if not clause then
            terms.extend(list, { self:of(node[1]) })
        elseif clause.name then
            local outer = self.names[clause.name]
            for _, item in ipairs(terms.list(self:of(clause.of))) do
                self.names[clause.name] = item
                visit(depth + 1)
            end
            self.names[clause.name] = outer
        else
            local holds = terms.truth(self:of(clause.of))
            if terms.is_term(holds) then
                fail("the `if` of a comprehension cannot depend on a parameter")
            elseif holds then
                visit(depth + 1)
            end
        end
    end
    visit(1)
    return list
end

---@param text string
---@param names table<string, Operand>
---@param place string where the text stands, for errors
---@param convert? fun(value: Operand): any may refuse the value too
---@return any value a term if it depends on a name that is one
function expression.evaluate(text, names, place, convert)
    local ok, value = pcall(function()
        local evaluation = setmetatable({ names = util.merge(names), steps = 0 }, Evaluation)
        local result = evaluation:of(syntax.parse(text))
        if convert then
            return convert(result)
        end
        return result
    end)
    if not ok then
        local cut = utf8.offset(text, SHOWN_LENGTH)
        fail("%s: '%s': %s", place, cut and text:sub(1, cut - 1) .. "..." or text, value)
    end
    return value
end

return expression
