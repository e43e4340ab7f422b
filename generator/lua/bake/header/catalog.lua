-- Writes a plan's fragments, and the tables of dispatch/catalog.h that point to them.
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

---Each member is a list of C text.
---@alias Tables table<string, string[]>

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

---The variants that read one layout, or all those of an op without prepare.
---@class LayoutGroup
---@field arch string? where all of them have one
---@field variants Variant[]

---@param planned PlannedOp
---@return LayoutGroup[]
local function group_by_layout(planned)
    local groups, by_layout, seen = {}, {}, {}
    for _, entry in ipairs(planned.entries) do
        local variant, key = entry.variant, entry.variant.layout_hash or ""
        if not by_layout[key] then
            by_layout[key] = { arch = variant.arch, variants = {} }
            groups[#groups + 1] = by_layout[key]
        end
        if not seen[variant.hash] then
            seen[variant.hash] = true
            table.insert(by_layout[key].variants, variant)
            by_layout[key].arch = by_layout[key].arch == variant.arch and variant.arch or nil
        end
    end
    return groups
end

---@param tables Tables
---@param planned PlannedOp
---@param is_located boolean
---@return table<string, {prefix: string, layout: integer}> symbols by hash
local function write_variants(tables, planned, is_located)
    local symbols, count = {}, 0
    for number, group in ipairs(group_by_layout(planned)) do
        local prefix = ("tuned_%s_layout%d_"):format(planned.op.name, number)
        local first = group.variants[1]
        local layout = first.layout_text and add_row(tables.layouts, {
            on(group.arch, prefix .. "prepare"), on(group.arch, prefix .. "release"),
            first.recovers and on(group.arch, prefix .. "recover") or "0",
        }) or -1
        local opening, closing = section(group.arch, "TUNED_L", prefix)
        util.append(tables.code, opening,
            is_located and first.located_layout or first.layout_text or "")
        for _, variant in ipairs(group.variants) do
            count = count + 1
            local own = ("tuned_%s_variant%d_"):format(planned.op.name, count)
            local before, after = section(variant.arch ~= group.arch and variant.arch or nil,
                "TUNED_V", own)
            symbols[variant.hash] = { prefix = own, layout = layout }
            util.append(tables.code, "\n", before, is_located and variant.located or variant.text,
                after)
        end
        util.append(tables.code, closing, "\n")
    end
    return symbols
end

---@param op Op
---@param entry Entry
---@return string condition C that holds for the choices that the entry serves
local function served_condition(op, entry)
    local cases, is_all = {}, true
    for _, shape in ipairs(shapes.choices(op.name, nil, entry.variant.choices)) do
        if entry.serves[shape.signature] then
            cases["(" .. variants.condition(op, shapes.deciding_choices(op, shape.fields)) .. ")"] =
                true
        else
            is_all = false
        end
    end
    return is_all and variants.condition(op, entry.variant.choices)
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
            util.append(tables.code, SERVES:format(names[condition], condition))
        end
        return names[condition]
    end
end

---@param milliseconds number?
---@return string
local function number(milliseconds)
    return ("%.6g"):format(math.max(0, math.min(milliseconds or 0, 1e30)))
end

---A time with the tensors on the device, and what moving them from and to the host adds.
---@param point Point
---@param time Measured
---@return number run_ms
---@return number transfer_ms
local function split(point, time)
    if not plan.is_device(point.target) then
        return time.time_ms, 0
    end
    local transfer = (time.write_ms or point.winner.write_ms or 0)
        + (time.read_ms or point.winner.read_ms or 0)
    if point.winner.residence == "device" then
        return time.time_ms, transfer
    end
    local run = math.min(time.kernel_ms or math.max(time.time_ms - transfer, time.time_ms / 10),
        time.time_ms)
    return run, time.time_ms - run
end

---@param tables Tables
---@param planned PlannedOp
---@param indexes table<Entry, integer>
local function write_points(tables, planned, indexes)
    for _, point in ipairs(planned.points) do
        local cpu = point.cpu or {}
        add_row(tables.points, { braces(point.winner.parsed.values), point.target.index,
            #tables.timings, #point.timings, number(cpu.time_ms), number(cpu.prepare_ms) })
        for _, timing in ipairs(point.timings) do
            local run, transfer = split(point, timing.time)
            add_row(tables.timings, { indexes[timing.entry], number(run), number(transfer),
                number(timing.time.prepare_ms) })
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

---Dispatch tells ops apart by their first rows, so one that nothing serves still has one.
local NO_VARIANT = { '"none"', 0, 0, -1, -1, "TUNED_HOST", 1, 0, '""', '""', "{0}" }

---@param tables Tables
---@param planned PlannedOp
---@param is_located boolean
local function write_op(tables, planned, is_located)
    local op, described = planned.op, ops.describe(planned.op.name)
    local prefix = ("tuned_%s_op_"):format(op.name)
    local checks_itself = false
    for _, entry in ipairs(planned.entries) do
        checks_itself = checks_itself or entry.probe ~= nil
    end
    util.append(tables.code, ("/* ==== %s ==== */\n\n#define TUNED_OP(name) %s##name\n"):format(
        op.name, prefix), described.contract)
    util.append(tables.code, checks_itself and "\n" .. described.reference or "", "\n")
    local symbols = write_variants(tables, planned, is_located)
    util.append(tables.code, "#undef TUNED_OP\n\n")

    local row = describe_op(op, prefix, checks_itself)
    util.append(row, #tables.variants, #planned.entries, #tables.points, #planned.points)
    add_row(tables.ops, row)

    local indexes, serves = {}, serves_writer(tables, op)
    for _, entry in ipairs(planned.entries) do
        local variant, own = entry.variant, symbols[entry.variant.hash]
        indexes[entry] = add_row(tables.variants, {
            quote(plan.label(entry)), on(variant.arch, own.prefix .. "run"), serves(entry),
            own.layout, entry.target and entry.target.index or -1,
            entry.probe and "TUNED_DEVICE" or "TUNED_HOST", entry.is_default and 1 or 0,
            entry.is_verified and 1 or 0, quote(tostring(variant.params.isa)),
            quote(table.concat(variant.features, " ")), braces(entry.probe or {}),
        })
    end
    if #planned.entries == 0 then
        add_row(tables.variants, NO_VARIANT)
    end
    write_points(tables, planned, indexes)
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
        on(not is_device and target.device.arch or nil, "1"),
        quote(is_device and "" or table.concat(target.device.features or {}, " ")),
        identity(is_device and facts or { name = facts.identity }, '""'), first, #patterns,
    })
end

local TABLES = { { "patterns", "identity" }, { "ops", "op" }, { "targets", "target" },
    { "layouts", "layout" }, { "variants", "variant" }, { "points", "point" },
    { "timings", "timing" } }

---@param contents Plan
---@param is_located boolean whether a compiler's errors should name the user's files
---@return string[] pieces of a text that may be many megabytes, and ends by defining `tuned_baked`
function catalog.write(contents, is_located)
    local tables = { code = {} }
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
    parts[#parts + 1] = "/* ==== What was tuned ==== */\n\n"
    for _, kind in ipairs(TABLES) do
        local rows, name = tables[kind[1]], "tuned_baked_" .. kind[1]
        members[#members + 1] = #rows > 0 and name or "NULL"
        parts[#parts + 1] = #rows > 0 and ("static const tuned_%s %s[] = {\n%s\n};\n\n"):format(
            kind[2], name, table.concat(rows, "\n")) or nil
    end
    parts[#parts + 1] = ("static const tuned_catalog tuned_baked = {\n    %s,\n    %d, %d, %d};\n")
        :format(table.concat(members, ", ", 2), #tables.targets, #tables.variants, #tables.points)
    return parts
end

return catalog
