-- Makes ops and templates of kernels that take their parameters as #defines.
local mistakes = require "mistakes"
local parse_argument = require("arguments").parse
local util = require "util"

local kernel = {}

local fail = util.fail
local BACKENDS = { c = "simd", cl = "opencl", ocl = "opencl", opencl = "opencl" }
local KEYS = [[arguments constraints default file group_size landmarks name options params starts
    suits work_items]]
local OP_KEYS = [[bytes cache edges flops multiples probe ranges reference requires residence shapes
    sizes stem summary tolerance]]

---@param spec Kernel
local function check_launch(spec)
    local items, group = spec.work_items, spec.group_size
    if type(items) ~= "table" or type(group) ~= "table" or #items < 1 or #items > 3
        or #group ~= #items then
        fail("`work_items` and `group_size` must each list a size for every axis, of one to three")
    end
end

---@param spec Kernel
---@return Template
local function template_of(spec)
    local backend = BACKENDS[tostring(spec.file):match("%.(%a+)$")]
    if not backend then
        fail("`file` must name a .c or .cl file")
    elseif type(spec.name) ~= "string" or not spec.name:find("^[%a_][%w_]*$") then
        fail("`name` must be the name of the kernel's function")
    elseif type(spec.arguments) ~= "table" then
        fail("`arguments` must list the kernel's arguments, in order")
    elseif mistakes.in_template(spec) then
        fail("%s", mistakes.in_template(spec))
    elseif backend == "opencl" then
        check_launch(spec)
    elseif spec.work_items or spec.group_size or spec.options then
        fail("`work_items`, `group_size` and `options` are for OpenCL, and %s is C", spec.file)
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
            if math.type(default) ~= "integer" or default < 1 then
                fail("give the size %s a value from 1 up, as in 'int %s = 1000'. If it is no size, "
                    .. "write 'scalar int %s = 0'", argument.name, argument.name, argument.name)
            end
            sizes[argument.name] = nil
            local bits = tonumber(argument.type:match("%d+"))
            return { name = argument.name, default = default,
                max = bits < 64 and (1 << bits - 1) - 1 or nil }
        end
    end)
    for _, name in ipairs(util.keys(sizes)) do
        fields[#fields + 1] = { name = name, default = sizes[name] }
    end
    for name, multiple in pairs(spec.multiples or {}) do
        local field = fields[util.find(util.names(fields), name)]
            or fail("`multiples` has %s, which is no size", name)
        field.multiple = multiple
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
    for key in (KEYS .. " multiples sizes"):gmatch("%S+") do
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
