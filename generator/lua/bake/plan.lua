-- Decides what a header holds: its targets, and for each op its variants and their regions.
local boxes = require "boxes"
local defaults = require "defaults"
local devices = require "devices"
local evidence = require "evidence"
local laxer = require "laxer"
local ops = require "ops"
local parts = require "parts"
local regions = require "regions"
local selection = require "selection"
local shapes = require "shapes"
local util = require "util"
local vocabularies = require "vocabularies"
local winners = require "winners"

local plan = {}

---What the database has.
---@class Stored
---@field winners Winner[] those to ship
---@field baselines Winner[] the processors' defaults, to compare devices with
---@field findings Finding[]

---@class PlannedTarget
---@field key string what tells it from the others
---@field index integer from 0
---@field name string
---@field facts table<string, any> as they were stored, only ever to be quoted
---@field device Device
---@field match table<string, string>[]
---@field row? Winner any of its winners
---@field isa? Vocabulary if it stands for every processor that has these instructions

---A variant as one target uses it.
---@class Entry : Admitted
---@field target PlannedTarget? none for the processor's defaults
---@field is_default boolean
---@field probe? integer[]
---@field label? string

---@class PlannedOp
---@field op Op
---@field wanted Shape[] one for each combination of the choices that it must serve
---@field entries Entry[]
---@field regions Region[]
---@field points Point[]
---@field lapses Lapse[]
---@field unverified? Default one of the user's that a single call needs

---@class Plan
---@field targets PlannedTarget[]
---@field ops PlannedOp[]

---A call on this machine, which needs no defaults but its own. Those may be yet to verify.
---@class SingleCall
---@field shape? string else it may have any choices
---@field processor Device
---@field target? {name: string, facts: Device}

---@param target PlannedTarget
---@return boolean
function plan.is_device(target)
    return target.device.backend == "opencl"
end

---What the processor beside a device takes for the shape, with the variants that the header has.
---@param stored Stored
---@return fun(winner: Winner): {time_ms: number, prepare_ms: number?}?
local function processor_times(stored)
    local models = {}
    local function fastest(rows)
        local best = {}
        for _, row in ipairs(rows) do
            if row.backend == "simd" then
                models[row.machine] = tostring(row.facts.identity or row.device)
                local key = table.concat({ models[row.machine], row.op, row.shape }, "\n")
                best[key] = best[key] and best[key].time_ms <= row.time_ms and best[key] or row
            end
        end
        return best
    end
    local best = util.merge(fastest(stored.baselines), fastest(stored.winners))
    return function(winner)
        return best[table.concat({ models[winner.machine] or "", winner.op, winner.shape }, "\n")]
    end
end

---@param planned PlannedOp
---@param admitted Admitted
---@param target PlannedTarget?
---@param shape Shape one that it serves
---@return Entry
local function add_entry(planned, admitted, target, shape)
    local entry = admitted --[[@as Entry]]
    entry.target = target
    entry.probe = target and plan.is_device(target)
        and shapes.probe(planned.op.name, shape.fields, entry.variant.multiples).values or nil
    table.insert(planned.entries, entry)
    return entry
end

---The entry of a default, which from now on serves this shape's choices too.
---@param planned PlannedOp
---@param variant Variant
---@param target PlannedTarget
---@param shape Shape
---@return Entry
local function default_entry(planned, variant, target, shape)
    local owner = plan.is_device(target) and target or nil
    for _, entry in ipairs(planned.entries) do
        if entry.is_default and entry.target == owner and entry.variant.hash == variant.hash then
            entry.serves[shape.signature] = shape
            return entry
        end
    end
    return add_entry(planned, { variant = variant, serves = { [shape.signature] = shape },
        is_default = true, is_verified = false, is_timed = true }, owner, shape)
end

---@param planned PlannedOp
---@param target PlannedTarget
---@param admission Admission
---@param untuned DefaultRegion[]
---@param processor_time fun(winner: Winner): {time_ms: number, prepare_ms: number?}?
local function add_winners(planned, target, admission, untuned, processor_time)
    local entries = {}
    local points = util.map(admission.winners, function(winner)
        return regions.point(planned.op, winner, target,
            plan.is_device(target) and processor_time(winner) or nil)
    end)
    for _, region in ipairs(regions.fit(planned.op, points, admission.admitted, untuned)) do
        for _, option in ipairs(region.options) do
            local won = admission.admitted[option.hash]
            if option.default and not (won and won.serves[region.shape.signature]) then
                option.entry = default_entry(planned, option.default, target, region.shape)
            else
                entries[option.hash] = entries[option.hash]
                    or add_entry(planned, won, target, region.shape)
                option.entry = entries[option.hash]
            end
        end
        table.insert(planned.regions, region)
    end
    table.move(points, 1, #points, #planned.points + 1, planned.points)
    table.move(admission.lapses, 1, #admission.lapses, #planned.lapses + 1, planned.lapses)
end

---Whether every machine that gets the defaults of `target` prefers this entry and can run it. A
---processor prefers a winner only if that was raced against the instructions that it has.
---@param entry Entry
---@param target PlannedTarget
---@return boolean
local function supersedes(entry, target)
    local isa = target.isa
    if next(entry.variant.multiples) then
        return false
    elseif not isa or entry.is_default then
        return entry.target == target and not entry.is_default
    end
    local needed = vocabularies.get(tostring(entry.variant.params.isa))
    return isa.arch ~= nil and entry.variant.arch == isa.arch
        and vocabularies.runs_on(isa, entry.target.device)
        and vocabularies.runs_on(needed, target.device)
end

---Defaults are most of a header's compile time, so those that no call can reach are left out.
---@param planned PlannedOp
---@param default DefaultRegion
---@param target PlannedTarget
---@return boolean
local function is_reached(planned, default, target)
    return not boxes.is_covered(default.box, util.map(planned.regions, function(region)
        local entry = region.options[1].entry --[[@as Entry]]
        return entry.serves[default.shape.signature] and supersedes(entry, target) and region.box
            or nil
    end))
end

---Offers a default to the winners' regions where it was slower, but quicker to prepare.
---@param planned PlannedOp
---@param default Default
---@param target PlannedTarget
local function add_quick_starts(planned, default, target)
    local variant = default.variant
    for _, region in ipairs(planned.regions) do
        local is_quicker = #region.points > 0
        for _, point in ipairs(region.points) do
            is_quicker = is_quicker and point.times[variant.hash] ~= nil
        end
        local option = is_quicker and parts.option(region, variant.hash) or {}
        for _, other in ipairs(region.options) do
            is_quicker = is_quicker and option.prepare_ms ~= nil
                and variant.layout_hash ~= other.entry.variant.layout_hash
                and option.run_ms + option.prepare_ms < other.run_ms + (other.prepare_ms or 0)
        end
        for _, shape in ipairs(is_quicker and default.shapes or {}) do
            if shape.signature == region.shape.signature then
                option.entry = default_entry(planned, variant, target, shape)
                table.insert(region.options, option)
            end
        end
    end
end

---@param planned PlannedOp
---@param found DefaultRegion[]
---@param target PlannedTarget
local function add_defaults(planned, found, target)
    for _, default in ipairs(found) do
        if is_reached(planned, default, target) then
            table.insert(planned.regions, { target = target, shape = default.shape,
                box = default.box, points = {}, options = util.map(default.options, function(option)
                    return { hash = option.variant.hash, run_ms = option.slowdown,
                        entry = default_entry(planned, option.variant, target, default.shape) }
                end) })
        end
    end
    for _, default in ipairs(planned.op.prepared and target.isa and defaults.variants_of(found)
        or {}) do
        add_quick_starts(planned, default, target)
    end
end

---@param op Op
---@param known Evidence
---@param site Site
---@param is_hopeful boolean whether a variant that could yet be verified will do
---@return Admits
local function admits_at(op, known, site, is_hopeful)
    return function(variant, shape)
        local standing = evidence.standing(known, op, variant, shape, site)
        return evidence.suffices(variant, standing) or is_hopeful and standing ~= "failed"
    end
end

---@param target PlannedTarget a device
---@return Site
local function site_of(target)
    return { device = target.facts.name, model = (target.row or {}).model }
end

---Notes the first of the target's defaults that is in the plan only on hope.
---@param planned PlannedOp
---@param target PlannedTarget?
---@param admits Admits
local function note_unverified(planned, target, admits)
    for _, entry in ipairs(planned.entries) do
        local wanting = util.map(planned.wanted, function(shape)
            return entry.is_default and entry.target == target and entry.serves[shape.signature]
                and not admits(entry.variant, shape) and shape or nil
        end)
        planned.unverified = planned.unverified
            or #wanting > 0 and { variant = entry.variant, shapes = wanting } or nil
    end
end

---The op's reference function serves the choices for which an instruction set has no default, nor
---does a lesser one.
---@param planned PlannedOp
---@param processors PlannedTarget[]
---@param found DefaultRegion[][] for each of them
local function add_reference(planned, processors, found)
    local reference
    for index = #processors, 1, -1 do
        local served = {}
        for lesser, target in ipairs(processors) do
            for _, default in ipairs(vocabularies.runs_on(target.isa, processors[index].device)
                and found[lesser] or {}) do
                served[default.shape] = true
            end
        end
        for _, shape in ipairs(planned.wanted) do
            reference = reference or not served[shape] and defaults.reference(planned.op)
            if reference and not served[shape] then
                table.insert(found[index], { shape = shape, box = boxes.ALL,
                    options = { { variant = reference, slowdown = 1 } } })
            end
        end
    end
end

---@param planned PlannedOp
---@param targets PlannedTarget[]
---@param known Evidence
---@param single SingleCall?
---@param called PlannedTarget? by that call
---@return table<PlannedTarget, DefaultRegion[]> found for the devices and instruction sets
local function find_defaults(planned, targets, known, single, called)
    local op, found = planned.op, {}
    local processors = util.map(targets, function(target)
        return target.isa and target
    end)
    local lists = defaults.of_processors(op, planned.wanted, util.map(processors, function(target)
        return target.isa
    end), admits_at(op, known, {}, single ~= nil))
    add_reference(planned, processors, lists)
    for index, target in ipairs(processors) do
        found[target] = lists[index]
    end
    for _, target in ipairs(targets) do
        found[target] = plan.is_device(target) and defaults.of_device(op, planned.wanted,
            target.device, admits_at(op, known, site_of(target), target == called)) or found[target]
    end
    return found
end

---What a target would run without winners. A processor has, for each combination of choices, the
---defaults of the best of its instruction sets that has any.
---@param target PlannedTarget
---@param targets PlannedTarget[]
---@param found table<PlannedTarget, DefaultRegion[]>
---@return DefaultRegion[]
local function untuned_on(target, targets, found)
    local list, sources = {}, {}
    for _, other in ipairs(found[target] and {} or targets) do
        for _, default in ipairs(other.isa and vocabularies.runs_on(other.isa, target.device)
            and found[other] or {}) do
            sources[default.shape] = sources[default.shape] or other
            list[#list + 1] = sources[default.shape] == other and default or nil
        end
    end
    return found[target] or list
end

---@param profile {match: any}?
---@return table<string, string>[]
local function patterns_of(profile)
    return profile and util.is_table_of(profile.match, "table") and profile.match or {}
end

---@param targets PlannedTarget[] gets it, unless it is there
---@param name string
---@param facts table<string, any>
---@param members table<string, any> the others of a new one
---@return PlannedTarget
local function add_target(targets, name, facts, members)
    local key = table.concat({ name, util.assignments(facts, { "backend", "name", "identity",
        "platform", "version", "driver" }), table.unpack(facts.backend == "simd"
        and devices.decode(facts).features or {}) }, "\n")
    for _, target in ipairs(targets) do
        if target.key == key then
            return target
        end
    end
    targets[#targets + 1] = util.merge({ key = key, index = #targets, name = name, facts = facts,
        device = devices.decode(facts), match = {} }, members)
    return targets[#targets]
end

---@param targets PlannedTarget[] gets those of the winners
---@param stored Stored
---@param chosen Selection
---@return table<string, table<PlannedTarget, Winner[]>> rows by op
local function sort_winners(targets, stored, chosen)
    local rows, by_setup, name_for = {}, {}, selection.target_namer(chosen)
    for _, winner in ipairs(stored.winners) do
        winner.facts.backend = winner.backend
        local name = name_for(winner, devices.decode(winner.facts))
        if name then
            -- Where there are stand-ins, every other model of device gets those.
            local target = by_setup[winner.setup] or add_target(targets, name, winner.facts,
                { row = winner, match = chosen.untuned and { { name = winner.facts.name } }
                    or patterns_of(winner.profile) })
            by_setup[winner.setup], rows[winner.op] = target, rows[winner.op] or {}
            rows[winner.op][target] = rows[winner.op][target] or {}
            table.insert(rows[winner.op][target], winner)
        end
    end
    return rows
end

---@param processor Device
---@return Vocabulary isa the best that it has
local function best_isa(processor)
    return util.map(vocabularies.all("simd"), function(isa)
        return vocabularies.runs_on(isa, processor) and isa or nil
    end)[1]
end

---@param names string[] of the ops
---@param stored Stored
---@param chosen Selection
---@param single SingleCall?
---@return Plan
function plan.make(names, stored, chosen, single)
    local list, targets = util.map(names, ops.get), {}
    local wanted, isas = selection.choices(chosen, list), selection.isas(chosen)
    local rows = sort_winners(targets, stored, chosen)
    for _, device in ipairs(selection.stand_ins(chosen)) do
        add_target(targets, device.name, device.facts, { match = device.profile.match or { {} } })
    end
    local called = single and single.target
        and add_target(targets, single.target.name, single.target.facts, {})
    if single then
        wanted[1] = shapes.choices(names[1], nil, single.shape
            and shapes.deciding_choices(list[1], shapes.parse(names[1], single.shape).fields))
        isas = called and plan.is_device(called) and {} or { best_isa(single.processor) }
    end
    local processors = util.map(isas, function(isa)
        return add_target(targets, isa.name, defaults.processor_of(isa), { isa = isa })
    end)

    local known, processor_time = evidence.index(stored.findings), processor_times(stored)
    return { targets = targets, ops = util.map(list, function(op, index)
        local planned = { op = op, wanted = wanted[index], entries = {}, regions = {}, points = {},
            lapses = {} }
        local found = find_defaults(planned, targets, known, single, called)
        for _, target in ipairs(targets) do
            add_winners(planned, target, winners.admit(op, (rows[op.name] or {})[target] or {},
                known, planned.wanted), untuned_on(target, targets, found), processor_time)
        end
        for _, target in ipairs(processors) do
            add_defaults(planned, found[target], target)
        end
        note_unverified(planned, nil, admits_at(op, known, {}, false))
        for _, target in ipairs(targets) do
            if plan.is_device(target) then
                add_defaults(planned, found[target], target)
                note_unverified(planned, target, admits_at(op, known, site_of(target), false))
            end
        end
        laxer.add(planned)
        return planned
    end) }
end

---How a call names the variant that it ran.
---@param entry Entry
---@return string
function plan.label(entry)
    entry.label = entry.label or ("%s %s %s%s"):format(entry.target and entry.target.name or "cpu",
        entry.variant.template, util.assignments(entry.variant.params),
        entry.is_default and " (untuned)" or entry.is_timed and "" or " (not timed again)")
    return entry.label
end

return plan
