-- Set cover: the fewest items that leave no need unmet.
local cover = {}

---The search is exact unless it takes more steps than this; its first answer is the greedy one.
local MAX_STEPS = 2000000

---@class CoverSearch
---@field meets table<string, table<string[], boolean>> by item, the needs that list it
---@field best string[]?
---@field steps integer

---The items of the need with the fewest, those that meet the most needs first.
---@param search CoverSearch
---@param unmet string[][]
---@return string[]
local function branches(search, unmet)
    local tightest = unmet[1]
    for _, need in ipairs(unmet) do
        tightest = #need < #tightest and need or tightest
    end
    local items, worth, position = {}, {}, {}
    for index, item in ipairs(tightest) do
        items[index], worth[item], position[item] = item, 0, index
        for _, need in ipairs(unmet) do
            worth[item] = worth[item] + (search.meets[item][need] and 1 or 0)
        end
    end
    table.sort(items, function(a, b)
        return worth[a] > worth[b] or worth[a] == worth[b] and position[a] < position[b]
    end)
    search.steps = search.steps + #unmet * (#items + 1)
    return items
end

---@param search CoverSearch
---@param chosen string[]
---@param unmet string[][]
local function extend(search, chosen, unmet)
    if #unmet == 0 then
        search.best = table.move(chosen, 1, #chosen, 1, {})
        return
    end
    for _, item in ipairs(branches(search, unmet)) do
        if search.best and (#chosen + 1 >= #search.best or search.steps > MAX_STEPS) then
            return
        end
        local rest = {}
        for _, need in ipairs(unmet) do
            rest[#rest + 1] = not search.meets[item][need] and need or nil
        end
        chosen[#chosen + 1] = item
        extend(search, chosen, rest)
        chosen[#chosen] = nil
    end
end

---@param needs string[][] each is met by any one of its items, and lists the preferred first
---@return table<string, boolean> chosen
function cover.smallest(needs)
    local search = { meets = {}, steps = 0 }
    for _, need in ipairs(needs) do
        for _, item in ipairs(need) do
            search.meets[item] = search.meets[item] or {}
            search.meets[item][need] = true
        end
    end
    extend(search, {}, needs)
    local chosen = {}
    for _, item in ipairs(search.best) do
        chosen[item] = true
    end
    return chosen
end

return cover
