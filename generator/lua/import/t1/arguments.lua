-- A T1 problem's arguments, what fills them, and the answers that they must end with.
local data = require "t1.data"
local literal = require("expression.writer").literal
local sizes = require "t1.sizes"
local terms = require "expression.terms"
local util = require "util"

local arguments = {}

local MAX_ELEMENTS = 1 << 40
local DEFAULT_THRESHOLD, HALF_THRESHOLD = 1e-4, 1e-2

---@class T1Array
---@field name string
---@field element T1Element
---@field count integer of single numbers
---@field is_read boolean
---@field is_written boolean
---@field is_random boolean

---@class T1Arguments
---@field list string[] as op.lua has them
---@field ranges table<string, number[]>
---@field inputs table<string, string> each one's file
---@field answers? table<string, string> the same; nil if the default configuration must serve
---@field tolerance {absolute: number, relative: number}

---@param member Member
---@return T1Element
---@return string lanes of a vector type, or nothing
local function read_type(member)
    local spelling = member:text():lower()
    local lane, lanes = spelling:match("^(%a+)([2348]?)$")
    lane, lanes = lane or spelling:match("^(%a+)16$"), lanes or "16"
    if data.ELEMENTS[spelling] then
        return data.ELEMENTS[spelling], ""
    end
    return data.ELEMENTS[lane] or member:refuse(("one of %s, or a vector such as float4"):format(
        table.concat(util.keys(data.ELEMENTS), ", "))), lanes
end

---@param member Member
---@param element T1Element
---@param context T1Context
---@return number
local function read_number(member, element, context)
    return member:evaluate(context.parameters.constants, function(value)
        value = terms.number(value)
        return element.is_real and value or math.tointeger(value)
            or util.fail("it must be a whole number")
    end)
end

---Kernel Tuner lets a parameter's name stand for the list of its values, as in `max(radius)`.
---@param member Member
---@param parameters Parameters
---@return integer
local function read_count(member, parameters)
    local as_lists, as_values = util.merge(parameters.names), util.merge(parameters.names)
    for _, param in ipairs(parameters.list) do
        as_lists[param.name] = param.values
        as_values[param.name] = #param.values == 1 and param.values[1] or as_values[param.name]
    end
    local function count(value)
        if terms.is_term(value) then
            util.fail("an array's size cannot vary with a parameter; write max(NAME) for it")
        end
        value = terms.apply("floor", value)
        return value >= 1 and value <= MAX_ELEMENTS and value or util.fail("it gives %d", value)
    end
    local ok, size = pcall(member.evaluate, member, as_lists, count)
    return ok and size or member:evaluate(as_values, count)
end

---@param argument Member
---@param name string
---@param is_target boolean? of a reference argument; nil if the problem has none
---@param context T1Context
---@param read T1Arguments gets what fills it
---@return string declaration
---@return T1Array
local function read_array(argument, name, is_target, context, read)
    local element, lanes = read_type(argument:get("Type"))
    local size, kind = read_count(argument:get("Size"), context.parameters), data.kind(argument)
    local is_output = is_target or util.find({ 1, true }, argument:get("Output").value)
    local access = argument:get("AccessType"):word({ "ReadOnly", "WriteOnly", "ReadWrite" },
        is_target == false and "ReadOnly" or "ReadWrite")
    local given = argument:get("FillValue")
    local value = (kind == "Constant" or kind == "Random") and given.value ~= nil
        and read_number(given, element, context) or 0
    local starts_as_zero = access == "WriteOnly" and kind == "Constant" and value == 0
    local array = { name = name, element = element, count = size * (tonumber(lanes) or 1),
        is_read = not starts_as_zero, is_written = access ~= "ReadOnly" or is_output ~= nil,
        is_random = kind == "Random" }
    if kind == "Generator" or kind == "BinaryRaw" then
        read.inputs[name] = name .. ".bin"
        context.files[read.inputs[name]] = data.bytes(argument, array, context)
    elseif kind == "Random" then
        read.ranges[name] = value ~= 0 and { math.min(value, 0), math.max(value, 0) } or nil
    elseif array.is_read then
        read.ranges[name] = { value, value }
    end
    return ("%s %s%s %s[%d]%s"):format(
        not array.is_read and "out" or array.is_written and "inout" or "in", element.name, lanes,
        name, size, starts_as_zero and " = 0" or ""), array
end

---A whole number may be a size, and answers hold for one value only, so those are fixed.
---@param argument Member
---@param name string
---@param has_references boolean
---@param context T1Context
---@return string
local function read_scalar(argument, name, has_references, context)
    local element, lanes = read_type(argument:get("Type"))
    local value = literal(read_number(argument:get("FillValue"), element, context))
    return ("%s%s%s %s = %s"):format((has_references or not element.is_real) and "fixed " or "",
        element.name, lanes, name, lanes == "" and value
        or "{" .. value:rep(tonumber(lanes) --[[@as integer]], ", ") .. "}")
end

---@param reference Member
---@param array T1Array
---@param context T1Context
---@return {absolute: number, relative: number}
local function read_tolerance(reference, array, context)
    local method = reference:get("ValidationMethod"):word({ "SideBySideComparison",
        "SideBySideRelativeComparison", "AbsoluteDifference" }, "SideBySideComparison")
    local given = reference:get("ValidationThreshold")
    local threshold = given.value == nil and DEFAULT_THRESHOLD
        or read_number(given, data.ELEMENTS.double, context)
    if threshold < 0 then
        given:fail("cannot be negative")
    elseif method == "SideBySideRelativeComparison" then
        return { absolute = 0, relative = threshold }
    end
    -- AbsoluteDifference bounds the sum of the errors, so each element gets its share.
    return { absolute = method == "AbsoluteDifference" and threshold / array.count or threshold,
        relative = 0 }
end

---@param arrays T1Array[]
---@param references table<string, Member> by the target's name
---@return string? reason
local function why_unusable(arrays, references)
    for _, array in ipairs(arrays) do
        if array.is_random then
            return array.name .. " is random"
        elseif array.is_written and not references[array.name] then
            return array.name .. " is written and has none"
        end
    end
end

---@param arrays T1Array[]
---@param references table<string, Member>
---@param context T1Context
---@param read T1Arguments
local function add_answers(arrays, references, context, read)
    for _, name in ipairs(util.keys(references)) do
        if not util.find(util.names(arrays), name) then
            references[name]:get("TargetName"):fail("is '%s', which is no array", name)
        end
    end
    local reason = next(references) and why_unusable(arrays, references)
    if reason then
        table.insert(context.notes, "The ReferenceArguments cannot serve, as " .. reason .. ".")
    end
    read.answers = next(references) and not reason and {} or nil
    local threshold = DEFAULT_THRESHOLD
    for _, array in ipairs(util.map(arrays, function(a) return a.is_written and a or nil end)) do
        threshold = array.element.name == "half" and HALF_THRESHOLD or threshold
        if read.answers then
            local reference, file = references[array.name], array.name .. ".answer.bin"
            local own = read_tolerance(reference, array, context)
            read.answers[array.name] = file
            context.files[file] = data.bytes(reference, array, context)
            for key, limit in pairs(read.tolerance or {}) do
                own[key] = math.min(own[key], limit)
            end
            read.tolerance = own
        end
    end
    read.tolerance = read.tolerance or { absolute = threshold, relative = threshold }
end

---@param kernel Member
---@param context T1Context
---@return T1Arguments
function arguments.read(kernel, context)
    local read, arrays, references = { list = {}, ranges = {}, inputs = {} }, {}, {}
    for _, reference in ipairs(kernel:get("ReferenceArguments"):items()) do
        references[reference:get("TargetName"):text()] = reference
    end
    local has_references, is_taken, has_output = next(references) ~= nil, {}, false
    for index, argument in ipairs(kernel:get("Arguments"):items()) do
        local given = argument:get("Name")
        local name = given.value == nil and "argument" .. index or given:identifier()
        is_taken[name] = not is_taken[name] or given:fail("is '%s' a second time", name)
        local memory = argument:get("MemoryType"):word({ "Scalar", "Vector", "Local" })
        if memory == "Scalar" then
            read.list[index] = read_scalar(argument, name, has_references, context)
        elseif memory == "Local" then
            local element, lanes = read_type(argument:get("Type"))
            read.list[index] = ("local %s%s %s[%s]"):format(element.name, lanes, name, sizes.in_c(
                sizes.read(argument:get("Size"), context.parameters), context.parameters))
        else
            read.list[index], arrays[#arrays + 1] = read_array(argument, name,
                references[name] ~= nil or not has_references and nil, context, read)
            has_output = has_output or arrays[#arrays].is_written
        end
    end
    if not has_output then
        kernel:get("Arguments"):fail("must have an array that the kernel writes")
    end
    add_answers(arrays, references, context, read)
    return read
end

return arguments
