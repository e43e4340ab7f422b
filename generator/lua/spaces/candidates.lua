-- The spaces that a run searches, with the points worth trying first.
local families = require "families"
local ops = require "ops"
local util = require "util"

local candidates = {}

---@param text string? such as "unroll=4:8,isa=avx2"
---@return table<string, Value[]>
local function parse_narrowing(text)
    local wanted = {}
    -- A comma belongs to a value unless a parameter follows it.
    local hidden = text and text:gsub(",()", function(after)
        local rest = text:sub(after)
        return not (rest:find("^%s*[%a_][%w_]*%s*=") or rest:find("^[%s,]*$")) and "\0" or nil
    end)
    for name, values in pairs(util.parse_assignments(hidden, "--params")) do
        wanted[name] = {}
        for value in (values .. ":"):gmatch("%s*(.-)%s*:") do
            table.insert(wanted[name], (value:gsub("\0", ",")))
        end
    end
    return wanted
end

---@param family Family
---@return Values[]
local function starts(family)
    local template, device = family.template, family.setting.device
    local hints = { {} }
    for _, start in ipairs(device.starts and device.starts[template.op.name] or {}) do
        if (start.template or template.name) == template.name then
            hints[#hints + 1] = start.params or {}
        end
    end
    for _, start in ipairs(util.resolve(template.starts, family.setting) or {}) do
        hints[#hints + 1] = start
    end
    local seen = {}
    return util.map(hints, function(hint)
        local point = family:nearest(hint) --[[@as Values]]
        local key = util.assignments(point)
        if not seen[key] then
            seen[key] = true
            return point
        end
    end)
end

---@param family Family
---@return table<string, Values> landmarks those that the space holds exactly
local function landmarks(family)
    local found = {}
    for label, params in pairs(family.template.landmarks or {}) do
        local point = family:nearest(params) --[[@as Values]]
        if util.assignments(point) == util.assignments(util.merge(point, params)) then
            found[label] = point
        end
    end
    return found
end

---A template's space as C reads it.
---@class Space : SpaceListing
---@field template string
---@field params SpaceParam[]
---@field starts Values[]
---@field landmarks table<string, Values>

---@param family Family
---@param built SpaceListing
---@return Space
local function describe(family, built)
    local space = util.merge(built, { template = family.template.name, params = family.params,
        starts = starts(family), landmarks = landmarks(family) })
    -- A sample is all but sure to have missed them.
    for _, points in ipairs(built.complete and {} or { space.starts, space.landmarks }) do
        for _, point in pairs(points) do
            for _, param in ipairs(family.params) do
                space.points = space.points
                    .. string.char(util.find(param.values, point[param.name]) - 1)
            end
            space.count = space.count + 1
        end
    end
    return space
end

---@param name string of the op
---@param shape Values
---@param device Device
---@param narrow string?
---@param every_vocabulary boolean
---@return Space[]
function candidates.spaces(name, shape, device, narrow, every_vocabulary)
    local wanted = parse_narrowing(narrow)
    local spaces, has_space, emptied = {}, {}, nil
    for _, family in ipairs(families.select(ops.get(name), shape, device, wanted)) do
        local template = family.template
        if every_vocabulary or wanted.isa or not has_space[template] then
            local built = family:build()
            if built.count > 0 then
                has_space[template] = true
                spaces[#spaces + 1] = describe(family, built)
            else
                emptied = emptied or ("in template %s, no point meets `%s`"):format(
                    template.name, built.emptied_by)
            end
        end
    end
    if #spaces == 0 then
        (narrow and emptied and util.usage or util.fail)("%s has no variant for %s: %s", name,
            device.name or "this device", emptied or "no template suits the device and shape")
    end
    return spaces
end

---@param name string of the op
---@return string[] names such as "simd/scan" and "opencl/scan", each back end's default first
function candidates.templates(name)
    local names = {}
    for _, backend in ipairs({ "simd", "opencl" }) do
        for _, template in ipairs(families.templates(ops.get(name), backend)) do
            names[#names + 1] = backend .. "/" .. template.name
        end
    end
    return names
end

return candidates
