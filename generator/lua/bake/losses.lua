-- What each variant, and each side, loses on one tuned shape.
local rule = require "rule"
local support = require "support"
local util = require "util"

local losses = {}

---Times from another machine hold less well, and so do not earn as many variants.
local TOLERANCE, BUILT_IN_TOLERANCE = 1.03, 1.15

---@param point Point
---@param time Measured
---@return number run_ms
---@return number transfer_ms
function losses.split(point, time)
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

---Other times were not taken side by side with the winner's, so none counts as beating it. One that
---is slower than the default is never near enough. A shape that the user asked for is never left
---to the default.
---@param point Point
---@param layouts table<string, string> of the variants that count, by hash
---@param layout string? only those that have it count
---@return Losses? losses none if none of them was timed
function losses.at(point, layouts, layout)
    local winner, times, best = point.winner, {}, math.huge
    for hash, time in pairs(point.times) do
        if layouts[hash] and layouts[hash] == (layout or layouts[hash])
            and not (hash == support.DEFAULT and point.is_asked) then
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
            time <= (hash == support.DEFAULT and best * tolerance or limit))
    end
    return next(times) and times
end

---@param point Point
---@param layouts table<string, string>
---@return Losses? losses of those variants, and of the default
function losses.with_default(point, layouts)
    local own = losses.at(point, util.merge(layouts, { [support.DEFAULT] = "" }))
    if own and rule.is_near(own, support.DEFAULT) then
        own[support.DEFAULT] = 0
    end
    return own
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
function losses.decisions(point, layouts)
    local decisions = { best = losses.with_default(point, layouts) }
    for _, layout in pairs(layouts) do
        if layout ~= "" and not decisions[layout] then
            decisions[layout] = losses.at(point, layouts, layout)
        end
    end
    if point.cpu then
        local run, transfer = losses.split(point, point.winner)
        decisions.from_host = sides(point.cpu.time_ms, run + transfer)
        decisions.from_device = sides(point.cpu.time_ms + transfer, run)
    end
    return decisions
end

return losses
