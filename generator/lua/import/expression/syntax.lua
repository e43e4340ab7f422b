-- Parses the Python expressions that tuning problems hold.
local fail = require("util").fail

local syntax = {}

local MAX_DEPTH = 60
local MAX_LENGTH = 1 << 16

---@class Syntax
---@field kind "constant"|"name"|"list"|"comprehension"|"call"|"index"|"slice"|"if"|"operator"
---@field value? number|string|boolean of a constant
---@field name? string of a variable, function or operator
---@field clauses? {name: string?, of: Syntax}[] each `for`, and without a name each `if`
---@field [integer] Syntax the operands

---@class Token
---@field text string as written; empty at the end
---@field at integer
---@field value? number|string
---@field is_name? boolean

local KEYWORDS = { ["and"] = true, ["or"] = true, ["not"] = true, ["in"] = true, ["if"] = true,
    ["else"] = true, ["for"] = true, is = true, lambda = true }
local TRUTHS = { True = true, False = false }
local ESCAPES = { n = "\n", t = "\t", ["\\"] = "\\", ["'"] = "'", ['"'] = '"' }
local BASES = { x = 16, o = 8, b = 2 }
local COMPARISONS = { ["<"] = true, ["<="] = true, [">"] = true, [">="] = true, ["=="] = true,
    ["!="] = true, ["in"] = true, ["not"] = true }
local BINDING = { ["|"] = 1, ["^"] = 2, ["&"] = 3, ["<<"] = 4, [">>"] = 4, ["+"] = 5, ["-"] = 5,
    ["*"] = 6, ["/"] = 6, ["//"] = 6, ["%"] = 6 }
local UNARY = { ["-"] = "negate", ["+"] = "plus", ["~"] = "invert" }
local MODULES = { math = true, np = true, numpy = true }
local SPELLINGS = { ["&&"] = "and", ["||"] = "or", ["!"] = "not", ["="] = "==" }

---@param word string
---@return number
local function number_of(word)
    local digits = word:lower():gsub("(%w)_%f[%w]", "%1")
    local base, rest = digits:match("^0([xob])(%x+)$")
    local value = base and #rest * math.log(BASES[base], 2) < 64 and tonumber(rest, BASES[base])
        or not digits:find("[^%d.e+-]") and tonumber(digits)
    if not value or value == math.huge or digits:find("^%d+$") and math.type(value) ~= "integer"
    then
        fail("%s is no number, or too large a one", word)
    elseif digits:find("^0+[1-9]%d*$") then
        fail("%s: Python allows no zero before a whole number", word)
    end
    return value --[[@as number]]
end

---@param text string
---@param at integer
---@return Token
local function string_at(text, at)
    local quote, parts, from = text:sub(at, at), {}, at + 1
    while true do
        local part, stop, after = text:match("^([^\\" .. quote .. "]*)(.?)()", from)
        parts[#parts + 1] = part
        if stop == quote then
            return { text = text:sub(at, after - 1), at = at, value = table.concat(parts) }
        end
        parts[#parts + 1] = ESCAPES[text:sub(after, after)]
            or fail("the string at column %d is not closed, or has an unknown escape", at)
        from = after + 1
    end
end

---@param text string
---@param at integer
---@return Token
local function token_at(text, at)
    if text:find("^[\"']", at) then
        return string_at(text, at)
    elseif text:find("^%.?%d", at) then
        local word = text:match("^[%d_.]+[eE][+-][%w_]+", at) or text:match("^[%w_.]+", at)
        return { text = word, at = at, value = number_of(word) }
    end
    local word, pair = text:match("^[%a_][%w_]*", at), text:match("^([*/<>&|])%1", at)
    return { at = at, is_name = word and not KEYWORDS[word], text = word or pair and pair .. pair
        or text:match("^[<>=!]=", at) or text:match("^.[\128-\191]*", at) or "" }
end

---@class Parser
---@field text string
---@field token Token the next one
---@field depth integer
local Parser = {}
Parser.__index = Parser

---@return Token
function Parser:next()
    local token = self.token
    self.token = token_at(self.text, self.text:match("^%s*()", token.at + #token.text))
    return token
end

---@param text string
---@return Token?
function Parser:accept(text)
    return self.token.text == text and self:next() or nil
end

function Parser:reject()
    local text = self.token.text
    if text == "" then
        fail("it ends too soon")
    end
    fail("'%s' is unexpected at column %d%s", text, self.token.at,
        SPELLINGS[text] and "; Python spells it " .. SPELLINGS[text] or "")
end

---@param text string
function Parser:expect(text)
    return self:accept(text) or self:reject()
end

---@return string
function Parser:name()
    if not self.token.is_name then
        self:reject()
    end
    return self:next().text
end

---@param name string
---@param ... Syntax
---@return Syntax
local function operator(name, ...)
    return { kind = "operator", name = name, ... }
end

---@param element Syntax
---@return Syntax
function Parser:comprehension(element)
    local clauses = {}
    while self.token.text == "for" or self.token.text == "if" do
        local name = nil
        if self:next().text == "for" then
            name = self:name()
            self:expect("in")
        end
        clauses[#clauses + 1] = { name = name, of = self:disjunction() }
    end
    return { kind = "comprehension", clauses = clauses, element }
end

---What stands between brackets, or in the whole text.
---@param closer string
---@return Syntax list or a comprehension
---@return boolean is_single whether it is one item with no comma, which parentheses only group
function Parser:items(closer)
    local list, has_comma = { kind = "list" }, false
    while self.token.text ~= closer do
        list[#list + 1] = self:expression()
        if #list == 1 and self.token.text == "for" then
            local comprehension = self:comprehension(list[1])
            self:expect(closer)
            return comprehension, false
        elseif not self:accept(",") then
            break
        end
        has_comma = true
    end
    self:expect(closer)
    return list, #list == 1 and not has_comma
end

---@return Syntax
function Parser:named()
    local name = self:next().text
    if MODULES[name] and self:accept(".") then
        name = self:name()
    end
    if self:accept("(") then
        local arguments = self:items(")")
        arguments = arguments.kind == "list" and arguments or { arguments }
        return table.move(arguments, 1, #arguments, 1, { kind = "call", name = name })
    end
    return TRUTHS[name] ~= nil and { kind = "constant", value = TRUTHS[name] }
        or { kind = "name", name = name }
end

---@return Syntax
function Parser:atom()
    if self.token.value then
        return { kind = "constant", value = self:next().value }
    elseif self.token.is_name then
        return self:named()
    elseif self:accept("[") then
        return (self:items("]"))
    elseif self:accept("{") then
        return { kind = "call", name = "set", (self:items("}")) }
    end
    self:expect("(")
    local list, is_single = self:items(")")
    return is_single and list[1] or list
end

---@param list Syntax
---@return Syntax
function Parser:subscript(list)
    local function bound(default)
        return self.token.text:find("^[]:]$") and { kind = "constant", value = default }
            or self:expression()
    end
    local first = self.token.text == "]" and self:reject() or bound(0)
    local node = self:accept(":") and { kind = "slice", list, first, bound(math.maxinteger) }
        or { kind = "index", list, first }
    self:expect("]")
    return node
end

---Every way to nest passes through here.
---@param parse fun(self: Parser): Syntax
---@return Syntax
function Parser:nested(parse)
    if self.depth == MAX_DEPTH then
        fail("it is nested too deeply")
    end
    self.depth = self.depth + 1
    local node = parse(self)
    self.depth = self.depth - 1
    return node
end

---@return Syntax
function Parser:factor()
    if UNARY[self.token.text] then
        return operator(UNARY[self:next().text], self:nested(self.factor))
    end
    local node = self:nested(self.atom)
    while self:accept("[") do
        node = self:nested(function() return self:subscript(node) end)
    end
    return self:accept("**") and operator("**", node, self:nested(self.factor)) or node
end

---@param weakest integer of the operators to take
---@return Syntax
function Parser:arithmetic(weakest)
    local node = self:factor()
    while (BINDING[self.token.text] or 0) >= weakest do
        local name = self:next().text
        node = operator(name, node, self:arithmetic(BINDING[name] + 1))
    end
    return node
end

---`a < b < c` becomes `a < b and b < c`.
---@return Syntax
function Parser:comparison()
    local left, chain = self:arithmetic(1), nil
    while COMPARISONS[self.token.text] do
        local is_negated = self:accept("not")
        local name = (is_negated and self:expect("in") or self:next()).text
        local right = self:arithmetic(1)
        local link = operator(name, left, right)
        link = is_negated and operator("not", link) or link
        chain, left = chain and operator("and", chain, link) or link, right
    end
    return chain or left
end

---@return Syntax
function Parser:negation()
    return self:accept("not") and operator("not", self:nested(self.negation)) or self:comparison()
end

---@param word string
---@param operand fun(self: Parser): Syntax
---@return Syntax
function Parser:joined(word, operand)
    local node = operand(self)
    while self:accept(word) do
        node = operator(word, node, operand(self))
    end
    return node
end

---@return Syntax
function Parser:disjunction()
    return self:joined("or", function() return self:joined("and", self.negation) end)
end

---@return Syntax
function Parser:expression()
    local node = self:disjunction()
    if not self:accept("if") then
        return node
    end
    local condition = self:disjunction()
    self:expect("else")
    return { kind = "if", condition, node, self:nested(self.expression) }
end

---@param text string
---@return Syntax
function syntax.parse(text)
    if #text > MAX_LENGTH then
        fail("it is longer than %d characters", MAX_LENGTH)
    elseif not text:find("%S") then
        fail("it is empty")
    end
    text = text:gsub("\u{A0}", " ") -- as copied from a web page
    local parser = setmetatable({ text = text, token = { text = "", at = 1 }, depth = 0 }, Parser)
    parser:next()
    local list, is_single = parser:items("")
    return is_single and list[1] or list
end

return syntax
