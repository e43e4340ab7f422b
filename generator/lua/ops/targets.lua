-- Target profiles: which device a name stands for, and what to tune on it.
local FACTS = require("devices").FACTS
local files = require "files"
local util = require "util"

local targets = {}

local KEYS = "backend inspector match one_model shapes stand_ins starts summary"

---The back end that each tool of `tune inspect` serves, and the types of its settings.
local INSPECTORS = {
    mesa = { backend = "opencl", settings = { driver = "string", gpu_id = "string" } },
    ["llvm-mca"] = { backend = "simd",
        settings = { cpu = "string", products_per_cycle = "number" } },
}

---@param profile TargetProfile
---@return string? problem
local function find_inspector_problem(profile)
    local given = profile.inspector --[[@as table]]
    local known = type(given) == "table" and INSPECTORS[given.tool]
    if not known or known.backend ~= profile.backend then
        return 'the `tool` of `inspector` must be "mesa" for OpenCL, or "llvm-mca" for a processor'
    end
    for _, key in ipairs(util.keys(known.settings)) do
        if type(given[key]) ~= known.settings[key] then
            return ("`inspector` needs `%s`, a %s"):format(key, known.settings[key])
        end
    end
end

---@param profile TargetProfile
---@return string? problem
local function find_problem(profile)
    if type(profile.summary) ~= "string" then
        return "`summary` must be a string"
    elseif profile.backend ~= "simd" and profile.backend ~= "opencl" then
        return '`backend` must be "simd" or "opencl"'
    end
    for _, key in ipairs({ "match", "shapes", "starts", "stand_ins" }) do
        if not util.is_table_of(profile[key] or {}, "table") then
            return ("`%s` must be a table of tables"):format(key)
        end
    end
    for _, key in ipairs({ "match", "shapes" }) do
        for _, member in pairs(profile[key] or {}) do
            if not util.is_table_of(member, "string") then
                return ("the tables in `%s` must hold strings"):format(key)
            end
        end
    end
    for _, alternative in ipairs(profile.match or {}) do
        local problem = util.unknown_key(alternative, FACTS)
        if problem then
            return "in `match`, " .. problem
        end
    end
    return profile.inspector and find_inspector_problem(profile)
end

---@param name string
---@return TargetProfile
function targets.get(name)
    local index = name:match("^opencl:(%d%d?%d?)$")
    if index then
        return { name = name, summary = "OpenCL device " .. index, backend = "opencl",
            index = math.tointeger(tonumber(index)) }
    end
    local names = files.list("targets", ".lua")
    if not util.find(names, name) then
        util.usage("unknown target '%s'; the targets are %s and opencl:N", name,
            table.concat(names, ", "))
    end
    local path = "targets/" .. name .. ".lua"
    local profile = files.load(path) --[[@as TargetProfile]]
    local problem = util.unknown_key(profile, KEYS) or find_problem(profile)
    if problem then
        util.fail("%s: %s", select(2, files.find(path)), problem)
    end
    return util.merge(profile, { name = name })
end

---@param profile TargetProfile
---@param device Device
---@return boolean
local function matches(profile, device)
    if device.backend ~= profile.backend or profile.index and device.index ~= profile.index then
        return false
    end
    for _, alternative in ipairs(profile.match or { {} }) do
        local holds = true
        for fact, text in pairs(alternative) do
            local value = tostring(device[fact] or ""):lower()
            holds = holds and value:find(text:lower(), 1, true) ~= nil
        end
        if holds then
            return true
        end
    end
    return false
end

---@param profile TargetProfile
---@param devices Device[]
---@return Device? device the first GPU that matches, else the first device that does
local function choose(profile, devices)
    local chosen
    for _, device in ipairs(devices) do
        local better = not chosen or device.type == "gpu" and chosen.type ~= "gpu"
        if better and matches(profile, device) then
            chosen = device
        end
    end
    return chosen
end

---@param name string
---@param devices Device[]
---@return Device? device with the profile's starting points
function targets.resolve(name, devices)
    local profile = targets.get(name)
    local device, starts = choose(profile, devices), profile.starts
    -- `opencl` on a Mali should start where `mali-g610` does.
    for _, other in ipairs(util.map(files.list("targets", ".lua"), targets.get)) do
        if device and not starts and other.match and matches(other, device) then
            starts = other.starts
        end
    end
    return device and util.merge(device, { starts = starts })
end

---@param name string
---@param label string? a driver's; else the first is taken
---@return Device? stand_in with the profile's starting points
function targets.stand_in(name, label)
    local profile = targets.get(name)
    local labels = util.map(profile.stand_ins or {}, function(facts)
        return facts.label
    end)
    for _, facts in ipairs(profile.stand_ins or {}) do
        if not label or facts.label == label then
            return util.merge(facts, { starts = profile.starts })
        end
    end
    if label then
        util.usage("unknown driver '%s'; the target %s has %s", label, name,
            #labels > 0 and table.concat(labels, ", ") or "none to choose from")
    end
end

---Every profile and then each opencl:N, with the device that it stands for here, if any.
---@param devices Device[]
---@return {target: string, summary: string, backend: Backend, facts: Device?}[]
function targets.survey(devices)
    local names = files.list("targets", ".lua")
    for _, device in ipairs(devices) do
        names[#names + 1] = device.index and "opencl:" .. device.index
    end
    return util.map(names, function(name)
        local profile = targets.get(name)
        return { target = name, summary = profile.summary, backend = profile.backend,
            facts = choose(profile, devices) }
    end)
end

return targets
