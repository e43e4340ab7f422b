-- Lists the points of a parameter space that satisfy its constraints, or samples them.
--
-- A space is compiled to Lua: nested loops with the parameters as locals, and each constraint in
-- the outermost loop that binds all of its parameters.
local FUNCTIONS = require("constraints").FUNCTIONS
local in_lua = require("constraints").in_lua

local space = {}

local DEFAULT_LIMIT = 1 << 20
local MAX_VALUES = 255 -- an index is one byte
local MAX_PARAMS = 32 -- a loop takes five of Lua's 200 locals
local MAX_REJECTIONS = 30000000 -- about a second; past it, a listing gives way to a sample
local SAMPLE_SIZE = 1 << 17
local DRAWS = 1 << 20
local OPERATORS = { ["and"] = true, ["or"] = true, ["not"] = true }

---@class SpaceParam
---@field name string
---@field values any[]

---@class SpaceSpec
---@field params SpaceParam[]
---@field constraints? string[] Lua expressions over the parameters, `env` and `math`
---@field env? table<string, any>
---@field limit? integer the most points to list; a larger space is sampled
---@field seed? integer
---@field prefix? string bytes to put before each point
---@field guard? fun(test: function, ...): any runs each constraint that could loop forever

---@class SpaceListing
---@field points string a byte for each parameter of each point: the 0-based index of its value
---@field count integer
---@field complete boolean false when the points are a sample
---@field emptied_by? string the constraint that left no point

---@class SpaceLevel
---@field param? integer the parameter that it binds; the first level binds none
---@field checks string[]

--- The globals of a constraint, where an unknown name is an error.
---@param env table<string, any>?
---@param params table<string, any>?
---@return table
local function scope(env, params)
    return setmetatable({}, {
        __index = function(known, name)
            local value = params and params[name]
            if value == nil and env then
                value = env[name]
            end
            if value == nil then
                value = name == "math" and math or FUNCTIONS[name]
            end
            if value == nil then
                error(("unknown name '%s'"):format(name), 2)
            end
            known[name] = value
            return value
        end,
    })
end

---@param constraint string
---@param message any
local function fail(constraint, message)
    local cause = tostring(message):gsub("^constraint:%d+: ", "")
    error(("constraint '%s': %s"):format(constraint, cause), 0)
end

---@param constraint string
---@param globals table
---@return function
local function load_constraint(constraint, globals)
    local test, message = load("return (" .. in_lua(constraint) .. "\n)", "=constraint", "t",
        globals)
    if not test then
        fail(constraint, message .. (constraint:find("[!&|]")
            and "; Lua spells !=, &&, || and ! as ~=, and, or and not" or ""))
    end
    ---@cast test function
    return test
end

--- The positions of the parameters that a constraint names. One too many only delays its check.
---@param constraint string
---@param params SpaceParam[]
---@return integer[]
local function named_params(constraint, params)
    local named = {}
    for position, param in ipairs(params) do
        if constraint:find("%f[%w_]" .. param.name .. "%f[^%w_]") then
            named[#named + 1] = position
        end
    end
    return named
end

--- Orders the loops: next come the parameters of the constraint that takes the fewest combinations
--- to reach. Unconstrained parameters are innermost, where they cost no checks.
---@param params SpaceParam[]
---@param constraints string[]
---@return SpaceLevel[]
local function plan(params, constraints)
    local levels, bound, pending = { { checks = {} } }, {}, {}
    local function bind(position)
        if not bound[position] then
            bound[position] = true
            levels[#levels + 1] = { param = position, checks = {} }
        end
    end
    for i, constraint in ipairs(constraints) do
        pending[i] = { text = constraint, named = named_params(constraint, params) }
    end
    while #pending > 0 do
        local cheapest, fewest = 1, math.huge
        for i, constraint in ipairs(pending) do
            local combinations = 1.0
            for _, position in ipairs(constraint.named) do
                combinations = combinations * (bound[position] and 1 or #params[position].values)
            end
            if combinations < fewest then
                cheapest, fewest = i, combinations
            end
        end
        local constraint = table.remove(pending, cheapest)
        for _, position in ipairs(constraint.named) do
            bind(position)
        end
        table.insert(levels[#levels].checks, constraint.text)
    end
    for position in ipairs(params) do
        bind(position)
    end
    return levels
end

--- Generated code, which remembers the constraint on each line for error messages. Its own names
--- start with an underscore, which those of parameters cannot.
---@class SpaceProgram
---@field spec SpaceSpec
---@field lines string[]
---@field constraint_at table<integer, string>
local Program = {}
Program.__index = Program

---@param spec SpaceSpec
---@return SpaceProgram
local function new_program(spec)
    local lines = { "local _values, _char, _guard, _limit, _budget, _state, _tries, _points = ...",
        "local _tests = {}" }
    return setmetatable({ spec = spec, lines = lines, constraint_at = {} }, Program)
end

---@param format string
function Program:add(format, ...)
    self.lines[#self.lines + 1] = format:format(...)
end

--- An expression can loop only in a function that it calls, and the built-in ones do not.
---@param constraint string
---@param env table<string, any>
---@return boolean
local function may_loop(constraint, env)
    for before in constraint:gmatch("([%w_.%])]+)%s*[({\"']") do
        if not (before:find("^math%.%w+$") or OPERATORS[before]
            or FUNCTIONS[before] and not env[before]) then
            return true
        end
    end
    return false
end

--- Adds code that runs `otherwise` unless every one of `constraints` holds.
---@param constraints string[]
---@param otherwise string
function Program:require(constraints, otherwise)
    for _, constraint in ipairs(constraints) do
        local opening, closing = "if not (", ")"
        if self.spec.guard and may_loop(constraint, self.spec.env or {}) then
            local test, names = ("_tests[%d]"):format(#self.lines), {}
            for i, position in ipairs(named_params(constraint, self.spec.params)) do
                names[i] = self.spec.params[position].name
            end
            opening = ("%s = %s or function(%s) return ("):format(test, test,
                table.concat(names, ", "))
            closing = (") end if not _guard(%s)"):format(table.concat({ test, table.unpack(names) },
                ", "))
        end
        self:add("%s", opening)
        for line in in_lua(constraint):gmatch("[^\r\n]+") do
            self:add("%s", line)
            self.constraint_at[#self.lines] = constraint
        end
        self:add("%s then %s end", closing, otherwise)
    end
end

--- The expression for the bytes of the current point.
---@return string
function Program:point()
    local indexes = {}
    for position in ipairs(self.spec.params) do
        indexes[position] = "_" .. position
    end
    return ("_char(%s)"):format(table.concat(indexes, ", "))
end

---@return any
function Program:run(...)
    local values = {}
    for position, param in ipairs(self.spec.params) do
        values[position] = table.move(param.values, 1, #param.values, 0, {})
    end
    local source = table.concat(self.lines, "\n")
    local chunk = assert(load(source, "=constraint", "t", scope(self.spec.env)))
    local ok, result = pcall(chunk, values, string.char, self.spec.guard, ...)
    if not ok then
        local constraint = self.constraint_at[tonumber(tostring(result):match("^constraint:(%d+)"))]
        if constraint then
            fail(constraint, result)
        end
        error(result, 0)
    end
    return result
end

--- Every valid point, or nil when there are over `limit` or they take too long to find.
---@param spec SpaceSpec
---@param levels SpaceLevel[]
---@param limit integer
---@param only_counts? boolean leaves the list empty, so `levels` may lack the last ones
---@return string[]?
local function enumerate(spec, levels, limit, only_counts)
    local program = new_program(spec)
    program:add("local _points, _count = {}, 0")
    program:require(levels[1].checks, "return _points")
    for depth = 2, #levels do
        local position = levels[depth].param
        local param = spec.params[position]
        program:add("for _%d = 0, %d do", position, #param.values - 1)
        program:add("local %s = _values[%d][_%d]", param.name, position, position)
        local skip = "_budget = _budget - 1 if _budget < 0 then return nil end goto next" .. depth
        program:require(levels[depth].checks, skip)
    end
    program:add("if _count >= _limit then return nil end")
    program:add("_count = _count + 1")
    if not only_counts then
        program:add("_points[_count] = %s", program:point())
    end
    for depth = #levels, 2, -1 do
        program:add("::next%d:: end", depth)
    end
    program:add("return _points")
    return program:run(limit, MAX_REJECTIONS)
end

--- Whether the parameters that no constraint names make the space too large, which is much sooner
--- counted than listed.
---@param spec SpaceSpec
---@param levels SpaceLevel[]
---@param limit integer
---@return boolean
local function outgrows(spec, levels, limit)
    local checked, combinations = table.move(levels, 1, #levels, 1, {}), 1.0
    while #checked > 1 and #checked[#checked].checks == 0 do
        combinations = combinations * #spec.params[table.remove(checked).param].values
    end
    return combinations >= 64
        and not enumerate(spec, checked, math.floor(limit / combinations), true)
end

--- Up to `size` distinct valid points. Starting afresh at each broken constraint makes the sample
--- uniform. Where too few survive that, the rest come from redrawing only the latest parameter.
---@param spec SpaceSpec
---@param levels SpaceLevel[]
---@param size integer
---@return string[]
local function sample(spec, levels, size)
    local program = new_program(spec)
    program:add("local _seen = {} for _i = 1, #_points do _seen[_points[_i]] = true end")
    program:add("while #_points < _limit and _budget > 0 do do")
    for depth = 2, #levels do
        local position = levels[depth].param
        local param = spec.params[position]
        program:add("local _left, _%d, %s = _tries ::draw%d::", position, param.name, depth)
        program:add("_state = _state * 6364136223846793005 + 1442695040888963407")
        program:add("_%d = (_state >> 32) * %d >> 32", position, #param.values)
        program:add("%s = _values[%d][_%d]", param.name, position, position)
        local again = "_budget, _left = _budget - 1, _left - 1 "
            .. ("if _left > 0 then goto draw%d end goto abandon"):format(depth)
        program:require(levels[depth].checks, again)
    end
    program:add("local _point = %s", program:point())
    program:add("if _seen[_point] then _budget = _budget - 1")
    program:add("else _seen[_point], _points[#_points + 1] = true, _point end")
    program:add("end ::abandon:: end")

    local points, seed = {}, (spec.seed or 1) * 0x9E3779B97F4A7C15
    program:run(size, DRAWS, seed, 1, points)
    program:run(size, 4 * DRAWS, ~seed, 64, points)
    return points
end

---@param spec SpaceSpec
---@param constraints string[]
---@param limit integer
---@return string[] points
---@return boolean complete
local function find_points(spec, constraints, limit)
    local levels = plan(spec.params, constraints)
    local points = not outgrows(spec, levels, limit) and enumerate(spec, levels, limit)
    if points then
        return points, true
    end
    return sample(spec, levels, math.min(limit, SAMPLE_SIZE)), false
end

--- The first constraint that, with those before it, leaves no point.
---@param spec SpaceSpec
---@return string?
local function emptying_constraint(spec)
    local so_far = {}
    for i, constraint in ipairs(spec.constraints) do
        so_far[i] = constraint
        if i == #spec.constraints or #find_points(spec, so_far, 1) == 0 then
            return constraint
        end
    end
end

---@param spec SpaceSpec
function space.validate(spec)
    if #spec.params > MAX_PARAMS then
        error(("a space has at most %d parameters, not %d"):format(MAX_PARAMS, #spec.params), 0)
    end
    local seen = {}
    for _, param in ipairs(spec.params) do
        local name, problem = param.name, nil
        if not name:find("^%a[%w_]*$") or not load("local " .. name) then
            problem = "is not a Lua name that starts with a letter"
        elseif seen[name] then
            problem = "is declared twice"
        elseif #param.values == 0 or #param.values > MAX_VALUES then
            problem = ("needs 1 to %d values, not %d"):format(MAX_VALUES, #param.values)
        end
        if problem then
            error(("parameter '%s' %s"):format(name, problem), 0)
        end
        seen[name] = true
    end
    for _, constraint in ipairs(spec.constraints or {}) do
        load_constraint(constraint, {})
    end
end

--- The valid points, in an order that depends only on `spec`. Constraints are checked in any
--- order, so one cannot rely on another to keep it from, say, dividing by zero.
---@param spec SpaceSpec
---@return SpaceListing
function space.build(spec)
    space.validate(spec)
    local points, complete = find_points(spec, spec.constraints or {}, spec.limit or DEFAULT_LIMIT)
    local prefix = #points > 0 and spec.prefix or ""
    return {
        points = prefix .. table.concat(points, prefix),
        count = #points,
        complete = complete,
        emptied_by = #points == 0 and emptying_constraint(spec) or nil,
    }
end

--- The valid point with the fewest steps from `from`, if one lies within `radius`. Of several it is
--- the first that `build` lists. This takes far less time than that listing.
---@param spec SpaceSpec
---@param from integer[] for each parameter, the 0-based index of a value
---@param radius integer
---@return string? point with the spec's prefix
function space.nearest(spec, from, radius)
    space.validate(spec)
    local levels, program = plan(spec.params, spec.constraints or {}), new_program(spec)
    program:add("local _best, _steps, _abs = nil, { 0 }, math.abs")
    program:require(levels[1].checks, "return nil")
    for depth = 2, #levels do
        local position = levels[depth].param
        local param = spec.params[position]
        program:add("for _%d = 0, %d do", position, #param.values - 1)
        program:add("local %s = _values[%d][_%d]", param.name, position, position)
        program:add("_steps[%d] = _steps[%d] + _abs(_%d - %d)", depth, depth - 1, position,
            from[position])
        program:add("if _steps[%d] > _limit then goto next%d end", depth, depth)
        program:require(levels[depth].checks, "goto next" .. depth)
    end
    program:add("_best, _limit = %s, _steps[%d] - 1", program:point(), #levels)
    for depth = #levels, 2, -1 do
        program:add("::next%d:: end", depth)
    end
    program:add("return _best")
    local point = program:run(radius)
    return point and (spec.prefix or "") .. point
end

--- The value of an expression in the language of constraints.
---@param expression string
---@param env table<string, any>?
---@param params table<string, any>
---@return any
function space.evaluate(expression, env, params)
    local chunk, value = load("return (" .. expression .. "\n)", "=constraint", "t",
        scope(env, params))
    local ok = chunk ~= nil
    if chunk then
        ok, value = pcall(chunk)
    end
    if not ok then
        fail(expression, value)
    end
    return value
end

--- The first of `constraints` that the values in `params` break, or nil.
---@param constraints string[]?
---@param env table<string, any>?
---@param params table<string, any>
---@return string?
function space.violated(constraints, env, params)
    local globals = scope(env, params)
    for _, constraint in ipairs(constraints or {}) do
        local ok, holds = pcall(load_constraint(constraint, globals))
        if not ok then
            fail(constraint, holds)
        elseif type(holds) == "number" then
            fail(constraint, "it gives a number, and in Lua even 0 is true: compare it")
        end
        if not holds then
            return constraint
        end
    end
    return nil
end

return space
