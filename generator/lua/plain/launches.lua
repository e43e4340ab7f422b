-- What a plain kernel's call consists of: its files, its arguments and its launches.
local derived = require "derived"
local parse_argument = require("arguments").parse
local util = require "util"

local launches = {}

local fail = util.fail
local NAME = "^[%a_][%w_]*$"
local KEYS = "arguments group_size name when work_items"
local BACKENDS = { c = "simd", cl = "opencl", ocl = "opencl", opencl = "opencl" }

---A launch of an OpenCL kernel, or a call of a C function.
---@class PlainLaunch
---@field name string
---@field arguments Argument[]
---@field work_items? string[]
---@field group_size? (string|integer)[]
---@field when? string

---The expressions in it name only sizes, scalars and parameters.
---@class PlainCall
---@field backend Backend
---@field files string[]
---@field include string[]
---@field options string
---@field arguments Argument[]
---@field launches PlainLaunch[]

---@param value any
---@return string[]? list none unless it is one text or a list of them
local function texts(value)
    local list = type(value) == "string" and { value } or value
    return util.is_table_of(list, "string") and (#list > 0 or not next(list)) and list or nil
end

---A header must not read files when it runs, so the folders of -I are taken out of the options.
---@param spec Kernel
---@return PlainCall call with its sources alone
local function read_sources(spec)
    local files, include, backend = texts(spec.file) or {}, texts(spec.include or {}), nil
    for _, file in ipairs(files) do
        local ending = file:lower():match("%.(%a+)$")
        if ending == "cu" or ending == "cuh" or ending == "hip" then
            fail("%s is for CUDA or HIP, and only OpenCL and C are built", file)
        end
        backend = backend or BACKENDS[ending]
    end
    local first = type(spec.launches) == "table" and spec.launches[1] or spec
    backend = backend or #files > 0 and type(first) == "table" and first.work_items and "opencl"
    if not backend then
        fail("`file` must name a .c or .cl file, or list several")
    elseif not include then
        fail("`include` must list folders")
    elseif not texts(spec.options or "") then
        fail("`options` must be text for the OpenCL compiler")
    elseif backend == "simd" and spec.options then
        fail("`options` are for OpenCL, and %s is C", files[1])
    end
    include = util.merge(include)
    local options = (" " .. table.concat(texts(spec.options or "") or {}, " ")):gsub(
        "%s+%-I%s*(%S+)", function(folder)
            include[#include + 1] = folder
            return ""
        end)
    return { backend = backend, files = files, include = include, options = options:sub(2) }
end

---@param argument Argument
---@param declared Argument[]
---@param backend Backend
---@return Argument
local function resolve(argument, declared, backend)
    if backend == "simd" and (argument.kind == "local" or argument.image or argument.sampler) then
        fail("argument %s: only OpenCL has local memory, images and samplers", argument.name)
    end
    local function each(expressions)
        return expressions and util.map(expressions, function(expression)
            return derived.resolve(expression, declared, argument.kind == "tensor")
        end)
    end
    return util.merge(argument, { dims = each(argument.dims),
        values = argument.kind == "value" and each(argument.values) or nil })
end

---@param text any a name from `arguments`, or an argument that only this launch has
---@param call PlainCall
---@param declared Argument[]
---@return Argument
local function find_argument(text, call, declared)
    if tostring(text):find(NAME) then
        return call.arguments[util.find(util.names(declared), text)]
            or fail("a launch takes %s, which is not among the `arguments`", text)
    end
    local argument = parse_argument(text)
    if not util.find({ "value", "local", "sampler" }, argument.kind) then
        fail("argument '%s': a launch's own argument is fixed, derived, local or a sampler; list "
            .. "any other in `arguments`, and name it here", text)
    end
    return resolve(argument, declared, call.backend)
end

---@param given table
---@param call PlainCall
---@param declared Argument[]
---@return PlainLaunch
local function read_launch(given, call, declared)
    local items, group = given.work_items, given.group_size
    local unknown = util.unknown_key(given, KEYS)
    if unknown then
        fail("in `launches`, %s", unknown)
    elseif type(given.name) ~= "string" or not given.name:find(NAME) then
        fail("`name` must be the name of the kernel's function")
    elseif type(given.arguments or {}) ~= "table" or type(given.when or "") ~= "string" then
        fail("launch %s: `arguments` must be a list, and `when` a condition in quotes", given.name)
    elseif call.backend == "simd" and (items or group) then
        fail("`work_items` and `group_size` are for OpenCL, and %s is C", call.files[1])
    elseif call.backend == "opencl" and (type(items) ~= "table" or type(group) ~= "table"
        or #items < 1 or #items > 3 or #group ~= #items) then
        fail("`work_items` and `group_size` must each list a size for every axis, of one to three")
    end
    return { name = given.name, group_size = group,
        arguments = given.arguments and util.map(given.arguments, function(text)
            return find_argument(text, call, declared)
        end) or call.arguments,
        work_items = items and util.map(items, function(size)
            return derived.resolve(size, declared)
        end),
        when = given.when and derived.resolve(given.when, declared) }
end

---@param spec Kernel
---@return PlainCall
function launches.read(spec)
    local call = read_sources(spec)
    if type(spec.arguments) ~= "table" then
        fail("`arguments` must list the kernel's arguments, in order")
    elseif spec.launches and (not util.is_table_of(spec.launches, "table") or not spec.launches[1]
        or spec.work_items or spec.group_size) then
        fail("`launches` must list tables, each with its own `name`, `work_items` and `group_size`")
    end
    local declared = util.map(spec.arguments, parse_argument)
    call.arguments = util.map(declared, function(argument, index)
        if util.find(util.names(declared), argument.name) ~= index then
            fail("%s: the name is used twice", argument.name)
        end
        return resolve(argument, declared, call.backend)
    end)
    call.launches = util.map(spec.launches or { { name = spec.name, work_items = spec.work_items,
        group_size = spec.group_size } }, function(launch)
        return read_launch(launch, call, declared)
    end)
    return call
end

return launches
