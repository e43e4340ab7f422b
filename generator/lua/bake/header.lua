-- Joins the support code, the variants and dispatch tables into one header.
local answers = require "answers"
local catalog = require "header.catalog"
local families = require "families"
local host = require "host" --[[@as Host]]
local interface = require "header.interface"
local manual = require "header.manual"
local ops = require "ops"
local plan = require "plan"
local regions = require "regions"
local text = require "header.text"
local util = require "util"

local header = {}

local OPENING = [[
%s
#ifndef TUNED_H
#define TUNED_H

%s
#ifdef __cplusplus
extern "C" {
#endif

%s
#ifdef __cplusplus
}
#endif

#endif /* TUNED_H */

#if defined(TUNED_IMPLEMENTATION) && !defined(TUNED_IMPLEMENTED)
#define TUNED_IMPLEMENTED

%s
#if TUNED_IS_IN_PART(0)

%s
#endif

]]

local WITHOUT_OPENCL = "#ifndef TUNED_NO_OPENCL\n#define TUNED_NO_OPENCL\n#endif\n\n"

---@param contents Plan
---@return {text: string, layouts: table[]}
local function assemble(contents)
    local declarations, definitions = interface.write(util.map(contents.ops, function(planned)
        return planned.op
    end))
    local has_device = util.find(util.map(contents.targets, plan.is_device), true)
    local pieces, layouts = catalog.write(contents, false)
    table.insert(pieces, 1, OPENING:format(manual.write(contents), text.support({ "api.h" }),
        declarations, (has_device and "" or WITHOUT_OPENCL) .. text.support(text.COMMON),
        text.make_way(text.support(text.IMPLEMENTATION), declarations)))
    util.append(pieces, "\n#if TUNED_IS_IN_PART(0)\n\n", definitions, "\n#endif\n\n",
        text.support({ "os/epilogue.h" }), "\n#endif /* TUNED_IMPLEMENTATION */\n")
    return { text = table.concat(pieces), layouts = layouts }
end

---What it takes to tune a winner's shape again. It leaves out the op's own defaults.
---@class Retuning
---@field target string
---@field op string
---@field shape string
---@field threads? integer
---@field cache? string
---@field residence? string
---@field data? string
---@field command? string

---What the user is told of a plan.
---@class Baked
---@field text string
---@field ops string[]
---@field layouts table[] the `layout_source` of each in its catalog
---@field targets string[] by name, in an untuned header with "cpu" for every processor
---@field shapes integer
---@field variants integer the winners among them
---@field untimed integer shapes whose winner has other text than was timed
---@field missed integer shapes that get no variant near their winner
---@field unverified_ops {op: string, target: string}[] with no winner or default that may ship
---@field stale Retuning[] the winners that were timed with another compiler or driver
---@field lapses table<string, Retuning[]> those that do not ship, by cause

---@param op Op
---@param winner Winner
---@return Retuning
local function retuning(op, winner)
    local is_processor = winner.backend == "simd"
    return { target = winner.target, op = op.name, shape = winner.shape,
        data = winner.data, command = winner.command,
        threads = is_processor and winner.threads or nil,
        cache = winner.cache ~= (op.cache or "hot") and winner.cache or nil,
        residence = not is_processor and winner.residence ~= (op.residence or "host")
            and winner.residence or nil }
end

---@param contents Plan
---@param source string
---@param is_untuned boolean?
---@return Baked
local function outcome(contents, source, is_untuned)
    local baked = { text = source, shapes = 0, variants = 0, untimed = 0, missed = 0, stale = {},
        lapses = {}, unverified_ops = {}, ops = {} }
    local names = {}
    for _, target in ipairs(contents.targets) do
        if is_untuned or not target.isa then
            names[target.isa and "cpu" or target.name] = true
        end
    end
    baked.targets = util.keys(names)
    for _, planned in ipairs(contents.ops) do
        table.insert(baked.ops, planned.op.name)
        local has_kernel = false
        for _, entry in ipairs(planned.entries) do
            baked.variants = baked.variants + (entry.is_default and 0 or 1)
            has_kernel = has_kernel or not entry.variant.is_reference
        end
        if not has_kernel and #planned.lapses == 0 and #planned.points == 0 then
            local first = families.templates(planned.op, "simd")[1]
            local has_simd = first and not first.is_reference
            table.insert(baked.unverified_ops,
                { op = planned.op.name, target = has_simd and "cpu" or "opencl" })
        end
        for _, point in ipairs(planned.points) do
            local is_timed = not point.region or point.region.options[1].entry.is_timed
            baked.missed = baked.missed + (regions.is_missed(point) and 1 or 0)
            baked.shapes, baked.untimed = baked.shapes + 1, baked.untimed + (is_timed and 0 or 1)
            baked.stale[#baked.stale + 1] = is_timed and point.winner.stale
                and retuning(planned.op, point.winner) or nil
        end
        for _, lapse in ipairs(planned.lapses) do
            baked.lapses[lapse.cause] = baked.lapses[lapse.cause] or {}
            table.insert(baked.lapses[lapse.cause], retuning(planned.op, lapse.winner))
        end
    end
    return baked
end

---@param names string[] of the ops
---@param stored Stored
---@param prefix string in place of "tuned"
---@param chosen Selection?
---@return Baked
function header.bake(names, stored, prefix, chosen)
    local distinct = {}
    for _, name in ipairs(names) do
        distinct[name] = true
        answers.require_trust(ops.get(name))
    end
    local contents = host.unwatched(plan.make, util.keys(distinct), stored, chosen or {})
    local assembled = host.unwatched(assemble, contents)
    local source = assembled.text
    if prefix ~= "tuned" then
        source = source:gsub("tuned_", prefix .. "_"):gsub("TUNED_", prefix:upper() .. "_")
    end
    return util.merge(outcome(contents, source, chosen and chosen.untuned ~= nil),
        { layouts = assembled.layouts })
end

---Source to follow fragment.h, for a library that gives `tune` itself the catalog of one op.
---@param name string
---@param stored Stored
---@param single SingleCall
---@return Baked|{unverified: Default} library or else a default of the user's to verify first
function header.library(name, stored, single)
    local contents = host.unwatched(plan.make, { name }, stored, {}, single) --[[@as Plan]]
    if contents.ops[1].unverified then
        return { unverified = contents.ops[1].unverified }
    end
    return outcome(contents,
        text.support({ "os/parts.h", "dispatch/execute.h", "dispatch/catalog.h" })
        .. table.concat((catalog.write(contents, true)))
        .. "\nconst tuned_catalog *const tuned_library = &tuned_baked;\n")
end

return header
