-- Turns a point of a family into the text of a variant and of its layout.
local families = require "families"
local files = require "files"
local fragments = require "fragments"
local host = require "host" --[[@as Host]]
local ops = require "ops"
local origins = require "origins"
local shapes = require "shapes"
local util = require "util"
local vocabularies = require "vocabularies"

local variants = {}

local MODEST_CACHES = { l1 = 32 << 10, l2 = 256 << 10, l3 = 2 << 20 }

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
---@return string
local function accepts(op, choices)
    local tests = util.map(util.keys(choices), function(name)
        local field, index = fragments.field(op, name)
        return ("shape[%d] == %d"):format(index, fragments.code(assert(field), choices[name]))
    end)
    return ACCEPTS:format(#tests > 0 and table.concat(tests, " && ") or "1")
end

---@param family Family
---@param params Values
---@return table
local function write(family, params)
    local template, isa = family.template, family.setting.isa
    local op = template.op --[[@as Op]]
    local choices = {}
    for _, name in ipairs(template.specialise --[=[@as string[]]=] or {}) do
        choices[name] = family.setting.shape[name]
    end
    local point = util.merge(params)
    point.isa, point.cores = nil, nil
    local values = util.merge({ point = point }, template.helpers, choices, params)
    local variant = { template = template.name, backend = template.backend, params = params,
        arch = isa.arch, features = isa.features, arithmetic = template.arithmetic,
        traffic = template.traffic }

    if template.layout then
        local name, own = template.layout(util.merge(values, { isa = isa }))
        own = own or {}
        variant.layout_name = next(own) and ("%s(%s)"):format(name, util.assignments(own)) or name
        variant.layout_text, variant.located_layout = origins.trace("layout", function()
            return ("/* %s layout %s */\n"):format(op.name, variant.layout_name)
                .. fragments.expand(op, "layouts/" .. name .. ".c.in", "TUNED_L",
                    util.merge(template.helpers, own))
        end)
    end

    local source = template.source or ("%s/%s.c.in"):format(template.backend, template.name)
    local title = util.assignments(util.merge(choices, params)):gsub("%*/", "* /")
    variant.text, variant.located = origins.trace("variant", function()
        local body = fragments.expand(op, source, "TUNED_V", values)
        if not body:find("TUNED_V(run)", 1, true) then
            util.fail("%s: defines no `static int TUNED_V(run)(tuned_call *call)`",
                select(2, files.find(op.name .. "/" .. source)))
        elseif params.cores then
            body = body:gsub("TUNED_V%(run%)", "TUNED_V(run_anywhere)")
                .. ON_CORES:format(params.cores)
        end
        return ("/* %s/%s: %s */\n"):format(op.name, template.title or source, title) .. body
            .. accepts(op, choices)
    end)
    return variant
end

---The point nearest to its default, of the first template that has a valid one.
---@param op Op
---@param shape Values
---@param device Device
---@param wanted? table<string, Value[]> as for families.select
---@return Family?, Values?, string? reason why there is none
local function find_default(op, shape, device, wanted)
    local reason = "no template suits the device and shape"
    for _, family in ipairs(families.select(op, shape, device, wanted or {})) do
        local point, constraint = family:nearest()
        if point then
            return family, point
        end
        reason = ("in template %s, no point meets `%s`"):format(family.template.name, constraint)
    end
    return nil, nil, reason
end

---@param name string of the op
---@param shape Values
---@param device Device
---@param template string? else the first that has the parameters, the default foremost
---@param params Values? the others come as near to the template's default as they can
---@return table
function variants.generate(name, shape, device, template, params)
    local wanted = { template = template and { template } }
    for key, value in pairs(params or {}) do
        wanted[key] = { value }
    end
    local family, point, reason = find_default(ops.get(name), shape, device, wanted)
    if family then
        return host.watched(write, family, point)
    end
    return (params and util.usage or util.fail)("%s has no such variant for %s: %s", name,
        device.name or "this device", reason) --[[@as table]]
end

---A header's default runs on any processor with these instructions, so its caches are unknown.
---Constraints that need them get modest ones.
---@param op Op
---@param shape Values
---@param processor {arch: string?, features: string[]}
---@return Family?, Values?
local function find_portable_default(op, shape, processor)
    local device = { backend = "simd", arch = processor.arch, features = processor.features,
        name = "", vendor = "", memory = 1 << 30, threads = 1, l1 = 0, l2 = 0, l3 = 0 }
    local family, point = find_default(op, shape, device)
    if not family then
        family, point = find_default(op, shape, util.merge(device, MODEST_CACHES))
    end
    return family, point
end

---@param written table<string, boolean> the variants not to write again
---@param family Family?
---@param point Values?
---@return table?
local function write_once(written, family, point)
    if not family or not point then
        return nil
    end
    -- Shapes that differ only in what is not specialised on give equal text.
    local template = family.template
    local key = table.concat({ template.name, util.assignments(point),
        util.assignments(family.setting.shape, template.specialise --[[@as table]] or {}) }, " ")
    local variant = not written[key] and host.watched(write, family, point) or nil
    written[key] = true
    return variant
end

---The default that a header has for a device.
---@param op Op
---@param shape Values
---@param device Device
---@param written table<string, boolean> the defaults not to write again
---@return table? variant none where no template suits
function variants.default(op, shape, device, written)
    local find = device.backend == "simd" and find_portable_default or find_default
    local family, point = find(op, shape, device)
    return write_once(written, family, point)
end

---@param name string of the op
---@return table[]
function variants.defaults(name)
    local op, defaults, seen = ops.get(name), {}, {}
    for _, isa in ipairs(vocabularies.all("simd")) do
        for _, shape in ipairs(shapes.choices(name)) do
            local family, point = find_portable_default(op, shape.fields, isa)
            -- A processor with a lesser vocabulary's default gets it in that vocabulary's turn.
            if family and family.setting.isa == isa then
                defaults[#defaults + 1] = write_once(seen, family, point)
            end
        end
    end
    return defaults
end

return variants
