-- Writes values and terms as Lua.
local terms = require "expression.terms"
local util = require "util"

local writer = {}

local COMPARISON, UNARY, POWER, ATOM = 3, 9, 10, 11

---How tightly Lua's operators bind.
local BINDING = { ["or"] = 1, ["and"] = 2, ["<"] = COMPARISON, ["<="] = COMPARISON,
    [">"] = COMPARISON, [">="] = COMPARISON, ["=="] = COMPARISON, ["~="] = COMPARISON, ["|"] = 4,
    ["~"] = 5, ["&"] = 6, ["+"] = 7, ["-"] = 7, ["*"] = 8, ["/"] = 8, ["//"] = 8, ["%"] = 8,
    ["^"] = POWER }

---@param value number|string|boolean
---@return string
function writer.literal(value)
    if type(value) == "string" then
        return '"' .. value:gsub('[%c"\\]', function(character)
            return ("\\%03d"):format(character:byte())
        end) .. '"'
    elseif math.type(value) ~= "float" then
        return tostring(value)
    end
    local text = ""
    for digits = 15, 17 do
        text = tonumber(text) == value and text or ("%." .. digits .. "g"):format(value)
    end
    return text:find("[.e]") and text or text .. ".0"
end

---@param value Operand
---@param weakest integer binding that needs no parentheses
---@return string
local function write(value, weakest)
    local text, binding
    local operation = terms.is_term(value) and value.operation
    if not operation then
        text = writer.literal(value)
        binding = text:find("^%-") and UNARY or ATOM
    elseif operation == "name" then
        text, binding = value.name, ATOM
    elseif operation == "choice" then
        text, binding = ("%s and %s or %s"):format(write(value[1], BINDING["and"]),
            write(value[2], COMPARISON), write(value[3], COMPARISON)), 0
    elseif operation == "not" then
        text, binding = "not " .. write(value[1], ATOM), UNARY
    elseif BINDING[operation] then
        binding = BINDING[operation]
        local is_logical = binding < COMPARISON
        text = ("%s %s %s"):format(write(value[1], binding == POWER and ATOM or binding),
            operation, write(value[2], is_logical and binding or binding + 1))
    else
        text, binding = ("math.%s(%s)"):format(operation, table.concat(util.map(value, function(of)
            return write(of, 0)
        end), ", ")), ATOM
    end
    return binding < weakest and "(" .. text .. ")" or text
end

---@param value Operand no list
---@return string
function writer.lua(value)
    return write(value, 0)
end

return writer
