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
        local choice = util.find(field and field.choices, choices[name]) - 1
        return ("shape[%d] == %d"):format(index, choice)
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
    local reason = "no template suits the device and shape"
    for _, family in ipairs(families.select(ops.get(name), shape, device, wanted)) do
        local point, constraint = family:nearest()
        if point then
            return host.watched(write, family, point)
        end
        reason = ("in template %s, no point meets `%s`"):format(family.template.name, constraint)
    end
    return (params and util.usage or util.fail)("%s has no such variant for %s: %s", name,
        device.name or "this device", reason) --[[@as table]]
end

---Equal keys give equal text, as with shapes that differ only in what is not specialised on.
---@param family Family
---@param point Values
---@return string
function variants.text_key(family, point)
    local template = family.template
    return table.concat({ template.name, util.assignments(point),
        util.assignments(family.setting.shape, template.specialise --[[@as table]] or {}) }, " ")
end

---@param name string of the op
---@return table[]
function variants.defaults(name)
    local op, defaults, seen = ops.get(name), {}, {}
    for _, isa in ipairs(vocabularies.all("simd")) do
        local device = { backend = "simd", arch = isa.arch, features = isa.features, threads = 1,
            l1 = 0, l2 = 0, l3 = 0 }
        for _, shape in ipairs(shapes.choices(name)) do
            -- A processor with a lesser vocabulary's default gets it in that vocabulary's turn.
            local family = families.select(op, shape.fields, device, {})[1]
            local point = family and family.setting.isa == isa and family:nearest()
            local key = point and variants.text_key(family, point)
            if key and not seen[key] then
                seen[key] = true
                defaults[#defaults + 1] = host.watched(write, family, point)
            end
        end
    end
    return defaults
end

return variants
