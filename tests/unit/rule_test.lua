-- The cases of rule_test.c.
local boxes = require "boxes"
local cells = require "cells"
local defaults = require "defaults"
local ops = require "ops"
local regions = require "regions"
local shapes = require "shapes"
local targets = require "targets"
local util = require "util"
local vocabularies = require "vocabularies"

local cases = {}

local function expect(got, expected)
    assert(got == expected, ("expected %s, got %s"):format(expected, got))
end

---Each row is a shape and its times by variant, of which the least wins. The variants whose names
---are capitals have a layout of their own, and the one called "untuned" is the header's default.
local function fit(name, rows)
    local op, admitted = ops.get(name), {}
    local untuned = { shape = shapes.parse(name, ""), box = boxes.ALL, options = {
        { variant = { hash = "untuned", layout_hash = op.prepared and "packed" or nil } } } }
    local target = { device = defaults.processor_of(vocabularies.get("scalar")) }
    local points = util.map(rows, function(row)
        local times = util.map(util.keys(row[2]), function(hash)
            return { variant = hash, time_ms = row[2][hash] }
        end)
        table.sort(times, function(a, b) return a.time_ms < b.time_ms end)
        local shape, hash = shapes.parse(name, row[1]), times[1].variant
        admitted[hash] = { variant = { layout_hash = op.prepared
            and (hash:find("%u") and "plain" or "packed") or nil } }
        return regions.point(op, util.merge(times[1], { times = times, parsed = shape,
            fields = shape.fields, backend = row.cpu_ms and "opencl" or "simd",
            default_ms = row.default_ms or row[2].untuned, weight = row.weight }), target,
            row.cpu_ms and { time_ms = row.cpu_ms })
    end)
    return regions.fit(op, points, admitted, { rows[1][2].untuned and untuned }), points
end

local function served(name, rows)
    return table.concat(util.map(select(2, fit(name, rows)), function(point)
        return table.concat(util.map(point.region.options, function(option)
            return option.hash
        end))
    end), " ")
end

local function region_at(found, fields)
    local holding = util.map(found, function(region)
        return boxes.holds(region.box, fields) and region or nil
    end)
    expect(#holding, 1)
    return holding[1]
end

function cases.a_variant_within_three_percent_stands_in_for_the_winner()
    local function with(b_on_first, b_on_last, default_ms)
        return served("reduce", {
            { "n=10", { a = 100, b = b_on_first, c = 150 }, default_ms = default_ms },
            { "n=1000", { a = 150, b = 100, c = 150 } },
            { "n=100000", { a = 150, b = b_on_last, c = 100 } } })
    end
    expect(with(102.9, 102.9), "b b b")
    expect(with(103.1, 102.9), "a b b")
    expect(with(nil, nil), "a b c")
    expect(with(102, 101, 101.5), "a b b") -- slower than the default
end

function cases.a_handle_has_a_variant_of_its_layout_for_every_shape()
    expect(served("gemm_prepared", { { "m=1", { A = 100, b = 300, c = 120 } },
        { "m=16", { A = 400, b = 100, c = 101 } }, { "m=256", { A = 400, b = 101, c = 100 } } }),
        "Ac cA cA")
end

-- Three kernels, each the best for one kind of matrix, in twenty copies that differ by noise.
function cases.noisy_times_give_a_bounded_rule_that_holds_between_the_shapes()
    math.randomseed(19)
    local function draw()
        local m, n = 1 << math.random(0, 12), math.floor(2 ^ (12 * math.random()))
        return { m = m, n = n }, { m <= 8 and 1 or 2, m > 8 and n <= 100 and 1 or 2.5, 1.5 }
    end
    local function rows(count, noise)
        local list = {}
        for index = 1, count do
            local fields, truth = draw()
            list[index] = { ("%s,k=%d"):format(util.assignments(fields), 1000 + index), {} }
            for copy = 0, 59 do
                list[index][2][("%d.%d"):format(copy % 3 + 1, copy)] =
                    truth[copy % 3 + 1] * (1 + noise * math.random())
            end
        end
        return list
    end
    local found, points = fit("gemm", rows(60, 0.02))
    expect(#util.map(points, function(point) return regions.is_missed(point) or nil end), 0)
    assert(#found <= 5, #found)

    found = fit("gemm", rows(400, 0.2))
    local kept, regret = {}, 0
    for _, region in ipairs(found) do
        kept[region.options[1].hash] = true
    end
    assert(#found <= 48 and #util.keys(kept) <= 12)
    for _ = 1, 200 do
        local fields, truth = draw()
        fields.k = math.random(1000, 1400)
        local kind = tonumber(region_at(found, fields).options[1].hash:sub(1, 1))
        regret = regret + truth[kind] / math.min(table.unpack(truth)) / 200
    end
    assert(regret < 1.05, regret)
end

function cases.a_small_gain_on_a_drawn_shape_brings_in_no_variant_that_is_slow_nearby()
    local function with(b_on_first, weight)
        local rows = { { "n=10", { a = 100, b = b_on_first }, weight = weight } }
        for power = 2, 7 do
            rows[power] = { "n=1e" .. power, { a = 400, b = 100 }, weight = weight }
        end
        return served("reduce", rows)
    end
    expect(with(120, 0), "b b b b b b b")
    expect(with(200, 0), "a b b b b b b")
    expect(with(120, 1), "a b b b b b b")
end

---The first region that holds a call serves it.
local function first_at(found, fields)
    return util.map(found, function(region)
        return boxes.holds(region.box, fields) and region or nil
    end)[1]
end

function cases.a_named_winner_reaches_further_the_more_it_gains()
    local function picks(default_ms)
        local found = fit("reduce", { { "n=1e6", { a = 100, untuned = default_ms } } })
        return table.concat(util.map({ 2000, 50000, 300000, 1000000, 4000000, 30000000 },
            function(n)
                return first_at(found, { n = n }).options[1].hash:sub(1, 1)
            end))
    end
    expect(picks(104), "uuaaau")
    expect(picks(400), "uaaaaa")
end

function cases.a_layout_that_displaces_the_default_has_a_variant_for_the_other_calls_too()
    local rows = {}
    for power = 0, 11 do
        rows[power + 1] = { "m=" .. (1 << power), power < 6 and { A = 50, B = 400, untuned = 100 }
            or { A = 400, B = power == 11 and 99 or 101, untuned = 100 }, weight = 0 }
    end
    local found = fit("gemm_prepared", rows)
    local function options(m)
        return table.concat(util.map(first_at(found, { m = m, n = 2048, k = 2048 }).options,
            function(option)
                return option.hash
            end), " ")
    end
    expect(options(4), "A untuned")
    expect(options(1000), "untuned B")
end

-- A world of variants whose times drift against the default's with the sizes, and of which most
-- fall off a cliff somewhere. A run draws only small shapes, and users bring larger ones too.
local function simulate(count, calls)
    local names, variants, rows = { "m", "n", "k" }, {}, {}
    local function uniform(low, high)
        return low + (high - low) * math.random()
    end
    for index = 1, 10 do
        variants["v" .. index] = { level = uniform(-0.1, 0.15), slopes = util.map(names, function()
            return uniform(-0.025, 0.025)
        end), cliff = { names[math.random(3)], uniform(0, 13), uniform(0, 1) } }
    end
    -- The default has a cliff too, as one variant alone shows.
    variants.v1.cliff[3] = -0.6
    local function ratio(hash, fields)
        local variant = variants[hash]
        if not variant then
            return 1
        end
        local sum, name, edge, height = variant.level, table.unpack(variant.cliff)
        for index, size in ipairs(names) do
            sum = sum + variant.slopes[index] * (math.log(fields[size], 2) - 6)
        end
        return math.exp(sum + ((math.log(fields[name], 2) < edge) == (edge < 6) and height or 0))
    end
    local function draw(most)
        local fields = {}
        for _, name in ipairs(names) do
            fields[name] = math.floor(2 ^ uniform(0, 13))
        end
        return fields.m * fields.n * fields.k <= most and fields or draw(most)
    end
    for index = 1, count do
        local fields, times = draw(1e8), { untuned = uniform(0.97, 1.03) }
        for _, hash in ipairs(util.keys(variants)) do
            times[hash] = ratio(hash, fields) * uniform(0.97, 1.03)
        end
        rows[index] = { util.assignments(fields), times, weight = 0 }
    end
    local found = fit("gemm", rows)
    for _ = 1, 100 do
        local fields = draw(1e11)
        calls[#calls + 1] = ratio(first_at(found, fields).options[1].hash, fields)
    end
end

function cases.tuning_gains_in_the_mean_and_seldom_makes_a_call_much_slower()
    math.randomseed(7)
    for _, run in ipairs({ { shapes = 4, gain = 1 }, { shapes = 16, gain = 1.05 },
        { shapes = 64, gain = 1.15 } }) do
        local calls, sum, slower = {}, 0, 0
        for _ = 1, 20 do
            simulate(run.shapes, calls)
        end
        for _, ratio in ipairs(calls) do
            sum, slower = sum - math.log(ratio), slower + (ratio > 1.25 and 1 or 0)
        end
        local gain, share = math.exp(sum / #calls), slower / #calls
        assert(gain > run.gain and share < 0.01, ("%d: %f, %f"):format(run.shapes, gain, share))
    end
end

function cases.a_region_has_one_faster_side()
    local found = fit("reduce", { { "n=100", { a = 1 }, cpu_ms = 0.1 },
        { "n=10000", { a = 2 }, cpu_ms = 1 }, { "n=1000000", { a = 3 }, cpu_ms = 30 } })
    expect(#found, 2)
    assert(found[1].cpu.time_ms < found[1].options[1].run_ms and found[1].box.high.n > 10000)
    assert(found[2].cpu.time_ms > found[2].options[1].run_ms)
end

function cases.cells_end_where_the_function_changes()
    local calls = 0
    local grid = cells.divide(ops.get("knn"), shapes.parse("knn", "").fields, function(shape)
        calls = calls + 1
        return shape.queries < 8 and "few" or shape.dim > 700 and "long" or "short"
    end)
    expect(table.concat(util.map(grid, function(cell)
        return ("%d,%d:%s"):format(cell.low.dim, cell.low.queries, cell.value)
    end), " "), "16,1:few 701,1:few 16,8:short 701,8:long")
    assert(calls < 100, calls)
    local chaos = cells.divide(ops.get("knn"), shapes.parse("knn", "").fields, function(shape)
        return (shape.n + shape.dim + shape.queries + shape.k) % 7
    end)
    assert(#chaos <= 512)
end

function cases.cells_find_a_change_that_only_follows_another()
    local grid = cells.divide(ops.get("gemm"), shapes.parse("gemm", "").fields, function(shape)
        return shape.m <= 8 and "few" or shape.m > 64 and "many"
            or shape.k > 300 and "deep" or "flat"
    end)
    expect(table.concat(util.map(grid, function(cell)
        return cell.low.m == 9 and cell.low.k .. ":" .. cell.value or nil
    end), " "), "1:flat 301:deep")
end

function cases.boxes_cover_only_together()
    local few, many = boxes.split(boxes.ALL, "m", 8)
    local short, long = boxes.split(many, "n", 100)
    assert(boxes.is_covered(boxes.ALL, { long, few, short }) and boxes.is_covered(short, { many }))
    assert(not boxes.is_covered(boxes.ALL, { few, short }) and not boxes.is_covered(many, { few }))
end

function cases.a_prompt_never_gets_a_one_token_default()
    local op = ops.get("qgemv")
    local wanted = { shapes.parse("qgemv", "format=q4_0,act=q8") }
    for _, device in ipairs({ defaults.processor_of(vocabularies.get("neondot")),
        targets.stand_in("mali-g610") }) do
        local found = defaults.of_device(op, wanted, device, function() return true end)
        local function variant_at(batch)
            local fields = util.merge(wanted[1].fields, { batch = batch })
            return region_at(found, fields).options[1].variant
        end
        for _, batch in ipairs({ 32, 256, 100000 }) do
            assert(variant_at(batch).params.tile_batch > 1)
            assert(variant_at(batch).hash ~= variant_at(1).hash)
            expect(variant_at(batch).layout_hash, variant_at(1).layout_hash)
        end
    end
end

return cases
