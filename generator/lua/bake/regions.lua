-- Fits a rule to one target's cross-timings of one op: which winners ship, and where each serves.
local boxes = require "boxes"
local defaults = require "defaults"
local risks = require "risks"
local rule = require "rule"
local support = require "support"
local util = require "util"

local regions = {}

local DEFAULT = support.DEFAULT

---Times from another machine hold less well, and so do not earn as many variants.
local TOLERANCE, BUILT_IN_TOLERANCE = 1.03, 1.15

---For each combination of choices, and for each of its classes. They bound the header's size.
local MAX_VARIANTS, MAX_LEAVES = 12, 48

---The presumed slowdown of a variant beyond the sizes that support it, and that of a header's
---default where the tuner timed another.
local UNSUPPORTED_FACTOR, STAND_IN_FACTOR = 1.15, 1.1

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

---A variant's times in a region, on the scale of its quickest shape.
---@class Option
---@field hash string
---@field layout? string
---@field default? Variant if it is one of the header's defaults
---@field entry? Entry
---@field run_ms number with the tensors where it runs
---@field transfer_ms? number what moving them from and to the host adds
---@field prepare_ms? number

---The calls of one combination of choices whose sizes lie in a box. Of two that hold a call, the
---first serves it.
---@class Region
---@field target PlannedTarget
---@field shape Shape its choices
---@field box Box
---@field options Option[] the best, then one for each other layout
---@field points Point[] those that it was fitted to; none for a default's
---@field hull? Box the calls on which it overrules the other regions that hold them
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
---is slower than the default is never near enough. A shape that the user asked for is never left
---to the default.
---@param point Point
---@param layouts table<string, string> of the variants that count, by hash
---@param layout string? only those that have it count
---@return Losses? losses none if none of them was timed
local function losses_at(point, layouts, layout)
    local winner, times, best = point.winner, {}, math.huge
    for hash, time in pairs(point.times) do
        if layouts[hash] and layouts[hash] == (layout or layouts[hash])
            and not (hash == DEFAULT and point.is_asked) then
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
        times[hash] = rule.loss(time / best,
            time <= (hash == DEFAULT and best * tolerance or limit))
    end
    return next(times) and times
end

---@param point Point
---@param layouts table<string, string>
---@return Losses? losses of those variants, and of the default
local function losses_with_default(point, layouts)
    local losses = losses_at(point, util.merge(layouts, { [DEFAULT] = "" }))
    if losses and rule.is_near(losses, DEFAULT) then
        losses[DEFAULT] = 0
    end
    return losses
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
    local decisions = { best = losses_with_default(point, layouts) }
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
        local losses = assert(losses_with_default(point, layouts))
        needs[#needs + 1] = not rule.is_near(losses, DEFAULT) and { weight = 1, losses = losses }
            or nil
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
---@return Region region still without options
local function new_region(op, leaf, box)
    local points = leaf.samples --[=[@as Point[]]=]
    local region = { target = points[1].target, shape = points[1].winner.parsed, box = box,
        points = points, hull = boxes.around(points, boxes.sizes(op)), options = {}, cpu = {} }
    for _, key in ipairs({ "time_ms", "prepare_ms" }) do
        region.cpu[key] = mean(region, function(point)
            return point.cpu and point.cpu[key]
        end)
    end
    for _, point in ipairs(points) do
        point.region = point.region or boxes.holds(box, point.low) and region or nil
    end
    return region
end

---Leaves a region only the least sizes of its hull, by which dispatch scales its times. All the
---regions that hold a handle's sizes then have a say in its layout.
---@param region Region
local function empty_hull(region)
    for name in pairs(region.hull.high) do
        region.hull.high[name] = 0
    end
end

---Gives a region an option, unless it has one of that layout.
---@param region Region
---@param hash string
---@param layout string?
---@param factor number on its time
---@param default Variant? for support.DEFAULT
local function offer(region, hash, layout, factor, default)
    for _, option in ipairs(region.options) do
        if option.layout == (layout or "") then
            return
        end
    end
    local option = regions.option(region, hash)
    table.insert(region.options, util.merge(option, { run_ms = option.run_ms * factor,
        layout = layout or "", hash = default and default.hash, default = default }))
end

---A leaf of one class's tree, with what the times support.
---@class Part : Leaf
---@field class Box[]
---@field support? Box

---What one target's rule for an op is made of.
---@class Fitting
---@field op Op
---@field layouts table<string, string> of the variants that are kept
---@field shipped table<string, boolean> the layouts that displace a default somewhere
---@field untuned DefaultRegion[]

---@param fitting Fitting
---@param part Part
---@param region Region gets the part's pick for each layout that ships
---@param factor number
local function offer_layouts(fitting, part, region, factor)
    for _, layout in ipairs(util.keys(part.picks)) do
        if fitting.shipped[layout] then
            offer(region, part.picks[layout], layout, factor)
        end
    end
end

---@param untuned DefaultRegion[]
---@param shape Shape
---@return DefaultRegion[] own those of its choices that have a kernel
local function defaults_for(untuned, shape)
    return util.map(untuned, function(default)
        return default.shape.signature == shape.signature
            and not default.options[1].variant.is_reference and default or nil
    end)
end

---The region in which a part's pick displaces the default.
---@param fitting Fitting
---@param part Part
---@param box Box
---@return Region
local function winners_region(fitting, part, box)
    local region, is_named = new_region(fitting.op, part, box), false
    offer(region, part.picks.best, fitting.layouts[part.picks.best], 1)
    offer_layouts(fitting, part, region, 1)
    for _, point in ipairs(region.points) do
        is_named = is_named or point.winner.weight ~= 0
    end
    if not is_named then
        local default = region.points[1].default
        empty_hull(region)
        if default then
            offer(region, DEFAULT, default.layout_hash, 1, default)
        end
    end
    return region
end

---The rest of a part stays the default's. It is a region all the same, since its times say which
---side is faster, and what a handle of another layout should run.
---@param fitting Fitting
---@param part Part
---@param box Box
---@param default Variant
---@return Region
local function defaults_region(fitting, part, box, default)
    local region = new_region(fitting.op, part, box)
    empty_hull(region)
    offer(region, DEFAULT, default.layout_hash, 1, default)
    offer_layouts(fitting, part, region, UNSUPPORTED_FACTOR)
    return region
end

---@param fitting Fitting
---@param part Part
---@param found Region[] gets its regions
local function add_regions(fitting, part, found)
    local shape = (part.samples[1] --[[@as Point]]).winner.parsed
    for _, bounds in ipairs(part.class) do
        local whole = boxes.intersect(part.box, bounds)
        local won = whole and part.support and boxes.intersect(whole, part.support)
        found[#found + 1] = won and winners_region(fitting, part, won) or nil
        for _, default in ipairs(whole and defaults_for(fitting.untuned, shape) or {}) do
            local rest = boxes.intersect(whole, default.box)
            found[#found + 1] = rest and not boxes.is_covered(rest, { won or nil })
                and defaults_region(fitting, part, rest, default.options[1].variant) or nil
        end
    end
end

---Times say nothing of calls of another class than their own, so each class has its own tree.
---@param op Op
---@param points Point[] of one combination of choices
---@param layouts table<string, string> of the variants that are kept
---@param parts Part[] gets their leaves
local function add_parts(op, points, layouts, parts)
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
            parts[#parts + 1] =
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
    for _, default in ipairs(defaults_for(untuned, points[1].winner.parsed)) do
        local variant = default.options[1].variant
        local counts = has_drawn or not (variant.is_own or points[1].winner.is_built_in)
        for _, point in ipairs(counts and points or {}) do
            local default_ms = point.winner.default_ms
            if default_ms and boxes.holds(default.box, point.low) then
                -- In the built-in results it is more often the same default, under an older text.
                local factor = point.winner.is_built_in and 1 or STAND_IN_FACTOR
                point.default, point.times[DEFAULT] = variant,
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
    local layouts, needs, kept, parts, found = {}, {}, {}, {}, {}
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
        add_parts(op, own, kept, parts)
    end
    local fitting = { op = op, layouts = kept, shipped = {}, untuned = untuned }
    for _, part in ipairs(parts) do
        fitting.shipped[part.support and kept[part.picks.best] or ""] = true
    end
    for _, part in ipairs(parts) do
        add_regions(fitting, part, found)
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
