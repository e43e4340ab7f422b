-- Compares a function's parameters, as its file declares them, with the arguments in op.lua.
-- Neither a launch nor a call through `void *` would notice that the two lists differ.
local elements = require "elements"
local spellings = require "spellings"
local util = require "util"

local signatures = {}

local NAME = "[%a_][%w_]*"

---Signs are left out, since bytes and bits are often passed as either. So are halves.
---@param element string
---@return string
local function storage(element)
    return (element:gsub("^u", "i"):gsub("f16", "i16"))
end

---@param argument Argument
---@return string? type OpenCL's name for it, if it is an image or sampler
local function opaque_type(argument)
    return argument.image and ("image%dd_t"):format(argument.image.rank)
        or argument.sampler and "sampler_t"
end

---@param declared string one of the function's parameters
---@param argument Argument
---@param is_c boolean C converts numbers, and takes a vector as an array
---@return boolean
local function agrees(declared, argument, is_c)
    local opaque = declared:match("%f[%w_]image%dd[%w_]*_t%f[^%w_]")
        or declared:match("%f[%w_]sampler_t%f[^%w_]")
    local words, locals = declared:gsub("%b[]", ""):gsub("%f[%w_]_*local%s", "")
    local element, lanes = spellings.read(words:match("^(.-)" .. NAME .. "%s*$") or "")
    local is_pointer = declared:find("[*[]") ~= nil
    if not is_c and (opaque or (element or is_pointer) and opaque_type(argument)) then
        return opaque == opaque_type(argument)
    elseif not element then
        return not is_pointer or argument.dims ~= nil or is_c -- a typedef or a macro
    elseif is_pointer ~= (argument.dims ~= nil or is_c and argument.lanes ~= nil)
        or not is_c and (locals > 0) ~= (argument.kind == "local") then
        return false
    end
    return not is_pointer and is_c or storage(element) == storage(argument.element)
        and (is_pointer or lanes == argument.lanes)
end

---@param argument Argument
---@param is_c boolean
---@return string
local function describe(argument, is_c)
    local opaque = not is_c and opaque_type(argument)
    if opaque then
        return opaque
    end
    return (argument.kind == "local" and "a local array of "
        or (argument.dims or is_c and argument.lanes) and "an array of "
        or argument.lanes and ("a vector of %d "):format(argument.lanes) or "")
        .. elements[argument.element].c
end

---@param parameters string as in the function's definition, with their parentheses
---@param list Argument[]
---@param is_c boolean
---@return string? problem
function signatures.compare(parameters, list, is_c)
    local declared, names = {}, {}
    for parameter in parameters:sub(2, -2):gsub("%b()", "()"):gmatch("[^,]+") do
        declared[#declared + 1] = parameter:gsub("%s+", " "):match("^ ?(.-) ?$")
        names[#declared] = parameter:gsub("%b[]", ""):match("(" .. NAME .. ")%s*$") or ""
    end
    local wanted = util.names(list)
    local order = table.concat(wanted, ", ")
    local is_reordered = table.concat(names, ", ") ~= order
    for index, name in ipairs(wanted) do
        is_reordered = is_reordered and util.find(names, name) ~= nil
            and util.find(wanted, name) == index
    end
    if #declared ~= #list or is_reordered then
        return ("must take (%s)"):format(order)
    end
    for index, argument in ipairs(list) do
        if not agrees(declared[index], argument, is_c) then
            return ("takes `%s` as %s, which op.lua makes %s"):format(declared[index],
                argument.name, describe(argument, is_c))
        end
    end
end

return signatures
