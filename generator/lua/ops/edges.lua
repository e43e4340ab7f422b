-- The problems that a variant is verified on: the op's own edges, and sizes below, at and above the
-- tiles that its parameters may make. The worker skips any that the op's contract refuses.
local contract = require "contract"
local ops = require "ops"
local shapes = require "shapes"
local util = require "util"
local vocabularies = require "vocabularies"

local edges = {}

-- Costs, in about a nanosecond of a reference's time. The other axes shrink until a problem is
-- cheap. Of dear ones only those just above a tile are kept, and none past its limit.
local CHEAP, DEAR, TILE_LIMIT, SHAPE_LIMIT = 1 << 16, 1 << 20, 1 << 23, 5 << 23

---Tiles that a kernel may have without a parameter for them.
local USUAL_TILES = { 64, 1024 }
local SEVERAL = 3

-- A product of parameters is only a guess at a tile, so it is followed to twice the tuned size or
-- to these. Rounding errors grow along an axis that is summed over, and a tolerance is chosen with
-- the tuned size in mind: past the last, such an axis needs inputs whose sums are exact.
local FURTHEST_GUESS, FURTHEST_LONE_GUESS, LONGEST_ROUNDED_SUM = 8193, (1 << 18) + 1, 513

---A larger parameter is taken to be a tile only of the tuned shape's longest axis.
local LARGEST_TILE_OF_ANY_AXIS = 1 << 15

local MAX_SHARINGS = 64

---The bits of a pattern, for an op with a reference function. plain/reference.c.in acts on them.
local PATTERN = { other_scalars = 1, other_integers = 2, unread = 4, coarse = 8 }
edges.PATTERN = PATTERN

---A size field, with the values that it can take.
---@class Axis
---@field name string
---@field step integer
---@field least integer
---@field most integer
---@field furthest integer for guesses
---@field coarse_above number the size past which it needs coarse inputs
---@field is_summed boolean no output has it
---@field may_be_empty boolean
---@field is_longest boolean

---@param expressions (string|integer)[]
---@param name string
---@return boolean
local function mentions(expressions, name)
    return table.concat(expressions, " "):find("%f[%w_]" .. name .. "%f[^%w_]") ~= nil
end

---Where `requires` takes a remainder, the sizes that are known to be valid show the step.
---@param op Op
---@param field Field
---@param fields Values
---@return integer
local function step_of(op, field, fields)
    local remainders = util.map(op.requires or {}, function(requirement)
        return requirement.holds:find("%%") and requirement.holds or nil
    end)
    if not mentions(remainders, field.name) then
        return field.multiple or 1
    end
    local step = util.gcd(math.tointeger(fields[field.name]) or 0,
        math.tointeger(op.probe[field.name]) or 0)
    for _, edge in ipairs(ops.edges(op, fields)) do
        step = util.gcd(step, math.tointeger(edge[field.name]) or 0)
    end
    return step
end

---@param op Op
---@param fields Values
---@param multiples table<string, integer>
---@return Axis[]
local function axes_of(op, fields, multiples)
    local sizes = util.map(op.fields, function(field) return not field.choices and field or nil end)
    local output_dims, longest = {}, 0
    for _, field in ipairs(sizes) do
        longest = math.max(longest, math.tointeger(fields[field.name]) or 0)
    end
    -- Coarse inputs tie, and a right kernel that gives indexes may break ties its own way.
    local can_be_coarse = op.judge ~= nil
    for _, tensor in ipairs(op.tensors) do
        if tensor.role:find("out$") then
            util.append(output_dims, table.unpack(tensor.dims))
            can_be_coarse = can_be_coarse and tensor.type:find("^f%d") ~= nil
        end
    end
    return util.map(sizes, function(field)
        local step = util.lcm(step_of(op, field, fields), multiples[field.name] or 1)
        local is_summed = not mentions(output_dims, field.name)
        local most = math.min(field.max or contract.MAX_SIZE,
            math.max(field.edge_limit or math.maxinteger, fields[field.name] --[[@as integer]]))
        local near = math.max(LONGEST_ROUNDED_SUM, 2 * fields[field.name] + 1)
        local far = math.max(near, #sizes == 1 and FURTHEST_LONE_GUESS or FURTHEST_GUESS)
        return { name = field.name, step = step, most = most,
            least = util.round_up(math.max(field.min or 1, 1), step),
            furthest = is_summed and not can_be_coarse and near or far,
            coarse_above = is_summed and can_be_coarse and near or math.huge,
            is_summed = is_summed, may_be_empty = (field.min or 0) == 0,
            is_longest = fields[field.name] == longest }
    end)
end

---@param op Op
---@param axes Axis[]
---@param fields Values
---@return number
local function cost(op, axes, fields)
    local real, product = util.merge(fields), 1.0
    for _, axis in ipairs(axes) do
        real[axis.name] = fields[axis.name] + 0.0
        product = product * fields[axis.name]
    end
    -- An op need not count its operations, and most have a loop over each size.
    return math.max(op.flops(real) / 8, op.bytes(real) / 4, product / 4)
end

---Halves the longest axes but `kept`, and leaves them ragged, until the cost is at most `goal`.
---@param op Op
---@param axes Axis[]
---@param fields Values changed in place
---@param goal number
---@param kept Axis?
---@return number cost
local function shrink(op, axes, fields, goal, kept)
    local now = cost(op, axes, fields)
    while now > goal do
        local longest, steps = nil, 5
        for _, axis in ipairs(axes) do
            local own = fields[axis.name] // axis.step
            if axis ~= kept and own > steps and own // 2 * axis.step >= axis.least then
                longest, steps = axis, own
            end
        end
        if not longest then
            break
        end
        fields[longest.name] = (steps // 2 | 1) * longest.step
        now = cost(op, axes, fields)
    end
    return now
end

---Gathers problems, each once.
---@class EdgeList
---@field op Op
---@field axes Axis[]
---@field base Values the choices, with the probe's sizes
---@field multiples table<string, integer>
---@field found Shape[]
---@field seen table<string, boolean>
local List = {}
List.__index = List

---@param name string of the op
---@param fields Values
---@param multiples table<string, integer>? a variant's
---@return EdgeList
local function new_list(name, fields, multiples)
    local op = ops.get(name)
    return setmetatable({ op = op, axes = axes_of(op, fields, multiples or {}), found = {},
        seen = {}, multiples = multiples or {},
        base = util.merge(op.probe, shapes.probe(name, fields, multiples).fields) }, List)
end

---@param given Values over the base
---@param is_tentative boolean? the op may not be meant for it, so only a wrong answer counts
function List:add(given, is_tentative)
    local fields = util.merge(self.base, given)
    for _, axis in ipairs(self.axes) do
        if self.multiples[axis.name] then
            fields[axis.name] = util.round_up(fields[axis.name] --[[@as integer]], axis.step)
        end
        if fields[axis.name] > axis.coarse_above then
            fields.pattern = (fields.pattern or 0) | PATTERN.coarse
        end
    end
    local shape = shapes.complete(self.op, fields)
    local key = shape.text .. " " .. shape.pattern
    if not self.seen[key] then
        self.seen[key], self.found[#self.found + 1] = true, shape
        shape.is_tentative = is_tentative
    end
end

---Adds the valid sizes just below, at and just above `size`, on one axis.
---@param axis Axis
---@param size integer
---@param limit number on the cost
function List:add_around(axis, size, limit)
    local at = util.round_up(size, axis.step)
    for _, near in ipairs({ at - axis.step, at, at + axis.step }) do
        local fields = util.merge(self.base, { [axis.name] = near })
        local allowed = near > at and limit or DEAR
        if near >= axis.least and near <= axis.most
            and shrink(self.op, self.axes, fields, CHEAP, axis) <= allowed then
            self:add(fields)
        end
    end
end

---Adds corners, where every axis has a tail past whole tiles: each axis in turn at its largest, and
---then none. Halving leaves the others just above a smaller tile.
---@param largest Values a tile for each axis
function List:add_corners(largest)
    for turn = 1, #self.axes > 1 and #self.axes + 1 or 0 do
        local fields, kept = util.merge(self.base), self.axes[turn]
        for _, axis in ipairs(self.axes) do
            local above = util.round_up(largest[axis.name] --[[@as integer]], axis.step) + axis.step
            fields[axis.name] = math.min(above, axis.most // axis.step * axis.step)
        end
        if shrink(self.op, self.axes, fields, kept and DEAR or TILE_LIMIT, kept) <= TILE_LIMIT then
            self:add(fields)
        end
    end
end

---Adds every axis at the same size, for an op that requires sizes to agree.
---@param size integer
function List:add_square(size)
    local fields = util.merge(self.base)
    for _, axis in ipairs(self.axes) do
        fields[axis.name] = util.round_up(math.max(size, axis.least), axis.step)
    end
    if cost(self.op, self.axes, fields) <= TILE_LIMIT then
        self:add(fields)
    end
end

---Adds two or three tiles on each axis that has a multiple. Large ones make most edges too dear.
function List:add_several_tiles()
    local fields = util.merge(self.base)
    for index, axis in ipairs(self.axes) do
        fields[axis.name] = self.multiples[axis.name] and axis.step * (2 + index % 2)
            or fields[axis.name]
    end
    if cost(self.op, self.axes, fields) <= SHAPE_LIMIT then
        self:add(fields)
    end
end

---Every way in which outputs may be inputs, as in Shape.shares.
---@param op Op
---@return integer[][]
local function sharings(op)
    local names = util.names(op.tensors)
    local ways = { util.map(names, function() return 0 end) }
    for output, tensor in ipairs(op.tensors) do
        local inputs = util.map(util.keys(tensor.in_place or {}), function(name)
            return util.find(names, name)
        end)
        local groups = {}
        for subset = (1 << #inputs) - 1, 1, -1 do
            groups[#groups + 1] = util.map(inputs, function(input, index)
                return subset >> (index - 1) & 1 == 1 and input or nil
            end)
        end
        for way = 1, #ways do
            for _, group in ipairs(#ways < MAX_SHARINGS and groups or {}) do
                local shares = util.merge(ways[way], { [output] = group[1] })
                for member = 2, #group do
                    shares[group[member]] = group[1]
                end
                ways[#ways + 1] = shares
            end
        end
    end
    return ways
end

---@return Shape[] problems each in every way that its tensors may share memory
function List:finish()
    local problems = {}
    for _, shares in ipairs(sharings(self.op)) do
        for _, shape in ipairs(self.found) do
            problems[#problems + 1] = util.merge(shape, { shares = shares })
        end
    end
    return problems
end

---@param params Values
---@return table<integer, boolean> tiles true for a parameter's own value, and false for a guess
local function tiles_of(params)
    local factors, tiles = {}, {}
    for _, name in ipairs(util.keys(params)) do
        local value = math.type(params[name]) == "integer" and params[name] or 0
        factors[#factors + 1] = value > 1 and value <= contract.MAX_SIZE and value or nil
    end
    local widths = { 1 }
    for _, group in pairs(vocabularies.get(params.isa --[[@as string]])) do
        widths[#widths + 1] = type(group) == "table" and group.lanes or nil
    end
    local function guess(product)
        tiles[math.tointeger(math.min(product, contract.MAX_SIZE))] = false
    end
    for _, width in ipairs(widths) do
        local whole = width + 0.0
        guess(width)
        for index, factor in ipairs(factors) do
            whole = whole * factor
            guess(factor * width)
            for other = 1, index - 1 do
                guess((factor + 0.0) * factors[other] * width)
            end
        end
        guess(whole)
    end
    for _, tile in ipairs(USUAL_TILES) do
        guess(tile)
    end
    for _, factor in ipairs(factors) do
        tiles[factor] = true
    end
    return tiles
end

---One and several of each tile, for one axis.
---@param tiles table<integer, boolean>
---@param furthest integer for a guess
---@param is_longest boolean
---@return integer[] sizes ascending
local function sizes_of(tiles, furthest, is_longest)
    local wanted = {}
    for tile, is_certain in pairs(tiles) do
        wanted[tile] = (tile < furthest
            or is_certain and (is_longest or tile <= LARGEST_TILE_OF_ANY_AXIS)) or nil
    end
    local sizes = util.keys(wanted) --[=[@as integer[]]=]
    for index = 1, #sizes do
        local tile = sizes[index]
        local has_multiple = false
        for other in pairs(wanted) do
            has_multiple = has_multiple or other >= SEVERAL * tile and other % tile == 0
        end
        if not has_multiple and (tiles[tile] or SEVERAL * tile < furthest) then
            sizes[#sizes + 1] = SEVERAL * tile
        end
    end
    table.sort(sizes)
    return sizes
end

---@param list EdgeList
---@return boolean whether a requirement names several axes, so that one cannot change alone
local function relates_sizes(list)
    for _, requirement in ipairs(list.op.requires or {}) do
        if #util.map(list.axes, function(axis)
            return mentions({ requirement.holds }, axis.name) or nil
        end) > 1 then
            return true
        end
    end
    return false
end

---@param op Op
---@return boolean whether it is judged by plain/reference.c.in, on any scalars
local function has_patterns(op)
    return op.judge ~= nil and op.judge ~= "answers"
end

---What an op with a reference function cannot list for itself.
---@param list EdgeList
local function add_other_calls(list)
    if #list.op.scalars > 0 then
        list:add({ pattern = PATTERN.other_scalars })
    end
    for _, scalar in ipairs(list.op.scalars) do
        if scalar.type then
            list:add({ pattern = PATTERN.other_integers }, true)
        end
    end
    for _, tensor in ipairs(list.op.tensors) do
        if tensor.read_if then
            list:add({ pattern = PATTERN.unread })
        end
    end
    for _, axis in ipairs(list.axes) do
        if axis.is_summed and axis.may_be_empty then
            list:add({ [axis.name] = 0 }, true)
        end
    end
end

---@param list EdgeList
local function add_own_edges(list)
    local listed = ops.edges(list.op, list.base)
    list:add({})
    for _, edge in ipairs(listed) do
        list:add(edge)
    end
    if has_patterns(list.op) then
        add_other_calls(list)
    end
    list:add_square(1)
    for _, axis in ipairs(list.axes) do
        list:add_around(axis, axis.least + axis.step, DEAR)
    end
end

---The probe, the op's own edges and the least sizes, with the choices of `fields`.
---@param name string of the op
---@param fields Values
---@return Shape[]
function edges.of_op(name, fields)
    local list = new_list(name, fields)
    add_own_edges(list)
    return list:finish()
end

---Those, and the sizes around a variant's tiles.
---@param name string of the op
---@param fields Values
---@param params Values the variant's
---@param multiples table<string, integer>? those that it needs
---@return Shape[]
function edges.of_variant(name, fields, params, multiples)
    local list, tiles = new_list(name, fields, multiples), tiles_of(params)
    local is_usual = shapes.is_usual(list.op, fields)
    add_own_edges(list)
    list:add_several_tiles()
    -- A parameter's own value is worth what the tuned shape costs.
    local largest, limit = {}, math.max(TILE_LIMIT, 2 * cost(list.op, list.axes, fields))
    for _, axis in ipairs(list.axes) do
        for _, size in ipairs(sizes_of(tiles, axis.furthest, axis.is_longest)) do
            -- Optional choices multiply the calls, so they leave out the guesses.
            if tiles[size] or is_usual then
                list:add_around(axis, size, tiles[size] and limit or TILE_LIMIT)
            end
            largest[axis.name] = tiles[size] ~= nil and size or largest[axis.name]
        end
    end
    list:add_corners(largest)
    for _, size in ipairs(relates_sizes(list) and sizes_of(tiles, LONGEST_ROUNDED_SUM, false)
        or {}) do
        for near = size - 1, size + 1 do
            list:add_square(near)
        end
    end
    return list:finish()
end

---Sizes around a tuned shape's, where a variant may take paths that small problems never do: on
---each axis, and then just below it on all at once.
---@param name string of the op
---@param fields Values
---@param multiples table<string, integer>? those that the variant needs
---@return Shape[]
function edges.of_shape(name, fields, multiples)
    local list, ragged = new_list(name, fields, multiples), util.merge(fields)
    for _, axis in ipairs(list.axes) do
        local size = fields[axis.name] --[[@as integer]]
        -- With one axis, the last problem has the size.
        if #list.axes > 1 or cost(list.op, list.axes, fields) <= DEAR then
            list:add_around(axis, size, SHAPE_LIMIT)
        end
        ragged[axis.name] = math.max(size - axis.step, axis.least)
    end
    if shrink(list.op, list.axes, ragged, SHAPE_LIMIT) <= SHAPE_LIMIT then
        ragged.pattern = has_patterns(list.op) and PATTERN.other_scalars or nil
        list:add(ragged)
    end
    return list:finish()
end

return edges
