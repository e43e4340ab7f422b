-- Rewrites a plain kernel's C expressions so that they name no fixed or derived argument.
local contract = require "contract"
local elements = require "elements"
local util = require "util"

local derived = {}

local FUNCTIONS = { min = "tuned_min", max = "tuned_max", divide_up = "tuned_div_up" }

---Calls `change` for each name that is no type and no function.
---@param expression string
---@param change fun(name: string): string? its replacement
---@return string
function derived.replace_names(expression, change)
    return (expression:gsub("%f[%w_.]([%a_][%w_]*)(%s*%(?)", function(name, after)
        local is_type = name:find("^u?int%d*_?t?$") or name == "float" or name == "double"
        if after:find("%(") then
            return (FUNCTIONS[name] or name) .. after
        end
        return (not is_type and change(name) or name) .. after
    end))
end

---@param expression string|number
---@param arguments Argument[]
---@param is_plain boolean? leaves out the casts, for the dims of a tensor
---@return string
function derived.resolve(expression, arguments, is_plain)
    local open = {}
    local function resolve(text)
        return derived.replace_names(contract.divisions(text), function(name)
            local argument = arguments[util.find(util.names(arguments), name)]
            if not argument or not argument.values or argument.lanes or argument.kind == "field"
                or open[name] then
                return nil
            end
            open[name] = true
            local value = resolve(argument.values[1])
            open[name] = nil
            value = value:find("^[%w_]+$") and value or "(" .. value .. ")"
            return is_plain and value or ("((%s)%s)"):format(
                elements[argument.element].real and argument.type or "int64_t", value)
        end)
    end
    return resolve(expression)
end

---@param expressions string[]
---@param known string[]
---@return string? name the first in them that is not known
function derived.other_name(expressions, known)
    local found
    derived.replace_names(table.concat(expressions, ", "), function(name)
        found = found or not util.find(known, name) and name or nil
    end)
    return found
end

return derived
