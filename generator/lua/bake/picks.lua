-- Tells the tuner which variant a header would run for a shape.
local boxes = require "boxes"
local devices = require "devices"
local host = require "host" --[[@as Host]]
local laxer = require "laxer"
local plan = require "plan"
local shapes = require "shapes"
local util = require "util"

local picks = {}

---@class Pick
---@field hash string
---@field template string
---@field params Values
---@field is_default boolean

---As runtime/header/dispatch/choose.c has it, for one target's regions and a call with full hints.
---@param planned PlannedOp
---@param region Region
---@param shape Shape
---@return number
local function distance(planned, region, shape)
    local option = laxer.option_for(region, shape.fields)
    if not option or not option.entry.serves[shape.signature]
        or not boxes.holds(region.box, shape.fields) then
        return math.huge
    end
    local sum = not region.hull and 1e3 or boxes.holds(region.hull, shape.fields) and 0 or 1
    for _, field in ipairs(planned.op.fields) do
        local name = field.name
        sum = sum + (field.choices and region.shape.fields[name] ~= shape.fields[name] and 1e2 or 0)
    end
    return sum
end

---@param name string of the op
---@param stored Stored with the winners of one target and device
---@param target {name: string, facts: Device}
---@param texts string[] of shapes
---@return (Pick|false)[]
function picks.of(name, stored, target, texts)
    local device = devices.decode(target.facts)
    local planned = host.unwatched(plan.make, { name }, stored, {},
        { target = target, processor = device }).ops[1]
    return util.map(texts, function(text)
        local shape, nearest, entry = shapes.parse(name, text), math.huge, nil
        for _, region in ipairs(planned.regions) do
            local own = distance(planned, region, shape)
            if own < nearest and region.target.device.backend == device.backend then
                nearest, entry = own, laxer.option_for(region, shape.fields).entry
            end
        end
        return entry and { hash = entry.variant.hash, template = entry.variant.template,
            params = entry.variant.params, is_default = entry.is_default == true } or false
    end)
end

return picks
