-- Reads the arguments of a user's plain function, as op.lua lists them.
local elements = require "elements"
local images = require "images"
local spellings = require "spellings"
local util = require "util"

local arguments = {}

local fail = util.fail
local NAME = "[%a_][%w_]*"
local KINDS = { ["in"] = "tensor", out = "tensor", inout = "tensor", scratch = "scratch",
    ["local"] = "local" }

---@param text string
---@return string
local function without_suffix(text)
    return (text:gsub("^([-+.%deE]+)[fF]$", "%1"):gsub("[uUlL]+$", ""))
end

---@param text string
---@return number?
local function literal(text)
    return tonumber(without_suffix(text))
end

---@param text string such as "2" or "{w, max(h, 1)}"
---@param lanes integer?
---@return string[] values one for each lane, unless the text is wrong
local function split_lanes(text, lanes)
    if not lanes then
        return { text:find("^[^{]") and text or nil }
    end
    local values, inside = {}, text:match("^{(.*)}$") or ""
    for value in inside:gsub("%b()", function(group)
        return (group:gsub(",", "\0"))
    end):gmatch("[^,]+") do
        values[#values + 1] = value:gsub("\0", ","):match("^%s*(.*%S)")
    end
    return values
end

---@param text string the whole argument
---@param argument Argument a size or scalar, which gets its defaults
local function add_defaults(text, argument)
    argument.defaults = util.map(argument.values, function(value)
        return elements[argument.element].real and literal(value)
            or util.parse_integer(without_suffix(value), argument.element)
            or fail("argument '%s' needs a whole number that fits its type", text)
    end)
    argument.values = {}
    for lane = 1, argument.lanes or 1 do
        argument.values[lane] = argument.name .. (not argument.lanes and ""
            or argument.lanes <= 4 and "_" .. ("xyzw"):sub(lane, lane) or ("_s%x"):format(lane - 1))
    end
end

---@param text string the whole argument
---@param words string before its name
---@param name string
---@param tail string after it
---@return Argument
local function parse_number(text, words, name, tail)
    local marker, spelling = words:match("^(%a+) (.*)")
    marker = (marker == "scalar" or marker == "fixed") and marker or nil
    local element, lanes = spellings.read(marker and spelling or words)
    local values = split_lanes(tail:match("^= ?(.-) ?$") or "", lanes)
    if not element or element == "f16" or (tail ~= "" or marker == "fixed") and #values == 0 then
        fail("argument '%s' is not like 'int n = 1000', 'float alpha = 2', 'int ld = n', "
            .. "'float2 v = {1, 2}' or 'in float x[n]'", text)
    elseif #values > 0 and #values ~= (lanes or 1) then
        fail("argument '%s' needs %d values", text, lanes)
    end
    ---@cast element string
    local argument = { kind = "value", name = name, element = element, type = elements[element].c,
        lanes = lanes, values = values }
    if marker ~= "fixed" and #util.map(values, literal) == #values then
        argument.kind = (marker or lanes or elements[element].real) and "scalar" or "field"
        add_defaults(text, argument)
    elseif marker == "scalar" or not marker and not tail:find("%f[%w_.][%a_]") then
        fail("argument '%s': give one number for the caller to change, or write `fixed` first",
            text)
    elseif element == "u64" then
        argument.values = util.map(values, function(value) return (value:gsub("^%d+$", "%0u")) end)
    end
    return argument
end

---@param text string the whole argument
---@param words string before its name
---@param name string
---@param tail string after it
---@return Argument
local function parse_array(text, words, name, tail)
    local role, spelling = words:match("^_*(%a+) (.*)")
    local rank, pixel = (spelling or ""):match("^image([123])d_?t? (.*)")
    local scale, channel = (pixel or ""):match("^([su]norm) (.*)")
    local element, lanes = spellings.read(channel or pixel or spelling or "")
    local sizes, zeros = tail:gsub(" ?= ?0 ?$", "")
    if not KINDS[role] then
        fail("argument '%s' must start with in, out, inout, scratch or local", text)
    elseif not element then
        fail("argument '%s': an array holds half, float, double, char, uchar, short, ushort, int, "
            .. "uint, long or ulong, and an image is like 'in image2d float4 x[rows][cols]'", text)
    elseif sizes:find("%] ?=") or zeros > 0 and (rank or role ~= "out" and role ~= "scratch") then
        fail("argument '%s': only a buffer that is `out` or `scratch` takes a value, which is 0; "
            .. "`ranges` and `inputs` fill the others", text)
    elseif sizes:gsub("%b()", "x"):gsub("%[[^][,]+%]", ""):find("%S") then
        fail("argument '%s': write each size in brackets, as in x[rows][cols]", text)
    end
    ---@cast element string
    local dims = {}
    for size in sizes:gmatch("%[ ?([^][]-) ?%]") do
        dims[#dims + 1] = size
    end
    if rank and (#dims ~= tonumber(rank) or role == "local") then
        fail("argument '%s': an image%sd has %s sizes, its width last, and is not local", text,
            rank, rank)
    end
    local image = rank and images.describe(text, #dims, scale, element, lanes)
    dims[#dims + 1] = lanes and tostring(spellings.room(lanes))
    return { kind = KINDS[role], name = name, role = role, element = element, dims = dims,
        image = image, is_zeroed = zeros > 0, is_padded = lanes == 3 }
end

---Reads such as "in float x[rows][cols]", "int rows = 100", "int ld = cols" or "sampler s = clamp".
---@param text string
---@return Argument
function arguments.parse(text)
    local head, tail = tostring(text):gsub("\u{a0}", " "):gsub("%s+", " "):match("^ ?([%w_ ]*)(.*)")
    local words, name = head:match("^(.*%S) (" .. NAME .. ") ?$")
    if words and words:gsub("^const ", ""):find("^sampler_?t?$") then
        return { kind = "sampler", name = name,
            sampler = images.sampler(text, tail:match("^=?(.*)")) }
    end
    return (words and tail:find("^%[") and parse_array or parse_number)(text, words or "", name,
        tail)
end

return arguments
