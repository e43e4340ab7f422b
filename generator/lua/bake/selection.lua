-- What the user wants of a header: some of the choices and instruction sets, and absent devices.
local defaults = require "defaults"
local fragments = require "fragments"
local shapes = require "shapes"
local targets = require "targets"
local util = require "util"
local vocabularies = require "vocabularies"

local selection = {}

---@class Selection
---@field only? string[] each such as "format=q4_0,act=q8"; without any, all choices
---@field isas? string[] each one name, or several with commas; without any, all
---@field untuned? string[] the only devices' targets, which need no winners

---What OpenCL 1.2 promises, or nearly every GPU has.
local ANY_DEVICE = { backend = "opencl", type = "gpu", name = "", features = {}, compute_units = 4,
    max_group = 256, local_memory = 32768, memory = 1 << 30, max_alloc = 1 << 28,
    subgroup_size = 0 }

---@param texts string[]?
---@return string[]
local function words(texts)
    local list = {}
    for word in table.concat(texts or {}, ","):gmatch("[^,%s]+") do
        list[#list + 1] = word
    end
    return list
end

---A word without `=` is another value of the field before it, as in format=q4_0,q8_0.
---@param chosen Selection
---@param list Op[]
---@return table<string, string[]> values by field
local function chosen_values(chosen, list)
    local values, name = {}, nil
    for _, word in ipairs(words(chosen.only)) do
        name = word:match("^(.*)=") or name or util.usage("--only %s: expected FIELD=VALUE", word)
        local value, offered = word:match("[^=]*$"), {}
        for _, op in ipairs(list) do
            local field = fragments.field(op, name)
            util.append(offered, table.unpack(field and field.choices or {}))
        end
        if #offered == 0 then
            util.usage("--only %s: no choice of %s is called '%s'", word,
                table.concat(util.names(list), ", "), name)
        elseif not util.spelled(offered, value) then
            util.usage("--only %s=%s: %s must be one of %s", name, value, name, table.concat(
                util.map(offered, function(choice, index)
                    return util.find(offered, choice) == index and choice or nil
                end), ", "))
        end
        values[name] = values[name] or {}
        table.insert(values[name], value)
    end
    return values
end

---@param chosen Selection
---@param list Op[]
---@return Shape[][] wanted for each op, a shape of each combination of choices
function selection.choices(chosen, list)
    local values = chosen_values(chosen, list)
    return util.map(list, function(op)
        local wanted = util.map(shapes.choices(op.name), function(shape)
            for _, field in ipairs(op.fields) do
                local allowed = field.choices and values[field.name]
                if allowed and not util.spelled(allowed, shape.fields[field.name]) then
                    return nil
                end
            end
            return shape
        end)
        return #wanted > 0 and wanted or util.usage("--only leaves nothing of %s", op.name)
    end)
end

---@param chosen Selection
---@return Vocabulary[] isas the best first
function selection.isas(chosen)
    local all, names = vocabularies.all("simd"), words(chosen.isas)
    for _, name in ipairs(names) do
        if not util.find(util.names(all), name) then
            util.usage("--isa %s: the instruction sets are %s", name,
                table.concat(util.names(all), ", "))
        end
    end
    return util.map(all, function(isa)
        return (#names == 0 or util.find(names, isa.name)) and isa or nil
    end)
end

---Says under which target a winner ships, if any. A processor's is of use if it runs with a
---selected set that its own processor had.
---@param chosen Selection
---@return fun(winner: Winner, device: Device): string?
function selection.target_namer(chosen)
    local all, isas = vocabularies.all("simd"), selection.isas(chosen)
    return function(winner, device)
        if winner.backend ~= "simd" then
            return not chosen.untuned and winner.target or util.map(chosen.untuned, function(name)
                return (name == winner.target or targets.resolve(name, { device })) and name or nil
            end)[1]
        end
        local own = all[util.find(util.names(all), winner.params.isa)]
        for _, isa in ipairs(own and isas or {}) do
            if vocabularies.runs_on(isa, device)
                and vocabularies.runs_on(own, defaults.processor_of(isa)) then
                return winner.target
            end
        end
        return #isas == #all and winner.target or nil
    end
end

---The devices that stand for the untuned targets: those of each profile, or else a modest one.
---@param chosen Selection
---@return {name: string, facts: Device, profile: TargetProfile}[]
function selection.stand_ins(chosen)
    local found = {}
    for _, name in ipairs(chosen.untuned or {}) do
        local profile = targets.get(name)
        for _, facts in ipairs(profile.backend == "opencl" and (profile.stand_ins or { ANY_DEVICE })
            or {}) do
            found[#found + 1] = { name = name, facts = facts, profile = profile }
        end
    end
    return found
end

return selection
