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
---are capitals have a layout of their own.
local function fit(name, rows)
    local op, admitted = ops.get(name), {}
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
            default_ms = row.default_ms, weight = row.weight }), target,
            row.cpu_ms and { time_ms = row.cpu_ms })
    end)
    return regions.fit(op, points, admitted), points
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
    assert(#chaos <= 256)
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
