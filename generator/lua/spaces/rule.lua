-- From what each option loses on sample shapes to a few options, and a decision tree among them.
local boxes = require "boxes"
local util = require "util"

local rule = {}

---The presumed slowdown of a variant where it was never timed. Dispatch presumes the same.
rule.UNTIMED_FACTOR = 4

---An option that is near enough loses less than this, and any other more.
local MISS = 0.1
local UNTIMED = MISS + math.log(rule.UNTIMED_FACTOR)

---What each option loses, as rule.loss gives it. One that is absent was never timed.
---@alias Losses table<string, number>

---A shape, or a box of like ones. The options of each decision are picked apart from the others'.
---@class Sample : Box
---@field weight number
---@field decisions table<string, Losses>

---@class Leaf
---@field box Box
---@field samples Sample[]
---@field picks table<string, string> the best option of each decision
---@field split? {name: string, first: integer, gain: number, gap: number} if a pick misses

---@param ratio number of an option's time to the best
---@param is_near boolean whether it is as good as the best
---@return number
function rule.loss(ratio, is_near)
    local loss = math.log(math.max(ratio, 1))
    return is_near and loss / 1000 or MISS + loss
end

---@param losses Losses
---@param option string?
---@return boolean
function rule.is_near(losses, option)
    return (losses[option] or UNTIMED) < MISS
end

---@param gains table<string, number>
---@return string? option the first by name of those that gain most
local function best_of(gains)
    local best
    for option, gain in pairs(gains) do
        if not best or gain > gains[best] or gain == gains[best] and option < best then
            best = option
        end
    end
    return best
end

-- ---- Which options to keep ----

---@alias Need {weight: number, losses: Losses}

---@param losses Losses
---@param kept string[]
---@param without string?
---@return number
local function least_loss(losses, kept, without)
    local least = UNTIMED
    for _, option in ipairs(kept) do
        least = option ~= without and math.min(least, losses[option] or UNTIMED) or least
    end
    return least
end

---@param needs Need[]
---@param kept string[]
---@return string? option the one that does most for the needs that `kept` misses
local function most_wanted(needs, kept)
    local gains = {}
    for _, need in ipairs(needs) do
        local least = least_loss(need.losses, kept)
        for option, loss in pairs(least >= MISS and need.losses or {}) do
            if loss < least then
                gains[option] = (gains[option] or 0) + need.weight * (least - loss)
            end
        end
    end
    return best_of(gains)
end

---@param needs Need[]
---@param kept string[]
---@param option string
---@return boolean
local function is_needless(needs, kept, option)
    for _, need in ipairs(needs) do
        local others = least_loss(need.losses, kept, option)
        if others >= MISS and others > (need.losses[option] or UNTIMED) then
            return false
        end
    end
    return true
end

---Few options, among which each need has one that is near enough, unless that takes too many.
---@param needs Need[]
---@param most integer
---@return string[] kept
function rule.select(needs, most)
    local kept = {}
    while #kept < most do
        local option = most_wanted(needs, kept)
        if not option then
            break
        end
        kept[#kept + 1] = option
        for index = #kept - 1, 1, -1 do
            if is_needless(needs, kept, kept[index]) then
                table.remove(kept, index)
            end
        end
    end
    return kept
end

-- ---- The tree ----

---What each option of each decision gains over one that was never timed.
---@alias Tally table<string, table<string, number>>

---@param tally Tally
---@param sample Sample
local function count(tally, sample)
    for decision, losses in pairs(sample.decisions) do
        local gains = tally[decision] or {}
        tally[decision] = gains
        for option, loss in pairs(losses) do
            -- Whole numbers add up alike in any order.
            gains[option] = (gains[option] or 0) + (1e9 * sample.weight * (UNTIMED - loss)) // 1
        end
    end
end

---@param tally Tally
---@return number gain of the best options
local function worth(tally)
    local sum = 0
    for _, gains in pairs(tally) do
        sum = sum + gains[best_of(gains)]
    end
    return sum
end

---Grows slower than a logarithm: 1 and 8 are further apart, to a kernel, than 1024 and 8192.
---@param size integer
---@return number
function rule.coordinate(size)
    return math.sqrt(math.log(size + 1, 2))
end

---@param coordinate number
---@return integer size the least that lies there or above
function rule.size_at(coordinate)
    return math.ceil(2 ^ math.min(math.max(coordinate, 0) ^ 2, 62) - 1)
end

---@param a table<string, integer> sizes
---@param b table<string, integer>
---@return number
function rule.distance(a, b)
    local sum = 0
    for _, name in ipairs(util.keys(a)) do
        sum = sum + math.abs(rule.coordinate(a[name]) - rule.coordinate(b[name]))
    end
    return sum
end

---Makes the leaf's split the best one along this size, if that beats the one that it has. Of splits
---that gain the same, that across the widest gap is likeliest to hold for other shapes.
---@param leaf Leaf
---@param name string
local function try_splits(leaf, name)
    local sorted, from, lower, upper = util.merge(leaf.samples), {}, {}, {}
    table.sort(sorted, function(a, b)
        return a.low[name] < b.low[name]
    end)
    for index = #sorted, 1, -1 do
        count(upper, sorted[index])
        from[index] = worth(upper)
    end
    for index = 1, #sorted - 1 do
        count(lower, sorted[index])
        local below, above = sorted[index].high[name], sorted[index + 1].low[name]
        if below < above then
            -- What differs only among options that are near enough is noise.
            local gain = (worth(lower) + from[index + 1] - from[1] + 5e5) // 1e6
            local gap, best = rule.coordinate(above) - rule.coordinate(below), leaf.split
            if not best or gain > best.gain or gain == best.gain and gap > best.gap then
                local middle = rule.size_at(rule.coordinate(below) + gap / 2)
                leaf.split = { name = name, gain = gain, gap = gap,
                    first = math.max(below + 1, math.min(middle, above)) }
            end
        end
    end
end

---@param box Box
---@param samples Sample[] those in it, and perhaps others
---@param names string[]
---@return Leaf
local function new_leaf(box, samples, names)
    local leaf, tally = { box = box, samples = {}, picks = {} }, {}
    for _, sample in ipairs(samples) do
        if boxes.holds(box, sample.low) then
            table.insert(leaf.samples, sample)
            count(tally, sample)
        end
    end
    local misses = false
    for decision, gains in pairs(tally) do
        local pick = best_of(gains)
        leaf.picks[decision] = pick
        for _, sample in ipairs(leaf.samples) do
            local losses = sample.decisions[decision]
            misses = misses or losses ~= nil and not rule.is_near(losses, pick)
                and losses[pick] ~= least_loss(losses, util.keys(losses))
        end
    end
    for _, name in ipairs(misses and names or {}) do
        try_splits(leaf, name)
    end
    return leaf
end

---Divides all shapes among boxes, until each sample's picks are near enough or the best that it
---has. The splits that gain most come first.
---@param samples Sample[] at least one
---@param names string[] of the sizes
---@param most integer leaves
---@return Leaf[]
function rule.fit(samples, names, most)
    local leaves = { new_leaf(boxes.ALL, samples, names) }
    while #leaves < most do
        local best
        for index, leaf in ipairs(leaves) do
            if leaf.split and (not best or leaf.split.gain > leaves[best].split.gain) then
                best = index
            end
        end
        if not best then
            break
        end
        local leaf = leaves[best]
        local lower, upper = boxes.split(leaf.box, leaf.split.name, leaf.split.first)
        leaves[best] = new_leaf(lower, leaf.samples, names)
        table.insert(leaves, best + 1, new_leaf(upper, leaf.samples, names))
    end
    return leaves
end

return rule
