-- Turns the leaves of a rule into the regions that dispatch reads, with their variants' times.
local boxes = require "boxes"
local losses = require "losses"
local rule = require "rule"
local support = require "support"
local util = require "util"

local parts = {}

local DEFAULT = support.DEFAULT

---The presumed slowdown of a variant beyond the sizes that support it.
local UNSUPPORTED_FACTOR = 1.15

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
function parts.option(region, hash)
    local function part(index)
        return mean(region, function(point)
            local time = point.times[hash]
            return select(index, losses.split(point, time or point.winner))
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
    local option = parts.option(region, hash)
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
function parts.defaults_for(untuned, shape)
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
function parts.add_regions(fitting, part, found)
    local shape = (part.samples[1] --[[@as Point]]).winner.parsed
    for _, bounds in ipairs(part.class) do
        local whole = boxes.intersect(part.box, bounds)
        local won = whole and part.support and boxes.intersect(whole, part.support)
        found[#found + 1] = won and winners_region(fitting, part, won) or nil
        for _, default in ipairs(whole and parts.defaults_for(fitting.untuned, shape) or {}) do
            local rest = boxes.intersect(whole --[[@as Box]], default.box)
            found[#found + 1] = rest and not boxes.is_covered(rest, { won or nil })
                and defaults_region(fitting, part, rest, default.options[1].variant) or nil
        end
    end
end

return parts
