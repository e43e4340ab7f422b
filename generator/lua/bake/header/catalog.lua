-- Writes a plan's fragments, and the tables of dispatch/catalog.h that point to them.
local answers = require "answers"
local fragments = require "fragments"
local ops = require "ops"
local plan = require "plan"
local shapes = require "shapes"
local util = require "util"
local variants = require "variants"

local catalog = {}

local quote = fragments.quote
local ARCHITECTURES = { x86_64 = "__x86_64__", aarch64 = "__aarch64__" }
local IDENTITY = { "name", "platform", "vendor", "version", "driver" }

---Each member but one is a list of C text.
---@class Tables
---@field turns table<string, integer> how many units each architecture has so far
---@field layout_sources table[]
---@field [string] string[]

---@param items any[]
---@return string
local function braces(items)
    return "{" .. (#items > 0 and table.concat(items, ", ") or "0") .. "}"
end

---@param list string[]
---@param items any[]
---@return integer index of the new row, from 0
local function add_row(list, items)
    list[#list + 1] = "    " .. braces(items) .. ","
    return #list - 1
end

---@param arch string?
---@param value string
---@return string
local function on(arch, value)
    return ARCHITECTURES[arch] and ("TUNED_ON_%s(%s)"):format(tostring(arch):upper(), value)
        or value
end

---@param arch string?
---@param macro string
---@param prefix string
---@return string opening
---@return string closing
local function section(arch, macro, prefix)
    local name = ARCHITECTURES[arch]
    return ("%s#define %s(name) %s##name\n"):format(name and "#ifdef " .. name .. "\n" or "", macro,
        prefix), ("#undef %s\n%s"):format(macro, name and "#endif\n" or "")
end

---What one translation unit must hold together: a layout with its variants, or a variant alone.
---@class Unit
---@field arch string? where all of its variants have one
---@field variants Variant[]

---@param planned PlannedOp
---@return Unit[]
local function units_of(planned)
    local units, by_key, seen = {}, {}, {}
    for _, entry in ipairs(planned.entries) do
        local variant, key = entry.variant, entry.variant.layout_hash or entry.variant.hash
        if not by_key[key] then
            by_key[key] = { arch = variant.arch, variants = {} }
            units[#units + 1] = by_key[key]
        end
        if not seen[variant.hash] then
            seen[variant.hash] = true
            table.insert(by_key[key].variants, variant)
            by_key[key].arch = by_key[key].arch == variant.arch and variant.arch or nil
        end
    end
    return units
end

---Lets the tables reach a function of a unit, which may be compiled in another part.
---@param tables Tables
---@param name string
---@param kind "RUN"|"RELEASE"
---@return string entry its name in the tables
local function share(tables, name, kind)
    util.append(tables.code, ("TUNED_SHARE_%s(%s)\n"):format(kind, name))
    util.append(tables.shared, ("TUNED_SHARED_%s(%s);\n"):format(kind, name))
    return name .. "_entry"
end

---@param tables Tables
---@param unit Unit
---@param prefix string
---@param is_located boolean
---@return integer layout its index, or -1
local function write_layout(tables, unit, prefix, is_located)
    local first = unit.variants[1]
    if not first.layout_text then
        return -1
    end
    util.append(tables.code, is_located and first.located_layout or first.layout_text)
    table.insert(tables.layout_sources, first.layout_source)
    local row = { on(unit.arch, share(tables, prefix .. "prepare", "RUN")),
        on(unit.arch, share(tables, prefix .. "release", "RELEASE")) }
    for _, extra in ipairs(variants.EXTRAS) do
        row[#row + 1] = util.find(first.layout_extras, extra)
            and on(unit.arch, share(tables, prefix .. extra, "RUN")) or "0"
    end
    row[#row + 1] = quote(first.layout_hash)
    return add_row(tables.layouts, row)
end

---@param tables Tables
---@param planned PlannedOp
---@param is_located boolean
---@return table<string, {run: string, layout: integer}> symbols by hash
local function write_variants(tables, planned, is_located)
    local symbols, count = {}, 0
    for number, unit in ipairs(units_of(planned)) do
        local prefix = ("tuned_%s_layout%d_"):format(planned.op.name, number)
        local opening, closing = section(unit.arch, "TUNED_L", prefix)
        -- Each architecture's units go round the parts, so that no part gets only absent ones.
        local turn = (tables.turns[unit.arch or ""] or 0) + 1
        tables.turns[unit.arch or ""] = turn
        util.append(tables.code, ("#if TUNED_IS_IN_PART(%d)\n"):format(turn), opening)
        local layout = write_layout(tables, unit, prefix, is_located)
        for _, variant in ipairs(unit.variants) do
            count = count + 1
            local own = ("tuned_%s_variant%d_"):format(planned.op.name, count)
            local before, after = section(variant.arch ~= unit.arch and variant.arch or nil,
                "TUNED_V", own)
            util.append(tables.code, "\n", before, is_located and variant.located or variant.text)
            symbols[variant.hash] = { run = share(tables, own .. "run", "RUN"), layout = layout }
            util.append(tables.code, after)
        end
        util.append(tables.code, closing, "#endif\n\n")
    end
    return symbols
end

---@param op Op
---@param entry Entry
---@return string condition C that holds for the calls that the entry serves
local function served_condition(op, entry)
    local cases, is_all = {}, true
    for _, shape in ipairs(shapes.choices(op.name, nil, entry.variant.choices)) do
        if entry.serves[shape.signature] then
            cases["(" .. variants.condition(op,
                util.merge(entry.variant.choices, shapes.deciding_choices(op, shape.fields)),
                entry.variant.multiples) .. ")"] = true
        else
            is_all = false
        end
    end
    return is_all and variants.condition(op, entry.variant.choices, entry.variant.multiples)
        or table.concat(util.keys(cases), " ||\n           ")
end

local SERVES = [[
static int %s(const int64_t *shape) {
    (void)shape;
    return %s;
}

]]

---@param tables Tables
---@param op Op
---@return fun(entry: Entry): string name of a function that says which calls the entry serves
local function serves_writer(tables, op)
    local names, count = {}, 0
    return function(entry)
        local condition = served_condition(op, entry)
        if not names[condition] then
            count = count + 1
            names[condition] = ("tuned_%s_serves%d"):format(op.name, count)
            util.append(tables.conditions, SERVES:format(names[condition], condition))
        end
        return names[condition]
    end
end

---@param milliseconds number?
---@return string
local function number(milliseconds)
    return ("%.6g"):format(math.max(0, math.min(milliseconds or 0, 1e30)))
end

---@param op Op
---@param box Box
---@param shape Shape with the choices
---@return string
local function spans(op, box, shape)
    return braces(util.map(op.fields, function(field, index)
        local choice = field.choices and shape.values[index]
        return braces({ choice or box.low[field.name] or 0,
            choice or box.high[field.name] or "INT64_MAX" })
    end))
end

---@param tables Tables
---@param planned PlannedOp
---@param indexes table<Entry, integer>
local function write_regions(tables, planned, indexes)
    for _, region in ipairs(planned.regions) do
        local cpu = region.cpu or {}
        add_row(tables.regions, { spans(planned.op, region.box, region.shape),
            region.hull and spans(planned.op, region.hull, region.shape) or "{{0, 0}}",
            region.target.index, region.hull and 0 or 1, #tables.timings, #region.options,
            number(cpu.time_ms), number(cpu.prepare_ms) })
        for _, option in ipairs(region.options) do
            add_row(tables.timings, { indexes[option.entry], number(option.run_ms),
                number(option.transfer_ms), number(option.prepare_ms) })
        end
    end
end

---@param op Op
---@param test fun(field: Field): any
---@return string
local function field_bits(op, test)
    local bits = 0
    for index, field in ipairs(op.fields) do
        bits = bits | (test(field) and 1 << (index - 1) or 0)
    end
    return ("0x%x"):format(bits)
end

---@param op Op
---@param prefix string
---@param checks_itself boolean
---@return any[] members of its tuned_op, up to the ranges
local function describe_op(op, prefix, checks_itself)
    return {
        quote(op.name),
        braces(util.map(op.tensors, function(tensor)
            return "TUNED_ROLE_" .. tensor.role:upper()
        end)),
        braces(util.map(util.names(op.tensors), quote)),
        braces(util.map(util.names(op.fields), quote)),
        braces(util.map(op.fields, function(field)
            return fragments.is_named(field) and quote(table.concat(field.choices, " ")) or "NULL"
        end)),
        braces(util.map(op.tensors, function(tensor)
            return tensor.role == "inout" and util.find(util.names(op.scalars), tensor.read_if) or 0
        end)),
        field_bits(op, function(field) return not field.choices end),
        field_bits(op, function(field) return field.choices end),
        field_bits(op, function(field) return field.prepare end),
        field_bits(op, function(field) return field.argument end),
        prefix .. "describe",
        prefix .. "bind",
        checks_itself and prefix .. "fill" or "NULL",
        checks_itself and prefix .. "check" or "NULL",
    }
end

---@param op Op
---@return string members of its tuned_indexing
local function indexing(op)
    if not op.index then
        return "{0}"
    end
    local mask, mask_index = fragments.tensor(op, op.index.mask)
    local rows = util.find(util.map(op.tensors, function(tensor) return tensor.role end), "prepare")
    return braces({ 1, rows - 1, (select(2, fragments.tensor(op, op.index.ids))), mask_index,
        (select(2, fragments.field(op, assert(mask).dims[1]))),
        (select(2, fragments.field(op, assert(mask).optional))) })
end

---Dispatch tells ops apart by their first rows, so one that nothing serves still has one.
local NO_VARIANT = { '"none"', 0, 0, -1, -1, "TUNED_HOST", 0, '""', "{0}" }

---@param tables Tables
---@param planned PlannedOp
---@param is_located boolean
local function write_op(tables, planned, is_located)
    local op, described = planned.op, ops.describe(planned.op.name)
    local prefix = ("tuned_%s_op_"):format(op.name)
    local checks_itself = false
    for _, entry in ipairs(planned.entries) do
        checks_itself = checks_itself or entry.probe ~= nil and not answers.has_files(op)
    end
    util.append(tables.code, ("/* ==== %s ==== */\n\n#define TUNED_OP(name) %s##name\n"):format(
        op.name, prefix), described.contract)
    util.append(tables.code, checks_itself
        and ("\n#if TUNED_IS_IN_PART(0)\n%s#endif\n"):format(described.reference) or "", "\n")
    local symbols = write_variants(tables, planned, is_located)
    util.append(tables.code, "#undef TUNED_OP\n\n")

    local row = describe_op(op, prefix, checks_itself)
    util.append(row, #tables.variants, #planned.entries, #tables.regions, #planned.regions,
        indexing(op))
    add_row(tables.ops, row)

    local indexes, serves = {}, serves_writer(tables, op)
    for _, entry in ipairs(planned.entries) do
        local variant, own = entry.variant, symbols[entry.variant.hash]
        indexes[entry] = add_row(tables.variants, {
            quote(plan.label(entry)), on(variant.arch, own.run), serves(entry),
            own.layout, entry.target and entry.target.index or -1,
            entry.probe and "TUNED_DEVICE" or "TUNED_HOST", entry.is_verified and 1 or 0,
            quote(table.concat(variant.features, " ")), braces(entry.probe or {}),
        })
    end
    if #planned.entries == 0 then
        add_row(tables.variants, NO_VARIANT)
    end
    write_regions(tables, planned, indexes)
end

---@param facts table<string, any>
---@param absent string
---@return string
local function identity(facts, absent)
    return braces(util.map(IDENTITY, function(key)
        return facts[key] and quote(tostring(facts[key])) or absent
    end))
end

---@param tables Tables
---@param target PlannedTarget
local function write_target(tables, target)
    local facts, is_device = target.facts, plan.is_device(target)
    local patterns = is_device and target.match or {}
    local first = #patterns > 0 and "tuned_baked_patterns + " .. #tables.patterns or "NULL"
    for _, pattern in ipairs(patterns) do
        table.insert(tables.patterns, "    " .. identity(pattern, "NULL") .. ",")
    end
    add_row(tables.targets, {
        quote(target.name), is_device and "TUNED_DEVICE" or "TUNED_HOST",
        on(not is_device and target.device.arch or nil, "1"), target.isa and 1 or 0,
        quote(is_device and "" or table.concat(target.device.features or {}, " ")),
        identity(is_device and facts or { name = facts.identity }, '""'), first, #patterns,
    })
end

local TABLES_OPENING = [[
/* ==== Which variant serves which call ==== */

#if TUNED_IS_IN_PART(0)

#if TUNED_PARTS > 1
%s#endif

%s]]

local TABLES = { { "patterns", "identity" }, { "ops", "op" }, { "targets", "target" },
    { "layouts", "layout" }, { "variants", "variant" }, { "regions", "region" },
    { "timings", "timing" } }

---@param contents Plan
---@param is_located boolean whether a compiler's errors should name the user's files
---@return string[] pieces of a text that may be many megabytes, and defines `tuned_baked`
---@return table[] sources of its layouts, in order
function catalog.write(contents, is_located)
    local tables = { code = {}, shared = {}, conditions = {}, turns = {}, layout_sources = {} }
    for _, kind in ipairs(TABLES) do
        tables[kind[1]] = {}
    end
    for _, target in ipairs(contents.targets) do
        write_target(tables, target)
    end
    for _, planned in ipairs(contents.ops) do
        write_op(tables, planned, is_located)
    end

    local parts, members = tables.code, {}
    parts[#parts + 1] = TABLES_OPENING:format(table.concat(tables.shared),
        table.concat(tables.conditions))
    for _, kind in ipairs(TABLES) do
        local rows, name = tables[kind[1]], "tuned_baked_" .. kind[1]
        members[#members + 1] = #rows > 0 and name or "NULL"
        parts[#parts + 1] = #rows > 0 and ("static const tuned_%s %s[] = {\n%s\n};\n\n"):format(
            kind[2], name, table.concat(rows, "\n")) or nil
    end
    parts[#parts + 1] = ("static const tuned_catalog tuned_baked = {\n    %s,\n    %d, %d};\n")
        :format(table.concat(members, ", ", 2), #tables.targets, #tables.variants)
    parts[#parts + 1] = "\n#endif\n"
    return parts, tables.layout_sources
end

return catalog
