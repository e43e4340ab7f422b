-- Turns a point of a family into a variant: its text and its layout's, and the record of them.
local families = require "families"
local files = require "files"
local fragments = require "fragments"
local host = require "host" --[[@as Host]]
local multiples = require "multiples"
local ops = require "ops"
local origins = require "origins"
local shapes = require "shapes"
local util = require "util"

local variants = {}

---@class Variant
---@field template string
---@field backend Backend
---@field params Values
---@field choices Values those that it is specialised on; it accepts any of the others
---@field multiples Multiples
---@field arch string? none if it compiles anywhere
---@field features string[] that it needs
---@field arithmetic string?
---@field traffic number?
---@field is_own boolean whether a file of the user's has a part in it or in its op
---@field is_reference boolean? whether it only calls the op's reference function
---@field text string
---@field located string? for a compiler, with #line for a user's files
---@field hash string of the layout's text and its own
---@field programs Program[] those in its own text
---@field layout_name string? this and the rest are for an op with prepare
---@field layout_source {file: string, values: Values}? what its text was expanded from
---@field layout_text string?
---@field located_layout string?
---@field layout_hash string?
---@field layout_programs Program[]?
---@field layout_extras string[]? those of EXTRAS that the layout defines

---What a layout may define beside `prepare` and `release`, in the order of the C tables.
variants.EXTRAS = { "recover", "update", "snapshot" }

local ACCEPTS = [[

TUNED_HELPER int TUNED_V(accepts)(const int64_t *shape) {
    (void)shape;
    return %s;
}
]]

local ON_CORES = [[

static int TUNED_V(run)(tuned_call *call) {
    tuned_use_cores(call->ctx, %su);
    return TUNED_V(run_anywhere)(call);
}
]]

---@param op Op
---@param choices Values
---@param needed Multiples?
---@return string condition C that holds if `shape` has those choices and multiples
function variants.condition(op, choices, needed)
    local tests = util.map(util.keys(choices), function(name)
        local field, index = fragments.field(op, name)
        return ("shape[%d] == %d"):format(index, fragments.code(assert(field), choices[name]))
    end)
    for _, name in ipairs(util.keys(needed or {})) do
        tests[#tests + 1] = ("shape[%d] %% %d == 0"):format(select(2, fragments.field(op, name)),
            assert(needed)[name])
    end
    return #tests > 0 and table.concat(tests, " && ") or "1"
end

---@param text string
---@param symbol string such as TUNED_V(run)
---@return boolean whether the text defines that function, outside its comments
local function defines(text, symbol)
    local pattern = "int%s+" .. symbol:gsub("%p", "%%%0") .. "%s*%b()%s*{"
    return text:find(symbol, 1, true) ~= nil
        and text:gsub("/%*.-%*/", " "):gsub("//[^\n]*", ""):find(pattern) ~= nil
end

---@param variant Variant
---@param template Template
---@param values table<string, any>
local function write_layout(variant, template, values)
    local op = template.op --[[@as Op]]
    local name, own = template.layout(values)
    own = own or {}
    local source = (name:find("/") and "" or "layouts/") .. name .. ".c.in"
    variant.layout_name = next(own) and ("%s(%s)"):format(name, util.assignments(own)) or name
    variant.layout_source = { file = source, values = own }
    local text, located = origins.trace("layout", function()
        local body, programs =
            fragments.expand(op, source, "TUNED_L", util.merge(template.helpers, own))
        variant.layout_programs = variant.layout_programs or programs
        return ("/* %s layout %s */\n"):format(op.name, variant.layout_name) .. body
    end)
    variant.layout_text, variant.located_layout = text, located
    variant.layout_hash = host.sha256(text)
    variant.layout_extras = util.map(variants.EXTRAS, function(extra)
        return defines(text, ("TUNED_L(%s)"):format(extra)) and extra or nil
    end)
end

---@param family Family
---@param params Values
---@return Variant
local function expand(family, params)
    local template, isa = family.template, family.setting.isa
    local op, choices = template.op --[[@as Op]], family:choices()
    local point = util.merge(params)
    point.isa, point.cores = nil, nil
    local values = util.merge({ point = point }, template.helpers, choices, params)
    local variant = { template = template.name, backend = template.backend, params = params,
        choices = choices, arch = isa.arch, features = isa.features,
        arithmetic = template.arithmetic,
        traffic = util.resolve(template.traffic, family.setting.shape),
        is_reference = template.is_reference, multiples = multiples.of(family, params) }
    if template.layout then
        write_layout(variant, template, util.merge(values, { isa = isa }))
    end

    local source = template.source or ("%s/%s.c.in"):format(template.backend, template.name)
    local title = util.assignments(util.merge(choices, params)):gsub("%*/", "* /")
    variant.text, variant.located = origins.trace("variant", function()
        local body, programs = fragments.expand(op, source, "TUNED_V", values, variant.layout_hash)
        variant.programs = variant.programs or programs
        if not body:find("TUNED_V(run)", 1, true) then
            util.fail("%s: defines no `static int TUNED_V(run)(tuned_call *call)`",
                select(2, files.find(op.name .. "/" .. source)))
        elseif params.cores then
            body = body:gsub("TUNED_V%(run%)", "TUNED_V(run_anywhere)")
                .. ON_CORES:format(params.cores)
        end
        return ("/* %s/%s: %s */\n"):format(op.name, template.title or source, title) .. body
            .. ACCEPTS:format(variants.condition(op, choices, variant.multiples))
    end)
    variant.hash = host.sha256((variant.layout_text or "") .. variant.text)
    return variant
end

---@param family Family
---@param params Values a valid point of it
---@return Variant
function variants.write(family, params)
    local variant, is_own = files.track(function()
        -- Its parameters, its op and what judges it count as much as its text.
        files.load(family.template.path)
        ops.reference(family.template.op.name)
        return host.watched(expand, family, params)
    end)
    variant.is_own = is_own
    return variant
end

---@param name string of the op
---@param shape Values
---@param device Device
---@param template string? else the first that has the parameters, the default foremost
---@param params Values? the others come as near to the template's default as they can
---@return Variant
function variants.generate(name, shape, device, template, params)
    local wanted = { template = template and { template } }
    for key, value in pairs(params or {}) do
        wanted[key] = { value }
    end
    local reason = "no template suits the device and shape"
    for _, family in ipairs(families.select(ops.get(name), shape, device, wanted)) do
        local point, constraint = family:nearest()
        if point then
            return variants.write(family, point)
        end
        reason = ("in template %s, no point meets `%s`"):format(family.template.name, constraint)
    end
    return (params and util.usage or util.fail)("%s has no such variant for %s: %s", name,
        device.name or "this device", reason) --[[@as Variant]]
end

---The families of a stored variant's template, that of its own vocabulary first.
---@param op Op
---@param shape Values
---@param device Device
---@param stored {template: string, params: Values}
---@return Family[]
local function families_like(op, shape, device, stored)
    local templates = families.templates(op, device.backend)
    local template = templates[util.find(util.names(templates), stored.template)]
    local found = template and families.of(template, shape, device) or {}
    for index, family in ipairs(found) do
        if family.setting.isa.name == stored.params.isa then
            table.insert(found, 1, table.remove(found, index))
            break
        end
    end
    return found
end

---What today's templates make of stored parameters: the nearest valid point. Its values are the
---template's own, so nothing that was stored reaches the text.
---@param name string of the op
---@param shape Values
---@param device Device
---@param stored {template: string, params: Values}
---@return Variant? variant none if that template is gone, or has no point for the device and shape
function variants.renew(name, shape, device, stored)
    for _, family in ipairs(families_like(ops.get(name), shape, device, stored)) do
        local point = family:nearest(stored.params)
        if point then
            return variants.write(family, point)
        end
    end
end

---The calls that a variant can be sent: one for each combination of choices that its template is
---neither specialised against nor unsuited to. A handle gets every choice that is made after it.
---On a device, where each would cost a build, it keeps to the optional ones that it was tuned for.
---@param name string of the op
---@param shape Values one that it was made for, whose sizes they get
---@param device Device
---@param variant {template: string, params: Values, choices: Values}
---@return Shape[]
function variants.reach(name, shape, device, variant)
    local op = ops.get(name)
    local fixed = util.merge(variant.choices, shapes.optional_choices(op, shape, function(field)
        return field.prepare and device.backend == "opencl"
    end))
    return util.map(shapes.choices(name, shape, fixed), function(other)
        local deciding = util.merge(shape, shapes.deciding_choices(op, other.fields))
        local family = families_like(op, deciding, device, variant)[1]
        return family and family.setting.isa.name == variant.params.isa and other or nil
    end)
end

return variants
