-- Makes ops and templates of kernels that take their parameters as #defines.
local util = require "util"

local kernel = {}

local fail = util.fail
local NAME = "[%a_][%w_]*"
local ELEMENTS = { float = "f32", double = "f64", long = "i64", int64_t = "i64", uchar = "u8",
    uint8_t = "u8", ["unsigned char"] = "u8" }
local REALS = { float = "float", double = "double" }
local INTEGERS = { int = "int32_t", int32_t = "int32_t", uint = "uint32_t", unsigned = "uint32_t",
    ["unsigned int"] = "uint32_t", uint32_t = "uint32_t", long = "int64_t", int64_t = "int64_t",
    ulong = "uint64_t", uint64_t = "uint64_t", size_t = "uint64_t" }
local BACKENDS = { c = "simd", cl = "opencl" }
local KEYS = [[arguments constraints default file group_size landmarks name options params starts
    suits work_items]]
local OP_KEYS = [[bytes cache edges flops probe ranges reference requires residence shapes sizes
    summary tolerance]]

---Reads "in float x[rows][cols]", "local float tile[64]", "int rows = 100" or "float alpha = 2".
---@param text string
---@return Argument
local function parse_argument(text)
    local head, tail = tostring(text):gsub("%s+", " "):match("^ ?([%w_ ]*)(.*)")
    local words, name = head:match("^(.*%S) (" .. NAME .. ") ?$")
    local role, element = (words or ""):match("^(%a+) (.*)")
    if not words or not tail:find("^%[") then
        local given = tail:match("^= ?(.*)")
        local default = tonumber(((given or ""):gsub("f ?$", "")))
        if not (REALS[words] or INTEGERS[words]) or tail ~= "" and not default then
            fail("argument '%s' is not like 'int n = 1000', 'float alpha = 2' or 'in float x[n]'",
                text)
        end
        return { kind = REALS[words] and "scalar" or "field", name = name, default = default,
            type = REALS[words] or INTEGERS[words] }
    elseif not util.find({ "in", "out", "inout", "local" }, role) then
        fail("argument '%s' must start with in, out, inout or local", text)
    elseif not ELEMENTS[element] then
        fail("argument '%s': an array holds float, double, long or uchar", text)
    elseif tail:gsub("%[[^][]+%]", ""):find("%S") then
        fail("argument '%s': write each size in brackets, as in x[rows][cols]", text)
    end
    local dims = {}
    for size in tail:gmatch("%[ ?([^][]-) ?%]") do
        dims[#dims + 1] = size
    end
    return { kind = role == "local" and "local" or "tensor", name = name, role = role,
        type = ELEMENTS[element], dims = dims }
end

---@param spec Kernel
---@return Template
local function template_of(spec)
    local backend = BACKENDS[tostring(spec.file):match("%.(%a+)$")]
    local axes = #(spec.work_items or {})
    if not backend then
        fail("`file` must name a .c or .cl file")
    elseif type(spec.name) ~= "string" or not spec.name:find("^" .. NAME .. "$") then
        fail("`name` must be the name of the kernel's function")
    elseif type(spec.arguments) ~= "table" then
        fail("`arguments` must list the kernel's arguments, in order")
    elseif backend == "opencl" and (axes < 1 or axes > 2 or #(spec.group_size or {}) ~= axes) then
        fail("`work_items` and `group_size` must each list one size, or each two")
    end
    local arguments = util.map(spec.arguments, parse_argument)
    for _, argument in ipairs(backend == "simd" and arguments or {}) do
        if argument.kind == "local" then
            fail("argument %s: only OpenCL has local memory", argument.name)
        end
    end
    local constraints = util.merge(spec.constraints)
    if backend == "opencl" then
        constraints[#constraints + 1] = ("(%s) <= device.max_group"):format(
            table.concat(spec.group_size, ") * ("))
    end
    return { backend = backend, source = "../plain/" .. backend .. ".c.in", title = spec.file,
        params = spec.params, constraints = constraints, default = spec.default,
        starts = spec.starts, landmarks = spec.landmarks, suits = spec.suits, specialise = true,
        helpers = { plain_kernel = util.merge(spec, { arguments = arguments }) } }
end

---A template for an op that exists, whose fields, scalars and tensors the arguments name.
---@param spec Kernel
---@return Template
function kernel.template(spec)
    local unknown = util.unknown_key(spec, KEYS)
    if unknown then
        fail("%s", unknown)
    end
    return template_of(spec)
end

---@param spec Kernel
---@param arguments Argument[]
---@return Field[] fields the integer arguments, then the other sizes
local function fields_of(spec, arguments)
    local sizes = util.merge(spec.sizes)
    local fields = util.map(arguments, function(argument)
        if argument.kind == "field" then
            local default = argument.default or sizes[argument.name]
            if math.type(default) ~= "integer" then
                fail("give %s a whole number to tune on, as in 'int %s = 1000'", argument.name,
                    argument.name)
            end
            sizes[argument.name] = nil
            return { name = argument.name, default = default,
                max = argument.type:find("32") and 0x7fffffff or nil }
        end
    end)
    for _, name in ipairs(util.keys(sizes)) do
        fields[#fields + 1] = { name = name, default = sizes[name] }
    end
    return fields
end

---A whole op, for op.lua to return.
---@param spec Kernel
---@return Op
function kernel.op(spec)
    local template = template_of(spec)
    local arguments = template.helpers.plain_kernel.arguments
    local unknown = util.unknown_key(spec, KEYS .. " " .. OP_KEYS)
    if unknown then
        fail("%s", unknown)
    elseif not spec.reference then
        fail("`reference` must name a C file whose function `reference` has the same arguments")
    end
    local op = util.merge({ summary = ("%s from %s"):format(spec.name, spec.file) }, spec)
    for key in (KEYS .. " sizes"):gmatch("%S+") do
        op[key] = nil
    end
    op.fields, op.tensors, op.scalars = fields_of(spec, arguments), {}, {}
    for _, argument in ipairs(arguments) do
        if argument.kind == "tensor" then
            table.insert(op.tensors, { name = argument.name, role = argument.role,
                type = argument.type, dims = argument.dims })
        elseif argument.kind == "scalar" then
            table.insert(op.scalars, { name = argument.name, default = argument.default or 1 })
        end
    end
    op.reference_arguments, op.templates = util.merge(arguments), { [spec.name] = template }
    for _, field in ipairs(op.fields) do
        if not util.find(util.names(arguments), field.name) then
            table.insert(op.reference_arguments,
                { kind = "field", name = field.name, type = "int64_t" })
        end
    end
    return op
end

return kernel
