-- Boxes of shapes: the least and the most of each size.
local util = require "util"

local boxes = {}

---Both ends belong to it. A size that one of them lacks is unbounded there.
---@class Box
---@field low table<string, integer>
---@field high table<string, integer>

---@type Box
boxes.ALL = { low = {}, high = {} }

---@param op Op
---@return string[] names of the fields that are no choices
function boxes.sizes(op)
    return util.map(op.fields, function(field)
        return not field.choices and field.name or nil
    end)
end

---@param box Box
---@param fields Values
---@return boolean
function boxes.holds(box, fields)
    for name, size in pairs(fields) do
        if box.low[name] and size < box.low[name] or box.high[name] and size > box.high[name] then
            return false
        end
    end
    return true
end

---@param box Box
---@param name string
---@param first integer the least size of the upper part
---@return Box lower
---@return Box upper
function boxes.split(box, name, first)
    return { low = box.low, high = util.merge(box.high, { [name] = first - 1 }) },
        { low = util.merge(box.low, { [name] = first }), high = box.high }
end

---@param a Box
---@param b Box
---@return Box? common none if they do not meet
function boxes.intersect(a, b)
    local low, high = util.merge(a.low), util.merge(a.high)
    for name, size in pairs(b.low) do
        low[name] = math.max(low[name] or size, size)
    end
    for name, size in pairs(b.high) do
        high[name] = math.min(high[name] or size, size)
    end
    for name, size in pairs(low) do
        if size > (high[name] or size) then
            return nil
        end
    end
    return { low = low, high = high }
end

---@param list Box[] each bounded in all of `names`
---@param names string[]
---@return Box hull the smallest that holds them
function boxes.around(list, names)
    local low, high = {}, {}
    for _, box in ipairs(list) do
        for _, name in ipairs(names) do
            low[name] = math.min(low[name] or math.maxinteger, box.low[name])
            high[name] = math.max(high[name] or 0, box.high[name])
        end
    end
    return { low = low, high = high }
end

---Whether every shape in `box` lies in one of `others`.
---@param box Box
---@param others Box[]
---@return boolean
function boxes.is_covered(box, others)
    local meeting = util.map(others, function(other)
        return boxes.intersect(box, other)
    end)
    local first = meeting[1]
    for bound, step in pairs(first and { low = 0, high = 1 } or {}) do
        for name, size in pairs(first[bound]) do
            if size ~= box[bound][name] then
                local lower, upper = boxes.split(box, name, size + step)
                return boxes.is_covered(lower, meeting) and boxes.is_covered(upper, meeting)
            end
        end
    end
    return first ~= nil
end

return boxes
