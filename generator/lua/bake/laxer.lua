-- A winner may take only multiples of its tiles. Its region then gets other variants of the same
-- target for the other sizes, so that those calls stay on the device.
local multiples = require "multiples"
local parts = require "parts"
local util = require "util"

local laxer = {}

---@param region Region
---@param sizes Values
---@return Option? option the first that takes them
function laxer.option_for(region, sizes)
    for _, option in ipairs(region.options) do
        if multiples.accept(option.entry.variant.multiples, sizes) then
            return option
        end
    end
end

---@param region Region
---@param entries Entry[]
local function add_to(region, entries)
    local others = util.map(entries, function(entry, index)
        return entry.target == region.target and entry.serves[region.shape.signature]
            and util.merge(parts.option(region, entry.variant.hash),
                { entry = entry, place = index }) or nil
    end)
    table.sort(others, function(a, b)
        return a.run_ms < b.run_ms or a.run_ms == b.run_ms and a.place < b.place
    end)
    for _, option in ipairs(others) do
        if not laxer.option_for(region, option.entry.variant.multiples) then
            table.insert(region.options, option)
        end
    end
end

---@param planned PlannedOp with all its entries
function laxer.add(planned)
    for _, region in ipairs(planned.regions) do
        if #region.points > 0 and not laxer.option_for(region, {}) then
            add_to(region, planned.entries)
        end
    end
end

return laxer
