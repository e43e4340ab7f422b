-- Fits a rule to one target's cross-timings of one op: which winners ship, and where each serves.
local boxes = require "boxes"
local defaults = require "defaults"
local losses = require "losses"
local parts = require "parts"
local risks = require "risks"
local rule = require "rule"
local support = require "support"
local util = require "util"

local regions = {}

---For each combination of choices, and for each of its classes. They bound the header's size.
local MAX_VARIANTS, MAX_LEAVES = 12, 48

---The presumed slowdown of a header's default where the tuner timed another.
local STAND_IN_FACTOR = 1.1

---A tuned shape.
---@class Point : Sample
---@field winner Winner
---@field target PlannedTarget
---@field cpu? {time_ms: number, prepare_ms: number?} of the processor beside a device
---@field is_asked boolean whether the user asked for this very shape
---@field times table<string, Measured> by hash, and the header's default as support.DEFAULT
---@field default? Variant the header's, if it has a time
---@field risks? table<string, number> factors on those times, for a drawn shape
---@field region Region the one that holds it

-- ---- Which variants ship ----

---@param points Point[]
---@param key fun(point: Point): string
---@return Point[][] groups in the order of their first points
local function group(points, key)
    local groups, by_key = {}, {}
    for _, point in ipairs(points) do
        local name = key(point)
        if not by_key[name] then
            by_key[name] = {}
            groups[#groups + 1] = by_key[name]
        end
        table.insert(by_key[name], point)
    end
    return groups
end

---The layout that a handle without hints gets: the best over all the shapes that it may serve.
---@param points Point[]
---@param layouts table<string, string>
---@return string
local function main_layout(points, layouts)
    return rule.select(util.map(points, function(point)
        local least = {}
        for hash, loss in pairs(losses.at(point, layouts) or {}) do
            least[layouts[hash]] = math.min(least[layouts[hash]] or loss, loss)
        end
        return { weight = 1, losses = least }
    end), 1)[1]
end

---Each shape needs a variant near its winner, and one near the best of its handle's main layout.
---A handle with one tuned shape says nothing of its other calls, so the other handles stand in.
---@param op Op
---@param points Point[] of one combination of choices
---@param layouts table<string, string>
---@param needs Need[] gets them
local function add_needs(op, points, layouts, needs)
    for _, point in ipairs(points) do
        local own = assert(losses.with_default(point, layouts))
        needs[#needs + 1] = not rule.is_near(own, support.DEFAULT)
            and { weight = 1, losses = own } or nil
    end
    local prepare_fields = util.map(op.fields, function(field)
        return field.prepare and field.name or nil
    end)
    local usual = op.prepared and main_layout(points, layouts)
    for _, handle in ipairs(group(op.prepared and points or {}, function(point)
        return util.assignments(point.winner.fields, prepare_fields)
    end)) do
        local layout = #handle > 1 and main_layout(handle, layouts) or usual --[[@as string]]
        for _, point in ipairs(handle) do
            local own = losses.at(point, layouts, layout)
            needs[#needs + 1] = own and { weight = 0.5, losses = own }
        end
    end
end

-- ---- Where each serves ----

---Times say nothing of calls of another class than their own, so each class has its own tree.
---@param op Op
---@param points Point[] of one combination of choices
---@param layouts table<string, string> of the variants that are kept
---@param leaves Part[] gets their leaves
local function add_parts(op, points, layouts, leaves)
    local first, sizes = points[1], boxes.sizes(op)
    for _, class in ipairs(defaults.classes(op, first.winner.parsed, first.target.device)) do
        local samples = util.map(points, function(point)
            for _, box in ipairs(class) do
                if boxes.holds(box, point.low) then
                    point.decisions = losses.decisions(point, layouts)
                    return point.decisions.best and point
                end
            end
        end)
        for _, leaf in ipairs(#samples > 0 and rule.fit(samples, sizes, MAX_LEAVES) or {}) do
            leaves[#leaves + 1] =
                util.merge(leaf, { class = class, support = support.of(op, leaf, samples) })
        end
    end
end

---Gives each point the header's default, if the tuner timed it or its like. Two kinds count
---only where ranges were tuned: that of a user's template, which may be any point at all, and that
---of the built-in results, whose winners are meant to replace it and so to save its compile time.
---@param points Point[] of one combination of choices
---@param untuned DefaultRegion[]
local function add_default_times(points, untuned)
    local has_drawn = false
    for _, point in ipairs(points) do
        has_drawn = has_drawn or point.winner.weight == 0
    end
    for _, default in ipairs(parts.defaults_for(untuned, points[1].winner.parsed)) do
        local variant = default.options[1].variant
        local counts = has_drawn or not variant.is_own
        for _, point in ipairs(counts and points or {}) do
            local default_ms = point.winner.default_ms
            if default_ms and boxes.holds(default.box, point.low) then
                -- In the built-in results it is more often the same default, under an older text.
                local factor = point.winner.is_built_in and 1 or STAND_IN_FACTOR
                point.default, point.times[support.DEFAULT] = variant,
                    point.times[variant.hash] or { time_ms = default_ms * factor }
            end
        end
    end
end

---@param op Op
---@param winner Winner
---@param target PlannedTarget
---@param cpu? {time_ms: number, prepare_ms: number?}
---@return Point
function regions.point(op, winner, target, cpu)
    local sizes, times = {}, {}
    for _, name in ipairs(boxes.sizes(op)) do
        sizes[name] = winner.fields[name]
    end
    winner.time_ms = math.max(winner.time_ms, 1e-9)
    for _, time in ipairs(winner.times) do
        times[time.variant] = times[time.variant] or time
    end
    times[winner.variant] = winner
    return { low = sizes, high = sizes, weight = 1, winner = winner, target = target, times = times,
        is_asked = winner.weight ~= 0 and not winner.is_built_in,
        cpu = cpu and cpu.time_ms > 0 and cpu or nil }
end

---@param op Op
---@param points Point[] of one target
---@param admitted table<string, Admitted> their winners, by hash
---@param untuned DefaultRegion[] what the target would run without them
---@return Region[]
function regions.fit(op, points, admitted, untuned)
    local layouts, needs, kept, leaves, found = {}, {}, {}, {}, {}
    for hash, own in pairs(admitted) do
        layouts[hash] = own.variant.layout_hash or ""
    end
    local groups = group(points, function(point)
        return point.winner.parsed.choices
    end)
    for _, own in ipairs(groups) do
        add_default_times(own, untuned)
        risks.add(own)
        add_needs(op, own, layouts, needs)
    end
    for _, hash in ipairs(rule.select(needs, MAX_VARIANTS * #groups)) do
        kept[hash] = layouts[hash]
    end
    for _, own in ipairs(groups) do
        add_parts(op, own, kept, leaves)
    end
    local fitting = { op = op, layouts = kept, shipped = {}, untuned = untuned }
    for _, part in ipairs(leaves) do
        fitting.shipped[part.support and kept[part.picks.best] or ""] = true
    end
    for _, part in ipairs(leaves) do
        parts.add_regions(fitting, part, found)
    end
    return found
end

---@param point Point
---@return boolean whether the bounds on the header's size have left it with no near variant
function regions.is_missed(point)
    return point.is_asked
        and not (point.region and rule.is_near(point.decisions.best, point.region.options[1].hash))
end

return regions
