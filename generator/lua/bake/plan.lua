-- Decides what a header holds: its targets, and for each op its variants and tuned shapes.
local defaults = require "defaults"
local devices = require "devices"
local evidence = require "evidence"
local ops = require "ops"
local prune = require "prune"
local shapes = require "shapes"
local util = require "util"
local winners = require "winners"

local plan = {}

---What the database has.
---@class Stored
---@field winners Winner[] those to ship
---@field baselines Winner[] the processors' defaults, to compare devices with
---@field findings Finding[]

---@class PlannedTarget
---@field index integer from 0
---@field name string
---@field facts table<string, any> as they were stored, only ever to be quoted
---@field device Device
---@field match table<string, string>[]
---@field row? Winner any of its winners

---A variant as one target uses it.
---@class Entry : Admitted
---@field target PlannedTarget? none for the processor's defaults
---@field is_default boolean
---@field probe? integer[]
---@field label? string

---@class Point
---@field winner Winner
---@field target PlannedTarget
---@field timings {entry: Entry, time: Measured}[]
---@field cpu? {time_ms: number, prepare_ms: number?}

---@class PlannedOp
---@field op Op
---@field entries Entry[] the defaults last
---@field points Point[]
---@field lapses Lapse[]

---@class Plan
---@field targets PlannedTarget[]
---@field ops PlannedOp[]

---One call to make on this machine, which needs no defaults but its own.
---@class SingleCall
---@field shape string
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
        and shapes.probe(planned.op.name, shape.fields).values or nil
    table.insert(planned.entries, entry)
    return entry
end

---@param planned PlannedOp
---@param target PlannedTarget
---@param admission Admission
local function add_winners(planned, target, admission)
    local entries, generated = {}, {}
    for hash, admitted in pairs(admission.admitted) do
        generated[hash] = admitted.variant
    end
    for index, served in ipairs(prune.choose(planned.op, admission.winners, generated)) do
        local winner = admission.winners[index]
        local timings = util.map(served, function(time)
            entries[time.variant] = entries[time.variant]
                or add_entry(planned, admission.admitted[time.variant], target, winner.parsed)
            return { entry = entries[time.variant], time = time }
        end)
        table.insert(planned.points, { winner = winner, target = target, timings = timings })
    end
    util.append(planned.lapses, table.unpack(admission.lapses))
end

---@param planned PlannedOp
---@param wanted Shape[]
---@param counts fun(entry: Entry): boolean?
---@return Shape[] unserved those of `wanted` that no entry which counts serves
local function unserved(planned, wanted, counts)
    return util.map(wanted, function(shape)
        for _, entry in ipairs(planned.entries) do
            if entry.serves[shape.signature] and counts(entry) then
                return nil
            end
        end
        return shape
    end)
end

---@param planned PlannedOp
---@param default Default
---@param target PlannedTarget?
---@return Entry
local function add_default(planned, default, target)
    local serves = {}
    for _, shape in ipairs(default.shapes) do
        serves[shape.signature] = shape
    end
    return add_entry(planned, { variant = default.variant, serves = serves, is_default = true,
        is_verified = false, is_timed = true }, target, default.shapes[1])
end

---Whether every processor that could run a default gets this entry in its place.
---@param entry Entry
---@param default Variant
---@return boolean
local function supersedes(entry, default)
    for _, feature in ipairs(entry.variant.features) do
        if not util.find(default.features, feature) then
            return false
        end
    end
    return not entry.is_default and default.arch ~= nil and entry.variant.arch == default.arch
end

---The points at which a default is slower than what serves them, but quicker to prepare.
---@param planned PlannedOp
---@param default Variant
---@return table<Point, Measured>
local function quick_starts(planned, default)
    local found = {}
    for _, point in ipairs(planned.op.prepared and planned.points or {}) do
        for _, time in ipairs(point.winner.times) do
            local is_quicker = time.variant == default.hash and time.prepare_ms ~= nil
            for _, timing in ipairs(is_quicker and point.timings or {}) do
                local other = timing.time
                is_quicker = is_quicker and default.layout_hash ~= timing.entry.variant.layout_hash
                    and time.time_ms > other.time_ms
                    and time.time_ms + time.prepare_ms < other.time_ms + (other.prepare_ms or 0)
            end
            found[point] = is_quicker and time or found[point]
        end
    end
    return found
end

---Defaults are most of a header's compile time, so those that no call can reach are left out.
---@param planned PlannedOp
---@param default Default
local function add_processor_default(planned, default)
    local starts = quick_starts(planned, default.variant)
    if next(starts) or #unserved(planned, default.shapes, function(entry)
        return supersedes(entry, default.variant)
    end) > 0 then
        local entry = add_default(planned, default)
        for point, time in pairs(starts) do
            table.insert(point.timings, { entry = entry, time = time })
        end
    end
end

---@param op Op
---@param known Evidence
---@param site Site
---@return Admits
local function admits_at(op, known, site)
    return function(variant, shape)
        return evidence.suffices(variant, evidence.standing(known, op, variant, shape, site))
    end
end

---@param planned PlannedOp
---@param wanted Shape[]
---@param known Evidence
---@param processor Device? the only one that will run them
local function add_processor_defaults(planned, wanted, known, processor)
    local op, admits = planned.op, admits_at(planned.op, known, {})
    for _, default in ipairs(processor and defaults.of_device(op, wanted, processor, admits)
        or defaults.of_processors(op, admits)) do
        add_processor_default(planned, default)
    end
    local left = unserved(planned, wanted, function(entry)
        return entry.is_default and (processor ~= nil or not entry.variant.arch)
    end)
    local reference = #left > 0 and defaults.reference(op)
    if reference then
        add_default(planned, { variant = reference, shapes = left })
    end
end

---@param planned PlannedOp
---@param wanted Shape[]
---@param known Evidence
---@param target PlannedTarget
local function add_device_defaults(planned, wanted, known, target)
    local left = unserved(planned, wanted, function(entry)
        return entry.target == target
    end)
    local site = { device = target.facts.name, model = target.row and target.row.model }
    for _, default in ipairs(defaults.of_device(planned.op, left, target.device,
        admits_at(planned.op, known, site))) do
        add_default(planned, default, target)
    end
end

---@param op Op
---@param targets PlannedTarget[]
---@param rows table<PlannedTarget, Winner[]>
---@param known Evidence
---@param single SingleCall?
---@return PlannedOp
local function plan_op(op, targets, rows, known, single)
    local planned = { op = op, entries = {}, points = {}, lapses = {} }
    local call = single and shapes.parse(op.name, single.shape)
    for _, target in ipairs(targets) do
        add_winners(planned, target,
            winners.admit(op, rows[target] or {}, known, call and call.choices))
    end
    local wanted = shapes.choices(op.name, nil, call and shapes.deciding_choices(op, call.fields))
    if not (single and single.target and single.target.facts.backend == "opencl") then
        add_processor_defaults(planned, wanted, known, single and single.processor)
    end
    for _, target in ipairs(targets) do
        if plan.is_device(target) then
            add_device_defaults(planned, wanted, known, target)
        end
    end
    return planned
end

---@param row Winner?
---@return table<string, string>[]
local function patterns_of(row)
    local match = row and row.profile and row.profile.match
    return util.is_table_of(match, "table") and match or {}
end

---@param names string[] of the ops
---@param stored Stored
---@param single SingleCall?
---@return Plan
function plan.make(names, stored, single)
    local targets, by_key, rows = {}, {}, {}
    local function target_of(name, facts, row)
        local key = name .. "\n" .. util.assignments(facts,
            { "backend", "name", "identity", "platform", "version", "driver" })
        if not by_key[key] then
            by_key[key] = { index = #targets, name = name, facts = facts, row = row,
                device = devices.decode(facts), match = patterns_of(row) }
            targets[#targets + 1] = by_key[key]
        end
        return by_key[key]
    end
    for _, winner in ipairs(stored.winners) do
        winner.facts.backend = winner.backend
        local target = target_of(winner.target, winner.facts, winner)
        rows[winner.op] = rows[winner.op] or {}
        rows[winner.op][target] = rows[winner.op][target] or {}
        table.insert(rows[winner.op][target], winner)
    end
    if single and single.target then
        target_of(single.target.name, single.target.facts)
    end

    local known, processor_time = evidence.index(stored.findings), processor_times(stored)
    local planned_ops = util.map(names, function(name)
        local planned = plan_op(ops.get(name), targets, rows[name] or {}, known, single)
        for _, point in ipairs(planned.points) do
            point.cpu = plan.is_device(point.target) and processor_time(point.winner) or nil
        end
        return planned
    end)
    return { targets = targets, ops = planned_ops }
end

---The default that would serve one call in place of a lesser one, were it verified.
---@param contents Plan
---@param stored Stored
---@param single SingleCall
---@return Default?
function plan.unverified_default(contents, stored, single)
    local planned, known = contents.ops[1], evidence.index(stored.findings)
    local op, device = planned.op, single.target and single.target.facts or single.processor
    local call, site = shapes.parse(op.name, single.shape), { device = device.name }
    local wanted = unserved(planned, shapes.choices(op.name, nil,
        shapes.deciding_choices(op, call.fields)), function(entry)
        return not entry.is_default and entry.variant.backend == device.backend
            and (not entry.variant.arch or entry.variant.arch == device.arch)
    end)
    local default = defaults.of_device(op, wanted, device, function(variant, shape)
        return evidence.standing(known, op, variant, shape, site) ~= "failed"
    end)[1]
    if default and not admits_at(op, known, site)(default.variant, wanted[1]) then
        return { variant = default.variant, shapes = wanted }
    end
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
