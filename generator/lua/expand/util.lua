-- Small helpers for tables and for errors in the user's words.
local util = {}

---Raises an error that is the user's to mend, on the command line.
---@param format string
---@param ... any
function util.usage(format, ...)
    error({ usage = format:format(...) })
end

---Raises an error with no Lua position before it.
---@param format string
---@param ... any
function util.fail(format, ...)
    error(format:format(...), 0)
end

---@param map table<string, any>
---@return string[]
function util.keys(map)
    local keys = {}
    for key in pairs(map) do
        keys[#keys + 1] = key
    end
    table.sort(keys)
    return keys
end

---Catches a misspelt key, which would otherwise be ignored.
---@param map table
---@param known string the keys, with spaces between
---@return string? problem
function util.unknown_key(map, known)
    known = known:gsub("%s+", ", ")
    for key in pairs(map) do
        if not (", " .. known .. ","):find(", " .. tostring(key) .. ",", 1, true) then
            return ("unknown key `%s`; the keys are %s"):format(key, known)
        end
    end
end

---@param value any
---@param kind string of its members
---@return boolean
function util.is_table_of(value, kind)
    for _, member in pairs(type(value) == "table" and value or {}) do
        if type(member) ~= kind then
            return false
        end
    end
    return type(value) == "table"
end

---@param list any[]?
---@param wanted any
---@return integer?
function util.find(list, wanted)
    for index, value in ipairs(list or {}) do
        if value == wanted then
            return index
        end
    end
end

---@param list any[]
---@param change fun(item: any, index: integer): any nil leaves the item out
---@return any[]
function util.map(list, change)
    local result = {}
    for index, item in ipairs(list) do
        result[#result + 1] = change(item, index)
    end
    return result
end

---@param list any[]
---@param ... any
function util.append(list, ...)
    table.move({ ... }, 1, select("#", ...), #list + 1, list)
end

---@param list {name: string}[]
---@return string[]
function util.names(list)
    return util.map(list, function(item)
        return item.name
    end)
end

---A new table with the members of all, the later winning.
---@param ... table?
---@return table
function util.merge(...)
    local result = {}
    for index = 1, select("#", ...) do
        for key, value in pairs(select(index, ...) or {}) do
            result[key] = value
        end
    end
    return result
end

---@param size integer
---@param multiple integer
---@return integer
function util.round_up(size, multiple)
    return (size + multiple - 1) // multiple * multiple
end

---@param a integer
---@param b integer
---@return integer
function util.gcd(a, b)
    return b == 0 and a or util.gcd(b, a % b)
end

---@param a integer
---@param b integer
---@return integer
function util.lcm(a, b)
    return a // util.gcd(a, b) * b
end

---Many settings are either a value or a function that gives it.
---@param setting any
---@param ... any
---@return any
function util.resolve(setting, ...)
    if type(setting) == "function" then
        return setting(...)
    end
    return setting
end

---@param values Values
---@param names? string[] the order; else by name
---@return string text such as "a=1,b=2"
function util.assignments(values, names)
    local parts = util.map(names or util.keys(values), function(name)
        return name .. "=" .. tostring(values[name])
    end)
    return table.concat(parts, ",")
end

---Reads "a=1, b=2". Spaces and a comma at the end mean nothing.
---@param text string?
---@param what string the kind of text, for messages
---@return table<string, string>
function util.parse_assignments(text, what)
    local values = {}
    for part in (text or ""):gmatch("%s*([^,%s][^,]*)") do
        local name, value = part:match("^([%a_][%w_]*)%s*=%s*(.*%S)")
        if not name then
            util.usage("%s '%s': expected NAME=VALUE, not '%s'", what, text, part)
        elseif values[name] then
            util.usage("%s '%s' gives %s twice", what, text, name)
        end
        values[name] = value
    end
    return values
end

---@param text string
---@param type string such as "i32" or "u64"
---@return integer? number none unless it fits. A u64 from 2^63 on wraps round
function util.parse_integer(text, type)
    local number, bits = math.tointeger(tonumber(text)), tonumber(type:sub(2))
    if type == "u64" and text:find("^%d+$") and math.type(tonumber(text)) == "float" then
        local digits = text:match("^0*(.*)")
        return (#digits < 20 or #digits == 20 and digits <= "18446744073709551615")
            and tonumber(digits, 10) or nil
    elseif not number or type:find("^u") and text:find("^%-") and number ~= 0 then
        return nil
    end
    local offset = type:find("^i") and 1 << bits - 1 or 0
    return (number + offset) >> bits == 0 and number or nil
end

---The member of a list that is written as `text`, in any case, or is the same number.
---@param list Value[]
---@param text Value
---@return Value?
function util.spelled(list, text)
    for _, value in ipairs(list) do
        if tostring(value):lower() == tostring(text):lower()
            or (tonumber(value) or value) == tonumber(text) and type(value) ~= type(text) then
            return value
        end
    end
end

---@generic T
---@param list T[]
---@param key fun(item: T): number
---@return T[] sorted a copy, with the least first and equals in their order
function util.sorted_by(list, key)
    local keys, order = util.map(list, key), util.map(list, function(_, index)
        return index
    end)
    table.sort(order, function(a, b)
        return keys[a] < keys[b] or keys[a] == keys[b] and a < b
    end)
    return util.map(order, function(index)
        return list[index]
    end)
end

return util
