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
}

---@param text string
---@return string outline as long, in which strings and what brackets hold are underscores
local function outline(text)
    local function blank(span)
        return span:sub(1, 1) .. ("_"):rep(#span - 2) .. span:sub(-1)
    end
    return (text:gsub('%b""', blank):gsub("%b''", blank)
        :gsub("%b()", blank):gsub("%b[]", blank):gsub("%b{}", blank))
end

---@type fun(text: string, is_condition: boolean): string
local rewrite

---@param text string one operand of `and`, `or` or `not`, or one argument
---@param is_condition boolean
---@return string
local function operand(text, is_condition)
    local shape = outline(text)
    local _, negation = shape:find("^%s*not%f[^%w_]")
    if negation and not shape:find("[<>=]") then
        return text:sub(1, negation) .. " " .. operand(text:sub(negation + 1), true)
    end
    local is_group = shape:find("^%s*%(_*%)%s*$") ~= nil
    local inner = text:gsub("()(%b())", function(at, group)
        if shape:sub(at, at) == "(" then
            return "(" .. rewrite(group:sub(2, -2), is_condition and is_group) .. ")"
        end
    end)
    if is_condition and not is_group and not shape:find("[=~]=")
        and not shape:gsub("<<", ""):gsub(">>", ""):find("[<>]") then
        return (" (((%s) or 0) ~= 0) "):format(inner)
    end
    return inner
end

---An operand is a condition if all of the text is one, or if `and` follows it. So `a and 0 or 2`
---can still choose between two numbers.
function rewrite(text, is_condition)
    local parts, from = {}, 1
    for at, word in outline(text):gmatch("()([%w_,][%w_]*)") do
        word = word:find("^,") and "," or word
        if word == "and" or word == "or" or word == "," then
            parts[#parts + 1] = operand(text:sub(from, at - 1), is_condition or word == "and")
            parts[#parts + 1], from = word, at + #word
        end
    end
    return table.concat(parts) .. operand(text:sub(from), is_condition)
end

---@param constraint string
---@return string expression in Lua. A bare number stays one, so that it can be refused
function constraints.in_lua(constraint)
    -- Comments and functions have words that are no operands.
    if constraint:find("%-%-") or constraint:find("%f[%w_]function%f[^%w_]") then
        return constraint
    end
    local shape = outline(constraint)
    return rewrite(constraint, (shape:find("%f[%w_]and%f[^%w_]") or shape:find("%f[%w_]or%f[^%w_]")
        or shape:find("^%s*%(_*%)%s*$")) ~= nil)
end

return constraints
