-- Decides what a header holds: its targets, and for each op its variants and tuned shapes.
local fragments = require "fragments"
local host = require "host" --[[@as Host]]
local ops = require "ops"
local prune = require "header.prune"
local shapes = require "shapes"
local util = require "util"
local variants = require "variants"

local plan = {}

---What the database has.
---@class Stored
---@field winners Winner[] those to ship
---@field baselines Winner[] the processors' defaults, to compare devices with
---@field variants table<string, Code> by hash

---@class Code
---@field hash? string
---@field text string
---@field template string
---@field params Values
---@field layout_text? string
---@field layout_hash? string
---@field arch? string
---@field features? string[]

---@class PlannedTarget
---@field index integer from 0
---@field name string
---@field facts Device
---@field match table<string, string>[]
---@field row? Winner any of its winners

---A variant as one target uses it.
---@class Entry
---@field code Code
---@field target PlannedTarget? none for the processor's defaults
---@field is_default boolean
---@field probe? integer[]
---@field label? string

---@class Point
---@field winner Winner
---@field values integer[]
---@field target PlannedTarget
---@field timings {entry: Entry, time: Measured}[]
---@field cpu? {time_ms: number, prepare_ms: number?}

---@class PlannedOp
---@field op Op
---@field entries Entry[] the defaults last
---@field points Point[]

---@class Plan
---@field targets PlannedTarget[]
---@field ops PlannedOp[]

---@param target {facts: Device}
---@return boolean
function plan.is_device(target)
    return target.facts.backend == "opencl"
end

---@param name string
---@param facts Device
---@return string
local function target_key(name, facts)
    return table.concat({ name, facts.name or "", facts.identity or "", facts.platform or "",
        facts.version or "", facts.driver or "" }, "\n")
end

---@param code Code
---@return Code
local function hashed(code)
    code.hash = host.sha256((code.layout_text or "") .. code.text)
    code.layout_hash = code.layout_text and host.sha256(code.layout_text)
    return code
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
                models[row.machine] = row.facts.identity or row.device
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

---@param target PlannedTarget
---@param op Op
---@param code Code
---@param fields Values
---@param is_default boolean
---@return Entry
local function entry_for(target, op, code, fields, is_default)
    local probe = plan.is_device(target) and shapes.probe(op.name, fields).values or nil
    return { code = code, target = target, is_default = is_default, probe = probe }
end

---The default, where it is slower than the variants that serve a shape but quicker to prepare.
---@param point Point
---@param defaults table<string, Entry>
local function add_quick_start(point, defaults)
    for _, time in ipairs(point.winner.times) do
        local entry = time.prepare_ms and defaults[time.variant]
        for _, timing in ipairs(point.timings) do
            local other = timing.time
            entry = entry and entry.code.layout_hash ~= timing.entry.code.layout_hash
                and time.time_ms > other.time_ms
                and time.time_ms + time.prepare_ms < other.time_ms + (other.prepare_ms or 0)
                and entry or nil
        end
        point.timings[#point.timings + 1] = entry and { entry = entry, time = time } or nil
    end
end

---@param planned PlannedOp
---@param target PlannedTarget
---@param winners Winner[]
---@param stored Stored
local function add_winners(planned, target, winners, stored)
    local op, entries = planned.op, {}
    for index, served in ipairs(prune.choose(op, winners, stored.variants)) do
        local winner = winners[index]
        local timings = util.map(served, function(time)
            if not entries[time.variant] then
                local code = stored.variants[time.variant]
                entries[time.variant] = entry_for(target, op, code, winner.fields, false)
                table.insert(planned.entries, entries[time.variant])
            end
            return { entry = entries[time.variant], time = time }
        end)
        local values = util.map(op.fields, function(field)
            return fragments.code(field, winner.fields[field.name])
                or util.fail("the stored shape %s of %s has no valid %s", winner.shape, op.name,
                    field.name)
        end)
        table.insert(planned.points,
            { winner = winner, target = target, timings = timings, values = values })
    end
end

---@param op Op
---@param fields Values
---@return string
local function choices_of(op, fields)
    return util.assignments(fields, util.map(op.fields, function(field)
        return field.choices and field.name or nil
    end))
end

---A device's defaults, for the choices that it was not tuned on and can run.
---@param op Op
---@param target PlannedTarget
---@param winners Winner[]
---@param wanted Shape[]
---@return Entry[]
local function device_defaults(op, target, winners, wanted)
    local seen, written = {}, {}
    for _, winner in ipairs(winners) do
        seen[choices_of(op, winner.fields)] = true
    end
    return util.map(wanted, function(shape)
        local code = not seen[choices_of(op, shape.fields)]
            and variants.default(op, shape.fields, target.facts, written)
        return code and entry_for(target, op, hashed(code), shape.fields, true) or nil
    end)
end

---One call to make on this machine, which needs no defaults but its own.
---@class Occasion
---@field shape string
---@field processor Device
---@field target? {name: string, facts: Device}

---@param op Op
---@param occasion Occasion?
---@return Code[] processor_defaults
---@return Shape[] choices that devices get defaults for
local function defaults_for(op, occasion)
    local choices = shapes.choices(op.name)
    if not occasion then
        return variants.defaults(op.name), choices
    end
    local wanted = choices_of(op, shapes.parse(op.name, occasion.shape).fields)
    choices = util.map(choices, function(shape)
        return choices_of(op, shape.fields) == wanted and shape or nil
    end)
    local needed = not (occasion.target and plan.is_device(occasion.target))
    local default = needed and variants.default(op, choices[1].fields, occasion.processor, {})
    return { default or nil }, choices
end

---@param code Code
---@return string? condition the C that its `accepts` returns
local function accepted(code)
    return code.text:match("return ([^;]*);%s*}%s*$", -400)
end

---Whether every processor that could run a default gets this tuned variant in its place.
---@param tuned Code
---@param default Code
---@return boolean
local function supersedes(tuned, default)
    for _, feature in ipairs(tuned.features or {}) do
        if not util.find(default.features, feature) then
            return false
        end
    end
    return tuned.arch ~= nil and tuned.arch == default.arch and accepted(tuned) ~= nil
        and (accepted(tuned) == "1" or accepted(tuned) == accepted(default))
end

---Defaults are most of a header's compile time, so those that no call can reach are left out.
---@param planned PlannedOp
local function drop_unreachable(planned)
    local timed = {}
    for _, point in ipairs(planned.points) do
        for _, timing in ipairs(point.timings) do
            timed[timing.entry] = true
        end
    end
    planned.entries = util.map(planned.entries, function(entry)
        for _, other in ipairs(timed[entry] and {} or planned.entries) do
            if not other.is_default and supersedes(other.code, entry.code) then
                return nil
            end
        end
        return entry
    end)
end

---Where a target was tuned on a call's own choices, dispatch never reaches its other shapes, so
---their variants need not be compiled.
---@param planned PlannedOp
---@param wanted string the choices
local function keep_nearest(planned, wanted)
    local tuned, used = {}, {}
    for _, point in ipairs(planned.points) do
        tuned[point.target] = tuned[point.target]
            or choices_of(planned.op, point.winner.fields) == wanted
    end
    planned.points = util.map(planned.points, function(point)
        if not tuned[point.target] or choices_of(planned.op, point.winner.fields) == wanted then
            for _, timing in ipairs(point.timings) do
                used[timing.entry] = true
            end
            return point
        end
    end)
    planned.entries = util.map(planned.entries, function(entry)
        return used[entry] and entry or nil
    end)
end

---@param op Op
---@param targets PlannedTarget[]
---@param winners table<PlannedTarget, Winner[]>
---@param stored Stored
---@param occasion Occasion?
---@return PlannedOp
local function plan_op(op, targets, winners, stored, occasion)
    local planned = { op = op, entries = {}, points = {} }
    for _, target in ipairs(targets) do
        add_winners(planned, target, winners[target] or {}, stored)
    end

    local codes, choices = defaults_for(op, occasion)
    if occasion then
        keep_nearest(planned, choices_of(op, choices[1].fields))
    end
    local defaults = {}
    for _, code in ipairs(codes) do
        defaults[hashed(code).hash] = { code = code, is_default = true }
        table.insert(planned.entries, defaults[code.hash])
    end
    for _, target in ipairs(targets) do
        local entries = plan.is_device(target)
            and device_defaults(op, target, winners[target] or {}, choices) or {}
        table.move(entries, 1, #entries, #planned.entries + 1, planned.entries)
    end
    for _, point in ipairs(op.prepared and planned.points or {}) do
        add_quick_start(point, defaults)
    end
    drop_unreachable(planned)
    return planned
end

---@param cells any[] as store_add_times gives them, with holes
---@return Measured[]
local function named_times(cells)
    local times, at = {}, 1
    while cells[at] do
        times[#times + 1] = { variant = cells[at], time_ms = cells[at + 1] }
        local time = times[#times]
        time.prepare_ms, time.write_ms, time.kernel_ms, time.read_ms =
            table.unpack(cells, at + 2, at + 5)
        at = at + 6
    end
    return times
end

---@param names string[] of the ops
---@param stored Stored
---@param occasion Occasion?
---@return Plan
function plan.make(names, stored, occasion)
    local targets, by_key, winners = {}, {}, {}
    local function target_of(name, facts, row)
        local key = target_key(name, facts)
        if not by_key[key] then
            by_key[key] = { index = #targets, name = name, facts = facts, row = row,
                match = row and row.profile and row.profile.match or {} }
            targets[#targets + 1] = by_key[key]
        end
        return by_key[key]
    end
    for _, winner in ipairs(stored.winners) do
        local target = target_of(winner.target, winner.facts, winner)
        winner.times = named_times(winner.times)
        winners[winner.op] = winners[winner.op] or {}
        winners[winner.op][target] = winners[winner.op][target] or {}
        table.insert(winners[winner.op][target], winner)
    end
    if occasion and occasion.target then
        target_of(occasion.target.name, occasion.target.facts)
    end

    local processor_time = processor_times(stored)
    local planned_ops = util.map(names, function(name)
        local planned = plan_op(ops.get(name), targets, winners[name] or {}, stored, occasion)
        for _, point in ipairs(planned.points) do
            point.cpu = plan.is_device(point.target) and processor_time(point.winner) or nil
        end
        return planned
    end)
    return { targets = targets, ops = planned_ops }
end

---How a call names the variant that it ran.
---@param entry Entry
---@return string
function plan.label(entry)
    entry.label = entry.label or ("%s %s %s%s"):format(entry.target and entry.target.name or "cpu",
        entry.code.template, util.assignments(entry.code.params),
        entry.is_default and " (untuned)" or "")
    return entry.label
end

return plan
