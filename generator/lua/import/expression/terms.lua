-- Python's operators. On known values they give a value. Where an operand depends on a parameter
-- they give a term, whose operations mean the same in Lua.
local fail = require("util").fail

local terms = {}

local MAX_TERM_SIZE = 2000
terms.MAX_ITEMS = 1 << 16

---@alias Type "int"|"float"|"bool"|"str"|"mixed"|"list" a float term may be whole at some points

---@class Term
---@field operation string "name", "choice", a Lua operator, or a function of Lua's `math`
---@field type Type
---@field size integer
---@field name? string
---@field truth? Operand a shorter way to test it than comparing it with 0
---@field [integer] Operand

---@alias Operand any a number, string, boolean, Term, or a list of these

local TYPES = { integer = "int", float = "float", boolean = "bool", string = "str" }
local NOUNS = { str = "a string", mixed = "what may be a string", list = "a list" }

---@param value Operand
---@return boolean
local function is_term(value)
    return type(value) == "table" and value.operation ~= nil
end
terms.is_term = is_term

---@param value Operand
---@return Type
local function type_of(value)
    return is_term(value) and value.type or TYPES[math.type(value) or type(value)] or "list"
end
terms.type_of = type_of

---@param operation string
---@param kind Type
---@param ... Operand
---@return Term
local function term(operation, kind, ...)
    local made = { operation = operation, type = kind, size = 1, ... }
    for index = 1, select("#", ...) do
        made.size = made.size + (is_term(made[index]) and made[index].size or 1)
    end
    if made.size > MAX_TERM_SIZE then
        fail("it grows too large")
    end
    return made
end

---@param a Type
---@param b Type
---@return Type
local function either(a, b)
    return a == b and a or (NOUNS[a] or NOUNS[b]) and "mixed" or "float"
end

---@param name string
---@param values Value[] that it can have
---@return Term
function terms.variable(name, values)
    local kind = type_of(values[1])
    for _, value in ipairs(values) do
        kind = either(kind, type_of(value))
    end
    return { operation = "name", name = name, type = kind, size = 1 }
end

---@param value Operand
---@return Operand value with 1 and 0 for true and false
local function counted(value)
    if type_of(value) ~= "bool" then
        return value
    end
    return is_term(value) and term("choice", "int", value, 1, 0) or value and 1 or 0
end
terms.counted = counted

---@param value Operand
---@return Operand
function terms.number(value)
    local noun = NOUNS[type_of(value)]
    return noun and fail("%s stands where a number must", noun) or counted(value)
end

---@param value Operand
---@return Operand
function terms.integer(value)
    value = terms.number(value)
    return type_of(value) == "int" and value or fail("a float stands where a whole number must")
end

---@param a Operand a truth value
---@return Operand
function terms.negation(a)
    if not is_term(a) then
        return not a
    elseif a.operation == "==" or a.operation == "~=" then
        return term(a.operation == "==" and "~=" or "==", "bool", a[1], a[2])
    end
    return term("not", "bool", a)
end

---@param word "and"|"or"
---@param a Operand a truth value
---@param b Operand another
---@return Operand
function terms.join(word, a, b)
    local neutral = word == "and"
    if not is_term(a) then
        if a == neutral then
            return b
        end
        return a
    end
    return b == neutral and a or term(word, "bool", a, b)
end

---@param a Operand
---@param b Operand
---@return Operand
local function equal(a, b)
    a, b = counted(a), counted(b)
    if type_of(a) == "list" or type_of(b) == "list" then
        local all = type_of(a) == type_of(b) and #a == #b
        for index = 1, all and #a or 0 do
            all = terms.join("and", all, equal(a[index], b[index]))
        end
        return all
    end
    return (is_term(a) or is_term(b)) and term("==", "bool", a, b) or a == b
end

---@param value Operand
---@return Operand
function terms.truth(value)
    local kind = type_of(value)
    if kind == "bool" then
        return value
    elseif kind == "list" then
        return #value > 0
    elseif is_term(value) and value.truth ~= nil then
        return value.truth
    end
    return terms.join("and", kind == "str" or terms.negation(equal(value, 0)),
        not NOUNS[kind] or terms.negation(equal(value, "")))
end

---@param condition Operand a truth value
---@param yes Operand
---@param no Operand
---@return Operand
function terms.choice(condition, yes, no)
    if not is_term(condition) then
        return (select(condition and 1 or 2, yes, no))
    elseif type_of(yes) == "list" or type_of(no) == "list" then
        fail("a parameter cannot choose between lists")
    elseif type_of(yes) == "bool" and type_of(no) == "bool" then
        return terms.join("or", terms.join("and", condition, yes),
            terms.join("and", terms.negation(condition), no))
    end
    yes, no = counted(yes), counted(no)
    return term("choice", either(type_of(yes), type_of(no)), condition, yes, no)
end

---Python's `and` and `or`, which give one of their operands.
---@param word "and"|"or"
---@param a Term
---@param b Operand
---@return Operand
function terms.logical(word, a, b)
    local truth = terms.join(word, terms.truth(a), terms.truth(b))
    if type_of(a) == "bool" and type_of(b) == "bool" then
        return truth
    end
    local yes, no = table.unpack(word == "and" and { b, a } or { a, b })
    local chosen = terms.choice(terms.truth(a), yes, no)
    chosen.truth = truth
    return chosen
end

---What each operation gives for known numbers.
---@type table<string, fun(a: number, b: number): any>
local FOLDS = {
    ["+"] = function(a, b) return a + b end,
    ["-"] = function(a, b) return a - b end,
    ["*"] = function(a, b) return a * b end,
    ["/"] = function(a, b) return a / b end,
    ["//"] = function(a, b) return a // b end,
    ["%"] = function(a, b) return a % b end,
    ["^"] = function(a, b) return a ^ b end,
    ["&"] = function(a, b) return a & b end,
    ["|"] = function(a, b) return a | b end,
    ["~"] = function(a, b) return a ~ b end,
    ["<"] = function(a, b) return a < b end,
    ["<="] = function(a, b) return a <= b end,
    [">"] = function(a, b) return a > b end,
    [">="] = function(a, b) return a >= b end,
}

---When Python raises an error in an operation.
---@type table<string, fun(a: Operand, b: Operand): Operand>
local RAISES = {
    ["/"] = function(_, b) return equal(b, 0) end,
    ["^"] = function(a, b) return terms.join("and", equal(a, 0), terms.apply("<", b, 0)) end,
    log = function(a) return terms.apply("<=", a, 0) end,
    sqrt = function(a) return terms.apply("<", a, 0) end,
}
RAISES["//"], RAISES["%"] = RAISES["/"], RAISES["/"]

local RESULTS = { ["/"] = "float", log = "float", sqrt = "float", floor = "int", ceil = "int",
    ["<"] = "bool", ["<="] = "bool", [">"] = "bool", [">="] = "bool" }

---@param operation string a Lua operator for numbers, or a function of Lua's `math`
---@param ... Operand one number or two
---@return Operand
function terms.apply(operation, ...)
    local a, b = ...
    a, b = terms.number(a), b ~= nil and terms.number(b) or nil
    local kind = RESULTS[operation] or either(type_of(a), type_of(b or a))
    if is_term(a) or is_term(b) then
        return term(operation, kind, table.unpack({ a, b }))
    elseif RAISES[operation] and RAISES[operation](a, b) then
        fail(FOLDS[operation] and "it divides by zero" or "%s(%s) is undefined", operation, a)
    end
    local fold = FOLDS[operation] or math[operation]
    local result = fold(table.unpack({ a, b }))
    local rough = kind == "int" and operation:find("^[-+*^]$") and fold(a + 0.0, b) or result
    local fits = kind == "bool" or math.abs(rough) < (kind == "int" and 2 ^ 63 or math.huge)
    if not fits then
        fail("a number in it is too large, or not real")
    elseif operation == "^" and kind == "int" and b >= 0 then
        -- Floats would round a large power.
        result = 1
        for _ = 1, b < 64 and b or 2 + b % 2 do
            result = result * a
        end
    end
    return result
end

---@param value Operand
---@return Operand failure the condition under which Python raises an error in it
function terms.failure(value)
    if not is_term(value) or value.operation == "name" then
        return false
    end
    local operation, a, b = value.operation, value[1], value[2]
    local later = terms.failure(b)
    if operation == "and" or operation == "or" then
        later = later and terms.join("and", operation == "and" and a or terms.negation(a), later)
    elseif operation == "choice" then
        local other = terms.failure(value[3])
        later = (later or other) and terms.choice(a, later, other)
    elseif RAISES[operation] then
        later = terms.join("or", later, RAISES[operation](a, b))
    end
    return terms.join("or", terms.failure(a), later)
end

---@param list Operand[]
---@param more Operand[]
---@return Operand[] list
function terms.extend(list, more)
    if #list + #more > terms.MAX_ITEMS then
        fail("a list in it has over %d items", terms.MAX_ITEMS)
    end
    return table.move(more, 1, #more, #list + 1, list)
end

---@param value Operand
---@return Operand[]
function terms.list(value)
    return type_of(value) == "list" and value or fail("a single value stands where a list must")
end

---@param value Operand
---@return integer
function terms.known_integer(value)
    value = terms.integer(value)
    return is_term(value) and fail("a count or an index cannot depend on a parameter") or value
end

---@param list Operand[]
---@param count Operand
---@return Operand[]
local function repeated(list, count)
    local all = {}
    for _ = 1, #list > 0 and terms.known_integer(count) or 0 do
        terms.extend(all, list)
    end
    return all
end

---@param operation string
---@return fun(a: Operand, b: Operand): Operand
local function bitwise(operation)
    return function(a, b) return terms.apply(operation, terms.integer(a), terms.integer(b)) end
end

---Lua's own shifts would bring in zeros before a negative number.
---@param operation string
---@return fun(a: Operand, b: Operand): Operand
local function shift(operation)
    return function(a, b)
        b = terms.integer(b)
        return terms.apply(operation, terms.integer(a), terms.apply("^", 2,
            (is_term(b) or b >= 0) and b or fail("it shifts by a negative count")))
    end
end

---Python's operators where they are not Lua's, but for `and` and `or`.
---@type table<string, fun(a: Operand, b: Operand): Operand>
local OPERATORS = {
    ["+"] = function(a, b)
        if type_of(a) == "list" then
            return terms.extend(terms.extend({}, a), terms.list(b))
        elseif type(a) == "string" and type(b) == "string" then
            return #a + #b <= terms.MAX_ITEMS and a .. b or fail("a string in it is too long")
        end
        return terms.apply("+", a, b)
    end,
    ["*"] = function(a, b)
        return type_of(a) == "list" and repeated(a, b) or type_of(b) == "list" and repeated(b, a)
            or terms.apply("*", a, b)
    end,
    ["**"] = function(a, b) return terms.apply("^", a, b) end,
    ["&"] = bitwise("&"),
    ["|"] = bitwise("|"),
    ["^"] = bitwise("~"),
    ["<<"] = shift("*"),
    [">>"] = shift("//"),
    ["=="] = equal,
    ["!="] = function(a, b) return terms.negation(equal(a, b)) end,
    ["in"] = function(a, list)
        local any = false
        for _, item in ipairs(terms.list(list)) do
            any = terms.join("or", any, equal(a, item))
        end
        return any
    end,
    ["not"] = function(a) return terms.negation(terms.truth(a)) end,
    negate = function(a) return terms.apply("*", -1, a) end,
    plus = terms.number,
    invert = function(a) return terms.apply("-", -1, terms.integer(a)) end,
}

---@param name string as Python spells it
---@param a Operand
---@param b? Operand
---@return Operand
function terms.operate(name, a, b)
    if OPERATORS[name] then
        return OPERATORS[name](a, b)
    end
    return terms.apply(name, a, b)
end

return terms
