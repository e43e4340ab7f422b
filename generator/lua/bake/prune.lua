-- Which of one target's winners of one op to ship, and which of them serves each tuned shape.
local cover = require "cover"
local util = require "util"

local prune = {}

local TOLERANCE = 1.03

---As in dispatch: the presumed slowdown of a layout on a shape where it was never timed.
local UNTIMED_FACTOR = 4

---The shape's winner, then the other winners as they ran on it, the fastest first. Those times
---were not taken side by side with the winner's, so none of them counts as beating it.
---@param winner Winner
---@param crowned table<string, any> by hash
---@return Measured[]
local function contenders(winner, crowned)
    local list = { winner } ---@type Measured[]
    for _, time in ipairs(winner.times) do
        if crowned[time.variant] and time.variant ~= winner.variant then
            list[#list + 1] = time
        end
    end
    return list
end

---@param list Measured[] as `contenders` gives it
---@param layout? string only those that have it count
---@param layouts? table<string, string> by hash
---@return string[] hashes of those about as fast as the first, and no slower than the default
local function near_first(list, layout, layouts)
    local near, limit = {}, nil
    local default_ms = (list[1] --[[@as Winner]]).default_ms or math.huge
    for _, time in ipairs(list) do
        if not layouts or layouts[time.variant] == layout then
            limit = limit or math.max(time.time_ms, math.min(time.time_ms * TOLERANCE, default_ms))
            if time.time_ms > limit then
                break
            end
            near[#near + 1] = time.variant
        end
    end
    return near
end

---The layout that a handle without hints gets: the best over all the shapes that it may serve.
---@param lists Measured[][]
---@param layouts table<string, string> by hash
---@return string
local function main_layout(lists, layouts)
    local gains = {}
    for _, list in ipairs(lists) do
        local seen = {}
        for _, time in ipairs(list) do
            local layout = layouts[time.variant]
            if not seen[layout] then
                seen[layout] = true
                gains[layout] = (gains[layout] or 0)
                    + math.log(UNTIMED_FACTOR * list[1].time_ms / time.time_ms)
            end
        end
    end
    local best
    for _, layout in ipairs(util.keys(gains)) do
        best = (not best or gains[layout] > gains[best]) and layout or best
    end
    return best
end

---Each shape needs a variant near its winner, and one near the best of its handle's main layout.
---@param op Op
---@param winners Winner[]
---@param lists Measured[][]
---@param layouts table<string, string> by hash
---@return string[][]
local function needs_of(op, winners, lists, layouts)
    local handles = {}
    local needs = util.map(lists, function(list)
        return near_first(list)
    end)
    local prepare_fields = util.map(op.fields, function(field)
        return field.prepare and field.name or nil
    end)
    for index, winner in ipairs(op.prepared and winners or {}) do
        local key = util.assignments(winner.fields, prepare_fields)
        handles[key] = handles[key] or {}
        table.insert(handles[key], lists[index])
    end
    for _, key in ipairs(util.keys(handles)) do
        local layout = main_layout(handles[key], layouts)
        for _, list in ipairs(handles[key]) do
            local need = near_first(list, layout, layouts)
            needs[#needs + 1] = #need > 0 and need or nil
        end
    end
    return needs
end

---@param op Op
---@param winners Winner[]
---@param variants table<string, {layout_hash: string?}> by hash
---@return Measured[][] served for each winner, the best kept variant of each layout, fastest first
function prune.choose(op, winners, variants)
    local layouts = {}
    for _, winner in ipairs(winners) do
        layouts[winner.variant] = variants[winner.variant].layout_hash or ""
    end
    local lists = util.map(winners, function(winner)
        return contenders(winner, layouts)
    end)
    local kept = cover.smallest(needs_of(op, winners, lists, layouts))

    return util.map(lists, function(list)
        local seen, served = {}, {}
        for _, time in ipairs(list) do
            if kept[time.variant] and not seen[layouts[time.variant]] then
                seen[layouts[time.variant]] = true
                served[#served + 1] = time
            end
        end
        return served
    end)
end

return prune
