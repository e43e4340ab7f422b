-- Fits a rule to one target's cross-timings of one op: which winners ship, and where each serves.
local boxes = require "boxes"
local defaults = require "defaults"
local risks = require "risks"
local rule = require "rule"
local util = require "util"

local regions = {}

---Times from another machine hold less well, and so do not earn as many variants.
local TOLERANCE, BUILT_IN_TOLERANCE = 1.03, 1.15

---For each combination of choices, and for each of its classes. They bound the header's size.
local MAX_VARIANTS, MAX_LEAVES = 12, 48

---A tuned shape.
---@class Point : Sample
---@field winner Winner
---@field target PlannedTarget
---@field cpu? {time_ms: number, prepare_ms: number?} of the processor beside a device
---@field times table<string, Measured> by hash
---@field risks? table<string, number> factors on those times, for a drawn shape
---@field region Region the one that holds it

---A variant's times in a region, on the scale of its quickest shape.
---@class Option
---@field hash string
---@field entry? Entry
---@field run_ms number with the tensors where it runs
---@field transfer_ms? number what moving them from and to the host adds
---@field prepare_ms? number

---The calls of one combination of choices whose sizes lie in a box.
---@class Region
---@field target PlannedTarget
---@field shape Shape its choices
---@field box Box
---@field options Option[] the best, then one for each other layout
---@field points Point[] those that it was fitted to; none for a default's
---@field hull? Box of the points
---@field cpu? {time_ms: number?, prepare_ms: number?}

---@param point Point
---@param time Measured
---@return number run_ms
---@return number transfer_ms
local function split(point, time)
    if point.winner.backend == "simd" then
        return time.time_ms, 0
    end
    local transfer = (time.write_ms or point.winner.write_ms or 0)
        + (time.read_ms or point.winner.read_ms or 0)
    if point.winner.residence == "device" then
        return time.time_ms, transfer
    end
    local run = math.min(time.kernel_ms or math.max(time.time_ms - transfer, time.time_ms / 10),
        time.time_ms)
    return run, time.time_ms - run
end

-- ---- What each variant loses ----

---Other times were not taken side by side with the winner's, so none counts as beating it. One that
---is slower than the default is never near enough.
---@param point Point
---@param layouts table<string, string> of the variants that count, by hash
---@param layout string? only those that have it count
---@return Losses? losses none if none of them was timed
local function losses_at(point, layouts, layout)
    local winner, times, best = point.winner, {}, math.huge
    for hash, time in pairs(point.times) do
        if layouts[hash] and layouts[hash] == (layout or layouts[hash]) then
            times[hash] = math.max(time.time_ms, winner.time_ms * (time == winner and 1 or 1.001))
                * (point.risks and point.risks[hash] or 1)
            best = math.min(best, times[hash])
        end
    end
    best = (layout or point.risks) and best or winner.time_ms
    local tolerance = winner.is_built_in and BUILT_IN_TOLERANCE or TOLERANCE
    local default_ms = not point.risks and winner.default_ms or math.huge
    local limit = math.max(best, math.min(best * tolerance, default_ms))
    for hash, time in pairs(times) do
        times[hash] = rule.loss(time / best, time <= limit)
    end
    return next(times) and times
end

---@param processor number milliseconds
---@param device number
---@return Losses
local function sides(processor, device)
    local best = math.min(processor, device)
    return { processor = rule.loss(processor / best, processor <= best * TOLERANCE),
        device = rule.loss(device / best, device <= best * TOLERANCE) }
end

---What dispatch decides at a point: the variant, that for a handle of each layout, and the side.
---@param point Point
---@param layouts table<string, string> of the variants that are kept
---@return table<string, Losses>
local function decisions_at(point, layouts)
    local decisions = { best = losses_at(point, layouts) }
    for _, layout in pairs(layouts) do
        if layout ~= "" and not decisions[layout] then
            decisions[layout] = losses_at(point, layouts, layout)
        end
    end
    if point.cpu then
        local run, transfer = split(point, point.winner)
        decisions.from_host = sides(point.cpu.time_ms, run + transfer)
        decisions.from_device = sides(point.cpu.time_ms + transfer, run)
    end
    return decisions
end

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
        for hash, loss in pairs(losses_at(point, layouts) or {}) do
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
        needs[#needs + 1] = { weight = 1, losses = assert(losses_at(point, layouts)) }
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
            local losses = losses_at(point, layouts, layout)
            needs[#needs + 1] = losses and { weight = 0.5, losses = losses }
        end
    end
end

-- ---- Where each serves ----

---The geometric mean of a time over a region's points, on the scale of the quickest.
---@param region Region
---@param time_at fun(point: Point): number?
---@return number? milliseconds none if no point has one
local function mean(region, time_at)
    local sum, count, quickest = 0, 0, math.huge
    for _, point in ipairs(region.points) do
        local time = time_at(point)
        quickest = math.min(quickest, point.winner.time_ms)
        if time and time > 0 then
            sum, count = sum + math.log(time / point.winner.time_ms), count + 1
        end
    end
    return count > 0 and quickest * math.exp(sum / count) or nil
end

---@param region Region
---@param hash string
---@return Option option never quite as fast as the region's first, which has the fewest misses
function regions.option(region, hash)
    local function part(index)
        return mean(region, function(point)
            local time = point.times[hash]
            return select(index, split(point, time or point.winner))
                * (time and 1 or rule.UNTIMED_FACTOR)
        end) or 0
    end
    local run, transfer, first = part(1), part(2), region.options[1]
    local is_far = region.points[1].winner.residence ~= "device"
    local scale = first and math.max(1, 1.001 * (first.run_ms + (is_far and first.transfer_ms or 0))
        / (run + (is_far and transfer or 0))) or 1
    return { hash = hash, run_ms = run * scale, transfer_ms = transfer * scale,
        prepare_ms = mean(region, function(point)
            return point.times[hash] and point.times[hash].prepare_ms
        end) }
end

---@param op Op
---@param leaf Leaf
---@param box Box
---@param layouts table<string, string>
---@return Region
local function new_region(op, leaf, box, layouts)
    local points, best = leaf.samples --[=[@as Point[]]=], leaf.picks.best
    local region = { target = points[1].target, shape = points[1].winner.parsed, box = box,
        points = points, hull = boxes.around(points, boxes.sizes(op)), options = {}, cpu = {} }
    region.options[1] = regions.option(region, best)
    for _, decision in ipairs(util.keys(leaf.picks)) do
        local hash = leaf.picks[decision]
        if layouts[hash] == decision and decision ~= layouts[best] then
            table.insert(region.options, regions.option(region, hash))
        end
    end
    for _, key in ipairs({ "time_ms", "prepare_ms" }) do
        region.cpu[key] = mean(region, function(point)
            return point.cpu and point.cpu[key]
        end)
    end
    for _, point in ipairs(points) do
        point.region = boxes.holds(box, point.low) and region or point.region
    end
    return region
end

---Times say nothing of calls of another class than their own, so each class has its own tree.
---@param op Op
---@param points Point[] of one combination of choices
---@param layouts table<string, string> of the variants that are kept
---@param found Region[] gets them
local function add_regions(op, points, layouts, found)
    local first, sizes = points[1], boxes.sizes(op)
    for _, class in ipairs(defaults.classes(op, first.winner.parsed, first.target.device)) do
        local samples = util.map(points, function(point)
            for _, box in ipairs(class) do
                if boxes.holds(box, point.low) then
                    point.decisions = decisions_at(point, layouts)
                    return point.decisions.best and point
                end
            end
        end)
        for _, leaf in ipairs(#samples > 0 and rule.fit(samples, sizes, MAX_LEAVES) or {}) do
            for _, bounds in ipairs(class) do
                local box = boxes.intersect(leaf.box, bounds)
                found[#found + 1] = box and new_region(op, leaf, box, layouts)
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
        cpu = cpu and cpu.time_ms > 0 and cpu or nil }
end

---@param op Op
---@param points Point[] of one target
---@param admitted table<string, Admitted> their winners, by hash
---@return Region[]
function regions.fit(op, points, admitted)
    local layouts, needs, kept, found = {}, {}, {}, {}
    for hash, own in pairs(admitted) do
        layouts[hash] = own.variant.layout_hash or ""
    end
    local groups = group(points, function(point)
        return point.winner.parsed.choices
    end)
    for _, own in ipairs(groups) do
        risks.add(own)
        add_needs(op, own, layouts, needs)
    end
    for _, hash in ipairs(rule.select(needs, MAX_VARIANTS * #groups)) do
        kept[hash] = layouts[hash]
    end
    for _, own in ipairs(groups) do
        add_regions(op, own, kept, found)
    end
    return found
end

---@param point Point
---@return boolean whether the bounds on the header's size have left it with no near variant
function regions.is_missed(point)
    if point.winner.weight == 0 then
        return false -- nobody asked for a drawn shape
    end
    return not point.region or not rule.is_near(point.decisions.best, point.region.options[1].hash)
end

return regions
