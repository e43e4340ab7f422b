-- The functions of Python and its `math` that an expression may call.
local terms = require "expression.terms"
local util = require "util"

local builtins = {}

local apply, choice, fail, operate = terms.apply, terms.choice, util.fail, terms.operate

---@param list Operand
---@return Operand[] copy
local function known_list(list)
    for _, item in ipairs(terms.list(list)) do
        if terms.is_term(item) or terms.type_of(item) == "list" then
            fail("only plain values that depend on no parameter can be sorted or make a set")
        end
    end
    return terms.extend({}, list)
end

---@param list Operand
---@param total Operand
---@param combine fun(total: Operand, item: Operand): Operand
---@return Operand
local function reduce(list, total, combine)
    for _, item in ipairs(terms.list(list)) do
        total = combine(total, item)
    end
    return total
end

---@param name "min"|"max"
---@return fun(...: Operand): Operand
local function extreme(name)
    return function(...)
        local list = select("#", ...) == 1 and terms.list(...) or { ... }
        if #list == 0 then
            fail("%s has no value to choose from", name)
        end
        return reduce(table.move(list, 2, #list, 1, {}), terms.number(list[1]), function(a, b)
            return apply(name, a, b)
        end)
    end
end

---@param word "and"|"or"
---@return fun(list: Operand): Operand
local function quantifier(word)
    return function(list)
        return reduce(list, word == "and", function(so_far, item)
            return terms.join(word, so_far, terms.truth(item))
        end)
    end
end

---@param ... Operand
---@return integer[]
local function range(...)
    local bounds = util.map({ ... }, terms.known_integer)
    local from, to, step = bounds[2] and bounds[1] or 0, bounds[2] or bounds[1], bounds[3] or 1
    if step == 0 then
        fail("a range cannot step by 0")
    end
    local list = {}
    for value = from, to, step do
        if value ~= to then
            terms.extend(list, { value })
        end
    end
    return list
end

---@param name "floor"|"ceil"
---@return fun(value: Operand): Operand
local function whole(name)
    return function(value)
        value = terms.number(value)
        return terms.type_of(value) == "int" and value or apply(name, value)
    end
end

---@param value Operand
---@return Operand
local function truncate(value)
    value = terms.number(value)
    return terms.type_of(value) == "int" and value
        or choice(apply("<", value, 0), apply("ceil", value), apply("floor", value))
end

---Halves go to the even neighbour.
---@param value Operand
---@return Operand
local function round(value)
    return choice(operate("==", apply("%", value, 2), 0.5), apply("floor", value),
        apply("floor", apply("+", value, 0.5)))
end

---The least and most arguments of each, and the function.
---@type table<string, [integer, number, fun(...: Operand): Operand]>
local FUNCTIONS = {
    abs = { 1, 1, function(value) return apply("abs", value) end },
    all = { 1, 1, quantifier("and") },
    any = { 1, 1, quantifier("or") },
    bool = { 1, 1, terms.truth },
    ceil = { 1, 1, whole("ceil") },
    float = { 1, 1, function(value) return apply("*", value, 1.0) end },
    floor = { 1, 1, whole("floor") },
    int = { 1, 1, truncate },
    len = { 1, 1, function(list) return #terms.list(list) end },
    list = { 1, 1, terms.list },
    log2 = { 1, 1, function(value) return apply("log", value, 2) end },
    max = { 1, math.huge, extreme("max") },
    min = { 1, math.huge, extreme("min") },
    pow = { 2, 2, function(a, b) return apply("^", a, b) end },
    prod = { 1, 1, function(list)
        return reduce(list, 1, function(a, b) return apply("*", a, b) end)
    end },
    range = { 1, 3, range },
    reversed = { 1, 1, function(list)
        local copy = {}
        for index, item in ipairs(terms.list(list)) do
            copy[#list + 1 - index] = item
        end
        return copy
    end },
    round = { 1, 1, round },
    set = { 1, 1, function(list) return builtins.distinct(known_list(list)) end },
    sorted = { 1, 1, function(list)
        local copy = util.map(known_list(list), terms.number)
        table.sort(copy)
        return copy
    end },
    sqrt = { 1, 1, function(value) return apply("sqrt", value) end },
    sum = { 1, 1, function(list)
        return reduce(list, 0, function(a, b) return apply("+", a, b) end)
    end },
    tuple = { 1, 1, terms.list },
}

---@param list (number|string|boolean)[]
---@return Value[] list with the first of equal values, and 1 and 0 for true and false
function builtins.distinct(list)
    local seen = {}
    return util.map(list, function(item)
        local value = terms.counted(item)
        if not seen[value] then
            seen[value] = true
            return value
        end
    end)
end

---@param name string
---@param arguments Operand[]
---@return Operand
function builtins.call(name, arguments)
    local known = FUNCTIONS[name] or fail("'%s' is none of the functions that tune knows: %s", name,
        table.concat(util.keys(FUNCTIONS), ", "))
    if #arguments < known[1] or #arguments > known[2] then
        fail("%s cannot take %d arguments here", name, #arguments)
    end
    return known[3](table.unpack(arguments))
end

return builtins
