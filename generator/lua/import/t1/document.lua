-- Reads JSON whose form is not yet known, so that each error names the member at fault.
local expression = require "expression"
local literal = require("expression.writer").literal
local util = require "util"

---@class Member
---@field value any nil where the file has none
---@field place string such as "KernelSpecification.Arguments[2].Size"
local Member = {}
Member.__index = Member

---@param value any
---@param place string
---@return Member
local function member(value, place)
    return setmetatable({ value = value, place = place }, Member)
end

---@param format string
---@param ... any
---@return any ... never
function Member:fail(format, ...)
    return util.fail("%s %s", self.place == "" and "the file" or self.place, format:format(...))
end

---@param wanted string
function Member:refuse(wanted)
    self:fail(self.value == nil and "is missing; it must be %s" or "must be %s", wanted)
end

---@param key string
---@return Member
function Member:get(key)
    local object = self.value or {}
    if type(object) ~= "table" or #object > 0 then
        self:refuse("an object")
    end
    return member(object[key], self.place == "" and key or self.place .. "." .. key)
end

---@return Member[] items none if it is missing
function Member:items()
    local list, items = self.value or {}, {}
    for key, value in pairs(type(list) == "table" and list or self:refuse("a list")) do
        items[key] = math.type(key) and member(value, ("%s[%d]"):format(self.place, key - 1))
            or self:refuse("a list")
    end
    for index in pairs(items) do
        if index > 1 and not items[index - 1] or not items[1] then
            self:refuse("a list without null")
        end
    end
    return items
end

---@return Member[] items of a list, or else itself alone
function Member:one_or_more()
    return (type(self.value) == "table" or self.value == nil) and self:items() or { self }
end

---@return string
function Member:text()
    return type(self.value) == "string" and self.value or self:refuse("a string")
end

---@return string
function Member:identifier()
    return self:text():match("^%a[%w_]*$")
        or self:refuse("a name of letters, digits and _, a letter first")
end

---@param words string[] it may be, in any case
---@param default? string
---@return string
function Member:word(words, default)
    if self.value == nil and default then
        return default
    end
    return util.spelled(words, tostring(self.value)) --[[@as string]]
        or self:refuse("one of " .. table.concat(words, ", "))
end

---A number as it stands, or a string as a Python expression.
---@param names table<string, Operand>
---@param convert fun(value: Operand): any
---@return any
function Member:evaluate(names, convert)
    local text = type(self.value) == "number" and literal(self.value)
        or type(self.value) == "boolean" and (self.value and "True" or "False")
        or type(self.value) == "string" and self.value or self:refuse("a number or an expression")
    return expression.evaluate(text, names, self.place, convert)
end

return {
    ---@param value any the whole file
    ---@return Member
    open = function(value) return member(value, "") end,
}
