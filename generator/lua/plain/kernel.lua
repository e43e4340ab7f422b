-- Makes ops and templates of kernels that take their parameters as #defines.
local derived = require "derived"
local elements = require "elements"
local images = require "images"
local launches = require "launches"
local mistakes = require "mistakes"
local multiples = require "multiples"
local util = require "util"

local kernel = {}

local fail = util.fail
local KEYS = [[arguments constraints default file group_size include landmarks launches multiples
    name options params starts suits work_items]]
local OP_KEYS = [[answers bytes cache check edges flops inputs probe ranges reference requires
    residence shapes sizes stem summary tolerance trust_default]]

---@param spec Kernel
---@param keys string those that it may have
---@return Template
local function template_of(spec, keys)
    local problem = type(spec) ~= "table" and "a kernel is described by a table"
        or util.unknown_key(spec, keys) or mistakes.in_template(spec)
    if problem then
        fail("%s", problem)
    end
    local call, constraints = launches.read(spec), util.merge(spec.constraints)
    for _, launch in ipairs(call.backend == "opencl" and call.launches or {}) do
        constraints[#constraints + 1] = ("(%s) <= device.max_group"):format(
            table.concat(launch.group_size, ") * ("))
    end
    return { backend = call.backend, source = "../plain/" .. call.backend .. ".c.in",
        title = table.concat(call.files, ", "), params = spec.params, constraints = constraints,
        multiples = spec.multiples, default = spec.default, starts = spec.starts,
        landmarks = spec.landmarks, suits = spec.suits, specialise = true,
        helpers = { plain_kernel = call } }
end

---A template for an op that exists, whose fields, scalars and tensors the arguments name.
---@param spec Kernel
---@return Template
function kernel.template(spec)
    return template_of(spec, KEYS)
end

---@param argument Argument an integer
---@return integer? most the largest size that it can hold, unless that is any
local function largest(argument)
    local bits = 8 * elements[argument.element].width
    return bits < 64 and (1 << bits - 1) - 1 or nil
end

---@param spec Kernel
---@param arguments Argument[]
---@return Field[] fields the integer arguments, then the other sizes
local function fields_of(spec, arguments)
    local sizes = util.merge(spec.sizes)
    local fields = util.map(arguments, function(argument)
        if argument.kind == "field" then
            local name = argument.name
            local default = argument.defaults[1] or sizes[name]
            if math.type(default) ~= "integer" or default < 1 then
                fail("give the size %s a value from 1 up, as in 'int %s = 1000'. If it is no size, "
                    .. "write 'scalar int %s = 0' or 'fixed int %s = 0'", name, name, name, name)
            end
            sizes[name] = nil
            return { name = name, default = default, max = largest(argument) }
        end
    end)
    for _, name in ipairs(util.keys(sizes)) do
        fields[#fields + 1] = { name = name, default = sizes[name] }
    end
    return fields
end

---The op refuses the sizes that no variant takes, and those that could not be judged.
---@param op Op
---@param template Template
local function add_multiples(op, template)
    local by_variant = {}
    for name, multiple in pairs(template.multiples or {}) do
        local field = op.fields[util.find(util.names(op.fields), name)]
            or fail("`multiples` has %s, which is no size", name)
        if type(multiple) == "string" then
            by_variant[name] = multiple
            field.multiple = multiples.common(multiple, template.params,
                op.answers == "default" and (template.default or {}) or nil)
        else
            field.multiple = multiple
        end
    end
    template.multiples = next(by_variant) and by_variant or nil
end

---@param op Op
---@param argument Argument an array
local function add_array(op, argument)
    local sizes = util.names(op.fields)
    for _, field in ipairs(argument.image and op.fields or {}) do
        if derived.other_name(argument.dims, util.map(sizes, function(name)
            return name ~= field.name and name or nil
        end)) then
            field.edge_limit = math.min(field.edge_limit or math.maxinteger,
                images.SAFE_SIDES[argument.image.rank])
        end
    end
    if argument.kind == "tensor" then
        local other = derived.other_name(argument.dims, sizes)
        if other then
            fail("the dims of %s name %s, which is no size. Only scratch and local memory may "
                .. "depend on scalars and parameters", argument.name, other)
        end
        table.insert(op.tensors, { name = argument.name, role = argument.role,
            type = argument.element, dims = argument.dims, padded = argument.is_padded or nil })
    end
end

---Refuses the sizes at which a derived integer would not fit its type.
---@param op Op
---@param argument Argument
local function add_bound(op, argument)
    local value, most = argument.values[1], largest(argument)
    -- To the edges, a remainder in a requirement means that sizes come in steps.
    if most and not argument.lanes and not elements[argument.element].real and value:find("[*+<]")
        and not value:find("%%") and derived.other_name({ value }, {})
        and not derived.other_name({ value }, util.names(op.fields)) then
        op.requires = util.merge(op.requires)
        table.insert(op.requires, { holds = ("(%s) <= %d"):format(value, most),
            message = ("the sizes make %s larger than %d"):format(argument.name, most) })
    end
end

---What the reference takes: all that no variant has a part in, and then the other sizes.
---@param op Op
---@param arguments Argument[]
---@param params any
---@return Argument[]
local function reference_arguments(op, arguments, params)
    local numbers = util.names(op.fields)
    util.append(numbers, table.unpack(util.names(op.scalars)))
    local list = util.map(arguments, function(argument)
        local other = argument.values and derived.other_name(argument.values, numbers)
        if other and type(params) ~= "function" and not (params or {})[other] then
            fail("argument %s: %s is no size, scalar or parameter", argument.name, other)
        end
        return (argument.kind == "tensor" or argument.values and not other) and argument or nil
    end)
    for _, field in ipairs(op.fields) do
        if not util.find(util.names(arguments), field.name) then
            table.insert(list, { kind = "field", name = field.name, element = "i64",
                type = "int64_t" })
        end
    end
    return list
end

---A whole op, for op.lua to return.
---@param spec Kernel
---@return Op
function kernel.op(spec)
    local template = template_of(spec, KEYS .. " " .. OP_KEYS)
    local call = template.helpers.plain_kernel --[[@as PlainCall]]
    local name = spec.name or call.launches[1].name
    if not spec.reference and not spec.answers and not spec.check then
        fail("`reference` must name a C file whose function `reference` has the same arguments. "
            .. 'Without one, give `answers` in files, your own `check`, or answers = "default"')
    end
    local op = util.merge({ summary = ("%s from %s"):format(name, template.title) }, spec)
    for key in (KEYS .. " sizes"):gmatch("%S+") do
        op[key] = nil
    end
    op.fields, op.tensors, op.scalars = fields_of(spec, call.arguments), {}, {}
    add_multiples(op, template)
    for _, argument in ipairs(call.arguments) do
        if argument.dims then
            add_array(op, argument)
        elseif argument.kind == "value" then
            add_bound(op, argument)
        end
        for lane, scalar in ipairs(argument.kind == "scalar" and argument.values or {}) do
            table.insert(op.scalars, { name = scalar, default = argument.defaults[lane] or 1,
                type = not elements[argument.element].real and argument.element or nil })
        end
    end
    op.reference_arguments = reference_arguments(op, call.arguments, spec.params)
    op.templates, op.plain_template = { [name] = template }, name
    return op
end

return kernel
