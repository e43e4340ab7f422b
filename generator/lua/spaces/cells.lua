-- Divides an op's ranges into cells, in each of which a function of the shape has one value.
local boxes = require "boxes"
local shapes = require "shapes"
local util = require "util"

local cells = {}

local MAX_CELLS, MAX_CUTS = 512, 8
local STRIDE = 8

---@class Cell : Box
---@field weight number its share of the ranges by logarithms, and as much of the op's own shapes
---@field value any

---Most functions read few of the sizes, so each result is kept under just those that it took.
---@param work fun(fields: Values): any
---@param is_read table<string, boolean> gets the names of the fields that it has read
---@return fun(fields: Values): any result false in place of nil
local function remembering(work, is_read)
    local readings, results = {}, {}
    return function(fields)
        for _, names in ipairs(readings) do
            local result = results[util.assignments(fields, names)]
            if result ~= nil then
                return result
            end
        end
        local read = {}
        local result = work(setmetatable({}, {
            __index = function(_, name)
                read[name] = fields[name]
                return fields[name]
            end,
            __pairs = function()
                read = util.merge(fields)
                return pairs(fields)
            end,
        })) or false
        local names = util.keys(read)
        local key = table.concat(names, " ")
        if not readings[key] then
            readings[key], readings[#readings + 1] = true, names
        end
        for _, name in ipairs(names) do
            is_read[name] = true
        end
        results[util.assignments(fields, names)] = result
        return result
    end
end

---Finds the sizes from `low` to `high` at which a value changes, as far as steps of STRIDE show.
---@param value_at fun(size: integer): any
---@param low integer
---@param high integer
---@param add fun(first: integer): boolean takes the first size of a new value, or refuses more
---@return boolean goes_on
local function find_cuts(value_at, low, high, add)
    if high <= low * STRIDE and value_at(low) == value_at(high) then
        return true
    elseif high == low + 1 then
        return add(high)
    end
    local middle = math.max(low + 1, math.floor(math.sqrt(low + 0.0) * math.sqrt(high)))
    return find_cuts(value_at, low, middle, add) and find_cuts(value_at, middle, high, add)
end

---Follows each size through the default shape, two corners of the ranges, and the first shape at
---which each other value turns up.
---@param sizes Field[]
---@param fields Values
---@param value_of fun(fields: Values): any
---@param is_read table<string, boolean>
---@return table<string, integer[]> cuts by size
local function all_cuts(sizes, fields, value_of, is_read)
    local bases, cuts, count = { fields, util.merge(fields), util.merge(fields) }, {}, 1
    for _, field in ipairs(sizes) do
        bases[2][field.name], bases[3][field.name] = table.unpack(field.range)
        cuts[field.name] = {}
    end
    local is_seen = {}
    for _, base in ipairs(bases) do
        is_seen[value_of(base)] = true
        for _, field in ipairs(sizes) do
            local list = cuts[field.name]
            local function add(first)
                local more = count // (#list + 1) * (#list + 2)
                if #list < MAX_CUTS and more <= MAX_CELLS and not util.find(list, first) then
                    list[#list + 1], count = first, more
                end
                local beyond = util.merge(base, { [field.name] = first })
                bases[#bases + 1] = not is_seen[value_of(beyond)] and beyond or nil
                is_seen[value_of(beyond)] = true
                return util.find(list, first) ~= nil
            end
            if is_read[field.name] and field.range[1] < field.range[2] then
                find_cuts(function(size)
                    return value_of(util.merge(base, { [field.name] = size }))
                end, field.range[1], field.range[2], add)
            end
        end
    end
    return cuts
end

---@param field Field
---@param low integer
---@param high integer
---@return integer size one that stands for those from `low` to `high`, as round as can be
local function typical(field, low, high)
    local round = 1 << math.floor((math.log(low, 2) + math.log(high, 2)) / 2 + 0.5)
    local size = field.default >= low and field.default <= high and field.default or round
    return math.max(low, math.min(size --[[@as integer]], high))
end

---@param op Op
---@param fields Values the choices, with the default sizes
---@param work fun(fields: Values): any
---@return Cell[] cells those in which `work` gives something
function cells.divide(op, fields, work)
    local is_read = {}
    local value_of = remembering(work, is_read)
    local sizes = util.map(op.fields, function(field)
        return field.range and field
    end)
    local cuts = all_cuts(sizes, fields, value_of, is_read)

    local grid = { { low = {}, high = {}, reach = boxes.ALL, weight = 1, fields = fields } }
    for _, field in ipairs(sizes) do
        local name, list, finer = field.name, cuts[field.name], {}
        local least, most = table.unpack(field.range)
        table.sort(list)
        for index = 1, #list + 1 do
            local first, last = list[index - 1], list[index] and list[index] - 1
            local low, high = first or least, last or most
            for _, cell in ipairs(grid) do
                finer[#finer + 1] = { low = util.merge(cell.low, { [name] = low }),
                    high = util.merge(cell.high, { [name] = high }),
                    reach = boxes.intersect(cell.reach,
                        { low = { [name] = first }, high = { [name] = last } }),
                    weight = cell.weight * math.log((high + 1) / math.max(low, 0.5))
                        / math.log((most + 1) / math.max(least, 0.5)),
                    fields = util.merge(cell.fields, { [name] = #list > 0
                        and typical(field, low, high) or nil }) }
            end
        end
        grid = finer
    end

    local listed = #grid > 1 and shapes.defaults(op.name) or {}
    return util.map(grid, function(cell)
        for _, shape in ipairs(listed) do
            cell.weight = cell.weight + (boxes.holds(cell.reach, shape.fields) and 1 / #listed or 0)
        end
        cell.value = value_of(cell.fields)
        return cell.value and cell or nil
    end)
end

return cells
