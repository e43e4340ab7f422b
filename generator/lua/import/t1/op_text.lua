-- Writes the op.lua of a T1 problem, laid out for its user to edit.
local util = require "util"
local writer = require "expression.writer"

local op_text = {}

local WIDTH = 100
local INDENT = "    "

---A constraint may hold strings, which read better between the other quotes.
---@param value number|string
---@return string
local function literal(value)
    local has_strings = type(value) == "string" and value:find('"') and not value:find("[%c'\\]")
    return has_strings and "'" .. value .. "'" or writer.literal(value)
end

---@param value any a value, a list, or a table of them by name
---@param order? string[] of the names
---@return string[] members
local function members(value, order)
    if #value > 0 then
        return util.map(value, literal)
    end
    return util.map(order or util.keys(value), function(name)
        local member = value[name]
        local key = load("local " .. name) and name or "[" .. literal(name) .. "]"
        return member ~= nil and ("%s = %s"):format(key, type(member) == "table"
            and "{ " .. table.concat(members(member), ", ") .. " }" or literal(member)) or nil
    end)
end

---@param key string
---@param value any
---@param order? string[]
---@return string lines none for nil or an empty table
local function entry(key, value, order)
    if type(value) ~= "table" then
        return value == nil and "" or ("%s%s = %s,\n"):format(INDENT, key, literal(value))
    end
    local parts = members(value, order)
    local line = ("%s%s = { %s },"):format(INDENT, key, table.concat(parts, ", "))
    if #line <= WIDTH then
        return #parts > 0 and line .. "\n" or ""
    end
    local inner = "\n" .. INDENT:rep(2)
    return ("%s%s = {%s%s,\n%s},\n"):format(INDENT, key, inner, table.concat(parts, "," .. inner),
        INDENT)
end

local NO_ANSWERS = [[
    -- The problem has no answers, so a variant passes if it agrees with the default configuration.
    -- If you know that one to be right, enable the next line. `tune bake` refuses until then.
    -- trust_default = true,
]]

---@param spec table as `require("kernel").op` takes it
---@param order string[] of the parameters
---@return string
function op_text.write(spec, order)
    local lines = { 'return require("kernel").op {\n' }
    for key in ([[summary file include name options arguments work_items group_size params
        constraints default residence ranges inputs tolerance answers]]):gmatch("%S+") do
        lines[#lines + 1] = entry(key, spec[key], (key == "params" or key == "default") and order
            or nil)
    end
    return table.concat(lines) .. (spec.answers == "default" and NO_ANSWERS or "") .. "}\n"
end

return op_text
