-- The sizes over which the times support a variant against the default.
local boxes = require "boxes"
local rule = require "rule"
local util = require "util"

local support = {}

---The key of the header's default among a point's times.
support.DEFAULT = "default"

-- Gains and losses are logarithms of ratios to the default's time.
local HARM = math.log(1.1)

---Where n shapes show no harm, about one more in n still may. The gains have to pay for that one.
local UNSEEN_HARM = math.log(2)

---How far a variant reaches beyond its shapes, in rule.coordinate, where 1/6 is a factor of two at
---about 500. That is the reach of any, that of a named shape, and what a gain of 1 adds.
local REACH, NAMED_REACH, REACH_PER_GAIN = 0.08, 0.25, 0.5

---@param point Point
---@param hash string
---@return number gain a variant without a time may have been dropped as slow
local function gain_at(point, hash)
    local own, default = point.times[hash], point.times[support.DEFAULT]
    return own and math.log((default or own).time_ms / own.time_ms) or -math.huge
end

---@param box Box
---@param points Point[]
---@return Point[] held
local function within(box, points)
    return util.map(points, function(point)
        return boxes.holds(box, point.low) and point or nil
    end)
end

---Takes in one point after another, unless the hull would then hold one of the harmed.
---@param points Point[]
---@param harmed Point[]
---@param sizes string[]
---@param hull Box? so far
---@return Box? hull
local function grow(points, harmed, sizes, hull)
    for _, point in ipairs(points) do
        if not hull or not boxes.holds(hull, point.low) then
            local wider = boxes.around({ point, hull }, sizes)
            hull = #within(wider, harmed) == 0 and wider or hull
        end
    end
    return hull
end

---Beyond the op's range, a size is taken to be like the last within it.
---@param op Op
---@param hull Box
---@param reach number
---@return Box
local function widened(op, hull, reach)
    local box = { low = {}, high = {} }
    for _, field in ipairs(op.fields) do
        local name, range = field.name, field.range or { 0, math.maxinteger }
        if not field.choices then
            local low = math.min(rule.size_at(rule.coordinate(hull.low[name]) - reach),
                hull.low[name])
            local high = math.max(rule.size_at(rule.coordinate(hull.high[name]) + reach) - 1,
                hull.high[name])
            box.low[name] = low > range[1] and low or nil
            box.high[name] = high < range[2] and high or nil
        end
    end
    return box
end

---Ends a box a third of the way from its hull to a point, along the size that parts them most.
---@param box Box
---@param hull Box
---@param point Point
---@return Box
local function short_of(box, hull, point)
    local widest, part = 0, box
    for _, name in ipairs(util.keys(point.low)) do
        local size = point.low[name]
        local edge = math.max(hull.low[name], math.min(size, hull.high[name]))
        local gap = rule.coordinate(size) - rule.coordinate(edge)
        if math.abs(gap) > widest then
            local first = math.max(math.min(edge, size) + 1,
                math.min(rule.size_at(rule.coordinate(edge) + gap / 3), math.max(edge, size)))
            widest, part = math.abs(gap), select(gap > 0 and 1 or 2, boxes.split(box, name, first))
        end
    end
    return part
end

---Where a leaf's best pick may displace the default: around the shapes on which it did no harm, and
---short of any on which it did.
---@param op Op
---@param leaf Leaf
---@param points Point[] of its class
---@return Box? box none if it gains too little for the risk
function support.of(op, leaf, points)
    local hash, own, sizes = leaf.picks.best, leaf.samples --[=[@as Point[]]=], boxes.sizes(op)
    if hash == support.DEFAULT then
        return nil
    end
    local named, unharmed, harmed = {}, {}, {}
    for _, point in ipairs(own) do
        if not point.times[support.DEFAULT] then
            return boxes.ALL
        end
        named[#named + 1] = point.winner.weight ~= 0 and gain_at(point, hash) >= -HARM and point
            or nil
    end
    for _, point in ipairs(points) do
        table.insert(gain_at(point, hash) >= -HARM and unharmed or harmed, point)
    end
    local seeds = util.sorted_by(within(leaf.box, unharmed), function(point)
        return -gain_at(point, hash)
    end)
    local hull = grow(seeds, harmed, sizes, #named > 0 and boxes.around(named, sizes) or nil)
    if not hull then
        return nil
    end
    local sum, held = 0, within(hull, seeds)
    for _, point in ipairs(held) do
        sum = sum + gain_at(point, hash)
    end
    -- It was picked for its times on these very shapes, so they flatter it.
    local gain = math.max(sum, 0) / (#held + 1)
    hull = grow(util.sorted_by(unharmed, function(point)
        return rule.distance(point.low, seeds[1].low)
    end), harmed, sizes, hull) --[[@as Box]]
    if #named == 0 and gain * #within(hull, unharmed) < UNSEEN_HARM then
        return nil
    end
    local box = widened(op, hull, (#named > 0 and NAMED_REACH or REACH) + REACH_PER_GAIN * gain)
    for _, point in ipairs(harmed) do
        box = boxes.holds(box, point.low) and short_of(box, hull, point) or box
    end
    return box
end

return support
