-- A T1 problem's ConfigurationSpace: its parameters, and its conditions as constraints.
local distinct = require("expression.builtins").distinct
local space = require "space"
local terms = require "expression.terms"
local util = require "util"
local writer = require "expression.writer"

---@class Parameters
---@field list SpaceParam[]
---@field default Values
---@field constraints string[]
---@field constants table<string, Operand> what any expression may name
---@field names table<string, Operand> those, and each parameter as a term
local Parameters = {}
Parameters.__index = Parameters

---@param value Operand
---@return Value[]
local function values_of(value)
    local list = type(value) == "table" and value or { value }
    for _, item in ipairs(list) do
        if type(item) == "table" then
            util.fail("a value cannot be a list")
        end
    end
    return distinct(list)
end

---@param values Member an expression, or in early files a list
---@param constants table<string, Operand>
---@return Value[]
local function read_values(values, constants)
    if type(values.value) ~= "table" then
        return values:evaluate(constants, values_of)
    end
    return distinct(util.map(values:items(), function(item)
        return type(item.value) == "table" and item:refuse("a number or a string") or item.value
    end))
end

---@param declaration Member
function Parameters:declare(declaration)
    local name = declaration:get("Name"):identifier()
    local values = read_values(declaration:get("Values"), self.constants)
    -- Published files have defaults in a list of one, and defaults that are not among the values.
    local default = declaration:get("Default"):one_or_more()[1]
    default = default and type(default.value) ~= "table" and terms.counted(default.value)
    self.default[name] = default
        and (values[util.find(values, default)] or util.spelled(values, default)) or nil
    self.names[name] = #values > 0 and terms.variable(name, values)
        or declaration:get("Values"):fail("is empty")
    table.insert(self.list, { name = name, values = values })
end

---@param value Operand
---@param names table<string, boolean>
---@return table<string, boolean> names with those that the value depends on
local function variables_of(value, names)
    for _, operand in ipairs(terms.is_term(value) and value or {}) do
        variables_of(operand, names)
    end
    if terms.is_term(value) and value.name then
        names[value.name] = true
    end
    return names
end

---Whether any values of the parameters meet a condition, whatever the constraints.
---@param condition Operand in which Python raises no error
---@return boolean
function Parameters:can_meet(condition)
    if not terms.is_term(condition) then
        return condition
    end
    local named = variables_of(condition, {})
    local listing = space.build({ constraints = { writer.lua(condition) },
        params = util.map(self.list, function(param) return named[param.name] and param or nil end),
    })
    return listing.count > 0 or not listing.complete
end

---A point at which Python would raise an error, as by dividing by zero, is not valid.
---@param value Operand
---@return Operand condition that it is not such a point
function Parameters:defined(value)
    local failure = terms.failure(value)
    return not self:can_meet(failure) or terms.negation(failure)
end

---@param condition Operand
function Parameters:constrain(condition)
    if condition == false then
        util.fail("it never holds")
    elseif condition ~= true and not util.find(self.constraints, writer.lua(condition)) then
        table.insert(self.constraints, writer.lua(condition))
    end
end

---@return string sentence about the number of points
function Parameters:describe()
    local listing = space.build({ params = self.list, constraints = self.constraints })
    if listing.count == 0 then
        util.fail("no point is left after the condition `%s`", listing.emptied_by)
    end
    local points = 1.0
    for _, param in ipairs(self.list) do
        points = points * #param.values
    end
    return ("%d parameter%s: %s of %.15g points meet the conditions"):format(#self.list,
        #self.list == 1 and "" or "s", listing.complete and listing.count
        or "too many to list", points)
end

---@param problem Member
---@return Parameters
local function read(problem)
    local constants, settings = {}, problem:get("BenchmarkConfig").value
    for name, value in pairs(type(settings) == "table" and settings or {}) do
        constants[name] = type(value) == "number" and value or nil
    end
    local self = setmetatable({ list = {}, default = {}, constraints = {}, constants = constants,
        names = util.merge(constants) }, Parameters)
    local declarations = problem:get("ConfigurationSpace"):get("TuningParameters")
    if not declarations.value then
        declarations:fail("is missing, so this is no T1 problem")
    end
    for _, declaration in ipairs(declarations:items()) do
        self:declare(declaration)
    end
    space.validate({ params = self.list })
    for _, condition in ipairs(problem:get("ConfigurationSpace"):get("Conditions"):items()) do
        condition:get("Expression"):evaluate(self.names, function(value)
            local holds = terms.truth(value)
            self:constrain(terms.join("and", self:defined(holds), holds))
        end)
    end
    return self
end

return { read = read }
