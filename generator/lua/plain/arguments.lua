-- The arguments of a user's plain function: as op.lua lists them, and as its file declares them.
local elements = require "elements"
local util = require "util"

local arguments = {}

local fail = util.fail
local NAME = "[%a_][%w_]*"
local ROLES = { "in", "out", "inout", "local" }
local VECTOR_SIZES = { "2", "4", "8", "16" }

---What C and OpenCL call each type of element.
local SPELLINGS = { half = "f16", _Float16 = "f16", __fp16 = "f16", float = "f32", double = "f64",
    char = "i8", ["signed char"] = "i8", short = "i16", int = "i32", long = "i64",
    ["long long"] = "i64", unsigned = "u32", size_t = "u64" }
for name, bits in pairs({ char = 8, short = 16, int = 32, long = 64 }) do
    SPELLINGS["u" .. name], SPELLINGS["unsigned " .. name] = "u" .. bits, "u" .. bits
    SPELLINGS["int" .. bits .. "_t"], SPELLINGS["uint" .. bits .. "_t"] = "i" .. bits, "u" .. bits
end

local QUALIFIERS = { "const", "volatile", "restrict", "global", "constant", "private" }

---@param text string words, such as "const __global float4"
---@return string? element such as "f32"
---@return string? lanes of an OpenCL vector
local function read_type(text)
    local words = {}
    for word in text:gmatch("[%w_]+") do
        words[#words + 1] = not util.find(QUALIFIERS, word:match("^_*(.-)_*$")) and word or nil
    end
    local spelling = table.concat(words, " ")
    local lane, lanes = spelling:match("^(%a+)(%d+)$")
    if util.find(VECTOR_SIZES, lanes) then
        return SPELLINGS[lane], lanes
    end
    return SPELLINGS[spelling]
end

---@param text string the whole argument
---@param words string before its name
---@param name string
---@param tail string after it
---@return Argument
local function parse_number(text, words, name, tail)
    local forced = words:match("^scalar (.*)")
    local element, lanes = read_type(forced or words)
    local default = tonumber(((tail:match("^= ?(.*)") or ""):gsub("^([-+.%deE]+)[fuU] ?$", "%1")))
    if not element or lanes or element == "f16" or tail ~= "" and not default then
        fail("argument '%s' is not like 'int n = 1000', 'float alpha = 2' or 'in float x[n]'", text)
    end
    ---@cast element string
    local real = element:find("^f")
    if default and not real and math.type(default) ~= "integer" then
        default = math.tointeger(default) or fail("argument '%s' needs a whole number", text)
    end
    return { kind = (real or forced) and "scalar" or "field", name = name, default = default,
        type = element == "u64" and "uint64_t" or elements[element].c }
end

---Reads "in float x[rows][cols]", "local float tile[64]", "int rows = 100" or "float alpha = 2".
---@param text string
---@return Argument
function arguments.parse(text)
    local head, tail = tostring(text):gsub("%s+", " "):match("^ ?([%w_ ]*)(.*)")
    local words, name = head:match("^(.*%S) (" .. NAME .. ") ?$")
    if not words or not tail:find("^%[") then
        return parse_number(text, words or "", name, tail)
    end
    local role, spelling = words:match("^_*(%a+) (.*)")
    local element, lanes = read_type(spelling or "")
    if not util.find(ROLES, role) then
        fail("argument '%s' must start with in, out, inout or local", text)
    elseif not elements[element] then
        fail("argument '%s': an array holds half, float, double, char, uchar, short, ushort, int, "
            .. "uint or long", text)
    elseif tail:gsub("%b()", "x"):gsub("%[[^][,]+%]", ""):find("%S") then
        fail("argument '%s': write each size in brackets, as in x[rows][cols]", text)
    end
    local dims = {}
    for size in tail:gmatch("%[ ?([^][]-) ?%]") do
        dims[#dims + 1] = size
    end
    dims[#dims + 1] = lanes
    return { kind = role == "local" and "local" or "tensor", name = name, role = role,
        type = element --[[@as string]], dims = dims }
end

---Signs are left out, since bytes and bits are often passed as either. So are halves.
---@param element string?
---@return string?
local function storage(element)
    return element and (element:gsub("^u", "i"):gsub("f16", "i16"))
end

---@param declared string one of the function's parameters
---@param argument Argument
---@param converts boolean
---@return boolean
local function agrees(declared, argument, converts)
    local words = declared:gsub("%b[]", ""):gsub("_*local%s", ""):match("^(.-)" .. NAME .. "%s*$")
    local element = read_type(words or "")
    if not element then
        return true -- a typedef or a macro
    elseif (declared:find("[*[]") ~= nil) ~= (argument.dims ~= nil) then
        return false
    end
    return not argument.dims and converts
        or storage(element) == storage(argument.dims and argument.type or read_type(argument.type))
end

---Neither a launch nor a call through `void *` would notice that the two lists differ.
---@param parameters string as in the function's definition, with their parentheses
---@param list Argument[]
---@param converts boolean whether numbers are converted to its types, as in a call from C
---@return string? problem
function arguments.compare(parameters, list, converts)
    local declared, names = {}, {}
    for parameter in parameters:sub(2, -2):gsub("%b()", "()"):gmatch("[^,]+") do
        declared[#declared + 1] = parameter:gsub("%s+", " "):match("^ ?(.-) ?$")
        names[#declared] = parameter:gsub("%b[]", ""):match("(" .. NAME .. ")%s*$") or ""
    end
    local wanted = util.names(list)
    local order = table.concat(wanted, ", ")
    local is_reordered = table.concat(names, ", ") ~= order
    for _, name in ipairs(wanted) do
        is_reordered = is_reordered and util.find(names, name) ~= nil
    end
    if #declared ~= #list or is_reordered then
        return ("must take (%s)"):format(order)
    end
    for index, argument in ipairs(list) do
        if not agrees(declared[index], argument, converts) then
            return ("takes `%s` as %s, which op.lua makes %s"):format(declared[index],
                argument.name,
                argument.dims and "an array of " .. elements[argument.type].c or argument.type)
        end
    end
end

return arguments
