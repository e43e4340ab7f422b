-- What a variant may lose beside a drawn shape. Such a shape stands for all those around it, so a
-- small gain there is not worth a variant that is far slower nearby.
local rule = require "rule"
local util = require "util"

local risks = {}

local NEIGHBOURS = 6

---What the neighbours' times count for, beside the shape's own.
local WEIGHT = 0.3

---@param point Point
---@param points Point[]
---@return Point[] nearest other than itself
local function neighbours(point, points)
    local nearest = util.sorted_by(points, function(other)
        return other == point and -1 or rule.distance(point.low, other.low)
    end)
    return table.move(nearest, 2, NEIGHBOURS + 1, 1, {})
end

---Gives each drawn point `risks`: a factor on the time of each variant that was timed there.
---@param points Point[] of one combination of choices
function risks.add(points)
    for _, point in ipairs(points) do
        local near = point.winner.weight == 0 and neighbours(point, points) or {}
        point.risks = #near == NEIGHBOURS and {} or nil
        for hash in pairs(point.risks and point.times or {}) do
            local sum = 0
            for _, other in ipairs(near) do
                local time = other.times[hash]
                sum = sum + math.log(time and math.max(time.time_ms / other.winner.time_ms, 1)
                    or rule.UNTIMED_FACTOR)
            end
            point.risks[hash] = math.exp(WEIGHT * sum / #near)
        end
    end
end

return risks
