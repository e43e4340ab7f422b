-- Variants that take only the sizes that are multiples of their tiles.
local families = require "families"
local ops = require "ops"
local shapes = require "shapes"
local space = require "space"
local util = require "util"

local multiples = {}

---What each size must be a multiple of. One that is left out may have any value.
---@alias Multiples table<string, integer>

local MAX_COMBINATIONS = 1 << 16

---@param expression string|integer
---@param env table?
---@param point Values
---@return integer? multiple none unless it is a whole number from 1 up
local function value_at(expression, env, point)
    local value = space.evaluate(tostring(expression), env, point)
    return math.type(value) and value >= 1 and math.tointeger(value) or nil
end

---Every value that the expression has for some parameters, whatever the constraints say.
---@param expression string|integer
---@param params SpaceParam[]
---@param env table?
---@return integer[]? values none if there are too many combinations to try
local function all_values(expression, params, env)
    local points = { {} }
    for _, param in ipairs(params) do
        if param.name ~= "isa"
            and tostring(expression):find("%f[%w_]" .. param.name .. "%f[^%w_]") then
            if #points * #param.values > MAX_COMBINATIONS then
                return nil
            end
            local longer = {}
            for _, point in ipairs(points) do
                for _, value in ipairs(param.values) do
                    longer[#longer + 1] = util.merge(point, { [param.name] = value })
                end
            end
            points = longer
        end
    end
    return util.map(points, function(point)
        local ok, value = pcall(value_at, expression, env, point)
        return ok and value or nil
    end)
end

---What every variant's multiple is a multiple of, as far as op.lua alone shows.
---@param expression string
---@param lists any a template's `params`
---@param only any a point: the other values do not count, and the first stands for a missing one
---@return integer?
function multiples.common(expression, lists, only)
    local params = {}
    for name, values in pairs(util.is_table_of(lists, "table") and lists or {}) do
        params[#params + 1] = { name = tostring(name),
            values = type(only) == "table" and { only[name] or values[1] } or values }
    end
    local divisor = 0
    for _, value in ipairs(all_values(expression, params) or {}) do
        divisor = util.gcd(divisor, value)
    end
    return divisor > 1 and divisor or nil
end

---@param family Family
---@param point Values
---@return Multiples
function multiples.of(family, point)
    local found, values = {}, util.merge(point, { isa = family.setting.isa })
    for name, expression in pairs(family.template.multiples or {}) do
        local value = family:attempt(value_at, expression, family.env, values)
            or util.fail("%s: in `multiples`, '%s' must give a whole number from 1 up",
                family.template.path, expression)
        found[name] = value > 1 and value or nil
    end
    return found
end

---@param own Multiples
---@param sizes Values a shape's, or another variant's multiples
---@return boolean whether a variant with `own` takes those
function multiples.accept(own, sizes)
    for name, multiple in pairs(own) do
        if (sizes[name] or 1) % multiple ~= 0 then
            return false
        end
    end
    return true
end

---@param family Family
---@param sizes Values
---@return Family narrowed to the variants that take these sizes too
function multiples.narrow(family, sizes)
    local constraints = {}
    for _, name in ipairs(util.keys(family.template.multiples or {})) do
        constraints[#constraints + 1] = ("%d %% (%s) == 0"):format(sizes[name] or 1,
            family.template.multiples[name])
    end
    return family:constrain(constraints)
end

---The point near `point` that takes the most sizes, found for one size after another.
---@param family Family
---@param point Values
---@return Values? laxest none if it takes no more
function multiples.laxest(family, point)
    local needed, laxest = multiples.of(family, point), nil
    for _, name in ipairs(util.keys(needed)) do
        local values = all_values(family.template.multiples[name], family.params, family.env) or {}
        table.sort(values)
        for index, value in ipairs(values) do
            local own = needed[name] or 1
            local found = value ~= values[index - 1] and value < own and own % value == 0
                and multiples.narrow(family, util.merge(needed, { [name] = value })):nearest(point)
            if found then
                laxest, needed = found, multiples.of(family, found)
            end
        end
    end
    return laxest
end

---A probe that every variant for the shape takes.
---@param name string of the op
---@param fields Values
---@param device Device
---@return Shape
function multiples.probe(name, fields, device)
    local common = {}
    for _, template in ipairs(families.templates(ops.get(name), device.backend)) do
        for size, expression in pairs(template.multiples or {}) do
            for _, family in ipairs(families.of(template, fields, device)) do
                for _, value in ipairs(all_values(expression, family.params, family.env)
                    or { fields[size] --[[@as integer]] }) do
                    common[size] = fields[size] % value == 0 and util.lcm(common[size] or 1, value)
                        or common[size]
                end
            end
        end
    end
    return shapes.probe(name, fields, common)
end

return multiples
