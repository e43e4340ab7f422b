-- What a constraint has beyond Lua: zero is false in it, as in C and Python, and a few functions.
local constraints = {}

---None of them can loop.
constraints.FUNCTIONS = {
    min = math.min,
    max = math.max,
    abs = math.abs,
    is_multiple = function(number, of) return of ~= 0 and number % of == 0 end,
    is_power_of_two = function(number) return number > 0 and number & (number - 1) == 0 end,
    divide_up = function(number, by) return -(-number // by) end,
    _unless_zero = function(value) return value ~= 0 and value end, -- for in_lua
}

---Comments, numbers, names and operators of several characters.
local TOKENS = { "^%-%-[^\r\n]*", "^%.?%d[%d.]*[eE][-+]%d+", "^%.?%d[%w.]*", "^[%a_][%w_]*",
    "^%.%.%.?", "^[=~<>!]=", "^<<", "^>>", "^//", "^::" }

---@param text string of words
---@return table<string, boolean>
local function set(text)
    local members = {}
    for word in text:gmatch("%S+") do
        members[word] = true
    end
    return members
end

local COMPARISONS = set "== ~= < <= > >="
local ARITHMETIC = set "+ - * / // % ^ .. & | ~ << >>"
local UNARY = set "not - # ~"
local TESTS = set "if elseif while until"
local KEYWORDS = set [[and break do else elseif end for goto if in local or repeat return then until
    while]]
local CLOSERS = { ["("] = ")", ["["] = "]", ["{"] = "}", ["function"] = "end", ["do"] = "end",
    ["if"] = "end" }

---@param text string
---@param at integer
---@return integer last where the token or comment that starts there ends
local function token_end(text, at)
    local level = text:match("^%[(=*)%[", at) or text:match("^%-%-%[(=*)%[", at)
    local quote = text:match("^[\"']", at)
    if level then
        return select(2, text:find("]" .. level .. "]", at, true)) or at
    elseif quote then
        return at + (text:sub(at + 1):gsub("\\.", "__"):find(quote, 1, true) or 0)
    end
    for _, pattern in ipairs(TOKENS) do
        local _, last = text:find(pattern, at)
        if last then
            return last
        end
    end
    return at
end

---Copies Lua's tokens, and puts a test for zero around each operand that is a condition. What is
---not valid stays so, for Lua to refuse.
---@class Rewriter
---@field tokens string[] without comments
---@field at integer
---@field values table<integer, {text: string, after: integer}> since operands are read twice
local Rewriter = {}
Rewriter.__index = Rewriter

---@param text string
---@return Rewriter
local function new_rewriter(text)
    local tokens, at = {}, text:find("%S")
    while at do
        local last = token_end(text, at)
        tokens[#tokens + 1] = not text:find("^%-%-", at) and text:sub(at, last) or nil
        at = text:find("%S", last + 1)
    end
    return setmetatable({ tokens = tokens, at = 1, values = {} }, Rewriter)
end

---@param ahead integer?
---@return string token empty at the end
function Rewriter:peek(ahead)
    return self.tokens[self.at + (ahead or 0)] or ""
end

---@return string
function Rewriter:take()
    self.at = self.at + 1
    return self:peek(-1)
end

---@return boolean
function Rewriter:starts_value()
    local token = self:peek()
    return not KEYWORDS[token] and (token:find("^[%w_({\"']") or token:find("^[.[][%d.[=]")) ~= nil
        and token ~= ".."
end

---All up to and with `closer`: statements, or a list of expressions.
---@param closer string
---@param is_condition boolean? of the first expression
---@return string
function Rewriter:until_token(closer, is_condition)
    local parts = {}
    while self:peek() ~= closer and self:peek() ~= "" do
        if self:starts_value() or UNARY[self:peek()] then
            parts[#parts + 1], is_condition = self:expression(is_condition), false
        else
            local token = self:take()
            is_condition = TESTS[token] and not CLOSERS[token]
            parts[#parts + 1] = token
            parts[#parts + 1] = CLOSERS[token] and self:until_token(CLOSERS[token], TESTS[token])
        end
    end
    return table.concat(parts, " ") .. " " .. self:take()
end

---A value with its calls, indexes and members.
---@param is_condition boolean?
---@return string
function Rewriter:value(is_condition)
    local key, text = is_condition and -self.at or self.at, ""
    while not self.values[key] do
        local token = self:take()
        text = text .. " " .. token .. ((token == "." or token == ":") and self:take() or "")
        if CLOSERS[token] then
            text = text .. " " .. self:until_token(CLOSERS[token], is_condition)
        end
        is_condition = false
        if token == "function" or not self:peek():find("^[.:]$")
            and not self:peek():find("^[({[\"']") then
            self.values[key] = { text = text, after = self.at }
        end
    end
    self.at = self.values[key].after
    return self.values[key].text
end

---What stands between two of `and` and `or`.
---@param is_group_condition boolean? whether it is a condition, if it is all in parentheses
---@return string text
---@return boolean is_boolean
function Rewriter:operand(is_group_condition)
    if self:peek() == "not" then
        local start = self.at + 1
        self.at = start
        local text, was_boolean = self:condition()
        if not was_boolean or self.tokens[start] == "not" then
            return "not " .. text, true
        end
        self.at = start - 1 -- in Lua, as in C, `not a == b` compares `not a`
    end
    local parts, is_boolean = {}, false
    while true do
        while UNARY[self:peek()] do
            parts[#parts + 1] = self:take()
        end
        parts[#parts + 1] = self:starts_value() and self:value(is_group_condition) or nil
        if not COMPARISONS[self:peek()] and not ARITHMETIC[self:peek()] then
            return table.concat(parts, " "), is_boolean
        end
        is_boolean = is_boolean or COMPARISONS[self:peek()] == true
        parts[#parts + 1] = self:take()
    end
end

---@return integer length of the group that starts here, in tokens; 0 if none does
function Rewriter:group_length()
    local depth, length = 0, 0
    repeat
        depth = depth + (self:peek(length) == "(" and 1 or self:peek(length) == ")" and -1 or 0)
        length = length + 1
    until depth <= 0 or self:peek(length) == ""
    return self:peek() == "(" and length or 0
end

---@return string text an operand as a boolean
---@return boolean was_boolean
function Rewriter:condition()
    local after = self:peek(self:group_length())
    local is_whole = self:peek() == "(" and not COMPARISONS[after] and not ARITHMETIC[after]
        and not after:find("^[.:({[\"']")
    local text, was_boolean = self:operand(is_whole)
    return (was_boolean or is_whole) and text or ("(((%s) or 0) ~= 0)"):format(text), was_boolean
end

---An operand is a condition if all of the expression is one, or if `and` follows it. So
---`a and 0 or 2` can still choose between two numbers, and `a or 2` gives 2 for 0.
---@param is_condition boolean?
---@return string
function Rewriter:expression(is_condition)
    local parts = {}
    repeat
        local start = self.at
        local text, is_boolean = self:operand()
        if is_condition or self:peek() == "and" then
            self.at = start
            text = self:condition()
        elseif self:peek() == "or" and parts[#parts] ~= "and" and not is_boolean then
            text = ("_unless_zero(%s)"):format(text)
        end
        parts[#parts + 1] = text
        local goes_on = self:peek() == "and" or self:peek() == "or"
        parts[#parts + 1] = goes_on and self:take() or nil
    until not goes_on
    return table.concat(parts, " ")
end

local rewritten = {}

---@param constraint string
---@return string expression in Lua. A bare number stays one, so that it can be refused
function constraints.in_lua(constraint)
    if not rewritten[constraint] then
        local rewriter = new_rewriter(constraint)
        local is_group = rewriter:group_length() == #rewriter.tokens
        rewriter:operand()
        local is_condition = is_group or rewriter:peek() ~= ""
            or constraint:find("%f[%w_]function%f[^%w_]") ~= nil
        rewriter.at = 1
        rewritten[constraint] = rewriter:until_token("", is_condition)
    end
    return rewritten[constraint]
end

return constraints
