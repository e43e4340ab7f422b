-- The cases of space_test.c.
local space = require("space")

local cases = {}

local function range(count)
    local values = {}
    for i = 1, count do
        values[i] = i
    end
    return values
end

local function params_of(names, count)
    local params = {}
    for name in names:gmatch("%S+") do
        params[#params + 1] = { name = name, values = range(count) }
    end
    return params
end

local function values_at(spec, row)
    local values = {}
    for i, param in ipairs(spec.params) do
        values[param.name] = assert(param.values[row:byte(i) + 1])
    end
    return values
end

--- Checks that the points are valid and distinct, and returns their values.
local function valid_points(spec, listing)
    local width, seen, points = #spec.params, {}, {}
    assert(#listing.points == listing.count * width)
    for i = 1, listing.count do
        local row = listing.points:sub((i - 1) * width + 1, i * width)
        assert(not seen[row], "a point repeats")
        seen[row], points[i] = true, values_at(spec, row)
        assert(not space.violated(spec.constraints, spec.env, points[i]), "a point is invalid")
    end
    return points
end

local function fails(words, spec)
    local ok, message = pcall(space.build, spec)
    assert(not ok and tostring(message):find(words, 1, true), tostring(message))
end

function cases.agrees_with_brute_force()
    local forms = { "%s <= %s", "%s * %s <= limits.most", "%s %% %s == 0", "%s + %s ~= 5" }
    local names = { "a", "ab", "b", "most" }
    for seed = 1, 60 do
        math.randomseed(seed)
        local spec = { params = params_of("a ab b most", 4), constraints = {} }
        spec.env = { limits = { most = math.random(0, 9) } }
        for i = 1, math.random(0, 4) do
            local form = forms[math.random(#forms)]
            spec.constraints[i] = form:format(names[math.random(4)], names[math.random(4)])
        end
        local expected = 0
        for i = 0, 255 do
            local values = values_at(spec, string.char(i & 3, i >> 2 & 3, i >> 4 & 3, i >> 6))
            expected = expected + (space.violated(spec.constraints, spec.env, values) and 0 or 1)
        end
        local listing = space.build(spec)
        assert(#valid_points(spec, listing) == expected and listing.complete, "seed " .. seed)
        assert((listing.emptied_by ~= nil) == (expected == 0), "seed " .. seed)
        for limit = math.max(expected - 1, 1), expected do
            spec.limit = limit
            assert(space.build(spec).complete == (limit == expected), "seed " .. seed)
        end
    end
end

function cases.finds_the_nearest_point_that_it_would_list()
    local spec = { params = params_of("a b c d", 5), constraints = { "d * b < 5", "a + c == 7" } }
    local listed = space.build(spec).points
    math.randomseed(3)
    for _ = 1, 100 do
        local from, best, least = {}, nil, 4
        for position = 1, 4 do
            from[position] = math.random(0, 4)
        end
        for point in listed:gmatch("....") do
            local steps = 0
            for position, index in ipairs(from) do
                steps = steps + math.abs(point:byte(position) - index)
            end
            if steps < least then
                best, least = point, steps
            end
        end
        assert(space.nearest(spec, from, 3) == best)
    end
end

function cases.zero_is_false()
    local params = { { name = "a", values = { 0, 1, 2 } }, { name = "b", values = { 0, 1, 2 } } }
    for constraint, expected in pairs({
        ["a and b == 0"] = 2,
        ["a or b"] = 8,
        ["not a"] = 3,
        ["not(a or b % 2)"] = 2,
        ["(a and not b) or (b - 1 and\nnot a)"] = 4,
        ["(a and 0 or 2) == b"] = 3,
        ["max(a and 2 or 0,b) == 2"] = 7,
        ["a >> 1 and ('or' .. b):find('(1)')"] = 1,
        ["is_multiple(a, b) and is_power_of_two(a + b)"] = 4,
        ["divide_up(a, 2) == min(b, 1)"] = 5,
        ["a and b == 0 -- it's a or (b"] = 2,
        ["a --[[ or ]] and '--' .. b == '--0'"] = 2,
        ["((a - 1) or 2) == b"] = 2,
        ["(function() return a and b == 0 end)()"] = 2,
        ["(function(x) if x then return 0 elseif b then return 1 end return 0 end)(a)"] = 2,
        ["(function() local n, t = a, { k = 0 } while n do n = n - 1 t.k = t.k + 1 end "
            .. "repeat n = not t.k local _ = 1 until 1 return n or b == 1e-0 end)()"] = 5,
    }) do
        local spec = { params = params, constraints = { constraint } }
        assert(#valid_points(spec, space.build(spec)) == expected, constraint)
    end
end

function cases.checks_constraints_early()
    local spec = { params = params_of("a b c d e f g h", 200), constraints = {} }
    for first, second in ("ha gb fc ed ab cd bc"):gmatch("(%a)(%a)") do
        table.insert(spec.constraints, ("%s == %s"):format(first, second))
    end
    local listing = space.build(spec)
    assert(#valid_points(spec, listing) == 200 and listing.complete)
    spec.prefix = "!"
    assert(space.build(spec).points == listing.points:gsub("........", "!%0"))
end

function cases.samples_evenly()
    local spec = { params = params_of("a b c d e f", 100), limit = 3000, seed = 1 }
    spec.constraints = { "a == 1 or b <= 50", "a <= 2" }
    local listing, ones = space.build(spec), 0
    assert(listing.count == 3000 and not listing.complete)
    for _, values in ipairs(valid_points(spec, listing)) do
        ones = ones + (values.a == 1 and 1 or 0)
    end
    assert(math.abs(ones - 2000) < 130, ones) -- five standard deviations
    assert(space.build(spec).points == listing.points)
    spec.seed = 2
    assert(space.build(spec).points ~= listing.points)
end

function cases.samples_sparse_spaces()
    local spec = { params = params_of("a b c d e f g h i j", 40), limit = 200 }
    spec.constraints = { "a == b", "c == d", "e == f", "g == h", "i == j" }
    assert(#valid_points(spec, space.build(spec)) == 200)
end

function cases.names_what_is_wrong()
    local function with(...)
        return { params = params_of("a b", 3), constraints = { ... }, env = { isa = {} } }
    end
    assert(space.build(with("a > 2 -- why", "b > a", "b > 0")).emptied_by == "b > a")
    fails("constraint 'a < c': unknown name 'c'", with("b > 0", "a < c"))
    fails("constraint 'a < isa.lanes': attempt to compare", with("a < isa.lanes"))
    fails("constraint 'a = 1'", with("a = 1"))
    fails("'a' is declared twice", { params = params_of("a a", 2) })
    fails("'end' is not a Lua name", { params = params_of("end", 2) })
    fails("needs 1 to 255 values, not 256", { params = params_of("a", 256) })

    local widest = { params = {}, limit = 10 }
    for i = 1, 32 do
        widest.params[i] = { name = "p" .. i, values = range(2) }
    end
    assert(space.build(widest).count == 10)
    widest.params[33] = { name = "more", values = range(2) }
    fails("at most 32 parameters", widest)
end

return cases
