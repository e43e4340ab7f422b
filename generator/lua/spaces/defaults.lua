-- A header's defaults: the few untuned variants that serve the calls that no winner does.
local boxes = require "boxes"
local cells = require "cells"
local families = require "families"
local files = require "files"
local host = require "host" --[[@as Host]]
local multiples = require "multiples"
local ops = require "ops"
local rule = require "rule"
local shapes = require "shapes"
local util = require "util"
local variants = require "variants"
local vocabularies = require "vocabularies"

local defaults = {}

local MODEST_CACHES = { l1 = 32 << 10, l2 = 256 << 10, l3 = 2 << 20 }

---How many defaults each combination of choices may have, and in how many regions. Each costs
---compile time, but an OpenCL variant is mostly text, so an op with few combinations affords more.
---@param op Op
---@param device Device
---@return integer variants
---@return integer regions
local function limits(op, device)
    if device.backend == "simd" then
        return 3, 16
    elseif #shapes.choices(op.name) > 8 then
        return 4, 16
    end
    return 12, 64
end

---A point that a template gives for some shape.
---@class Proposal
---@field key string
---@field family Family
---@field point Values
---@field variant? Variant once it is needed

---@class DefaultRegion
---@field shape Shape its choices
---@field box Box
---@field options {variant: Variant, slowdown: number}[] the best, then one for each other layout

---@class Default
---@field variant Variant
---@field shapes Shape[] one for each combination of choices in which it has a region

---Whether a variant may serve a shape's choices.
---@alias Admits fun(variant: Variant, shape: Shape): boolean

---A processor's default runs on any with its instructions, so the caches are unknown. Constraints
---that need them get modest ones.
---@param processor {arch: string?, features: string[]?}
---@return Device[] guises to try in turn
local function any_processor_like(processor)
    local device = { backend = "simd", arch = processor.arch, features = processor.features,
        name = "", vendor = "", memory = 1 << 30, threads = 1, l1 = 0, l2 = 0, l3 = 0 }
    return { device, util.merge(device, MODEST_CACHES) }
end

---A guess at how much slower a proposal is where another is the default. It orders the stand-ins,
---and stays below the slowdown of having none.
---@param proposal Proposal
---@param default Proposal
---@return number
local function slowdown(proposal, default)
    if proposal.family.template ~= default.family.template then
        return 3
    end
    local steps = 0
    for _, name in ipairs(util.keys(default.point)) do
        local own, other = proposal.point[name], default.point[name]
        local are_sizes = math.type(own) and math.type(other) and own > 0 and other > 0
        steps = steps
            + (own == other and 0 or are_sizes and math.abs(math.log(own / other, 2)) or 1)
    end
    return 3 - 20 / (10 + steps)
end

---Chooses an op's defaults, and writes each once.
---@class Chooser
---@field op Op
---@field admits Admits
---@field proposals table<string, Proposal>
local Chooser = {}
Chooser.__index = Chooser

---@param op Op
---@param admits Admits
---@return Chooser
local function new_chooser(op, admits)
    return setmetatable({ op = op, admits = admits, proposals = {} }, Chooser)
end

---The default of the first template and vocabulary that has one which is not refused.
---@param fields Values
---@param templates Template[]
---@param guises Device[]
---@param refused table<string, boolean> by key
---@return Proposal?
function Chooser:propose(fields, templates, guises, refused)
    for _, device in ipairs(guises) do
        for _, template in ipairs(families.ranked(templates, fields, device)) do
            for _, family in ipairs(families.of(template, fields, device)) do
                local point = family:nearest()
                local key = point and table.concat({ template.name, util.assignments(point),
                    util.assignments(family:choices()) }, " ")
                if key and not refused[key] then
                    self.proposals[key] = self.proposals[key]
                        or { key = key, family = family, point = point }
                    return self.proposals[key]
                end
            end
        end
    end
end

---@param cell Cell
---@param proposals Proposal[]
---@return Losses
local function losses_in(cell, proposals)
    local losses = {}
    for _, proposal in ipairs(proposals) do
        losses[proposal.key] = rule.loss(slowdown(proposal, cell.value), proposal == cell.value)
    end
    return losses
end

---The templates' defaults over the op's ranges, and the few that stand in best for them all.
---@param shape Shape
---@param device Device
---@param refused table<string, boolean>
---@return Cell[] grid
---@return Proposal[] kept
function Chooser:survey(shape, device, refused)
    local guises = device.backend == "simd" and any_processor_like(device) or { device }
    local templates, distinct = families.templates(self.op, device.backend), {}
    local grid = cells.divide(self.op, shape.fields, function(fields)
        return self:propose(fields, templates, guises, refused)
    end)
    for _, cell in ipairs(grid) do
        distinct[#distinct + 1] = not util.find(distinct, cell.value) and cell.value or nil
    end
    local kept = rule.select(util.map(grid, function(cell)
        return { weight = cell.weight, losses = losses_in(cell, distinct) }
    end), (limits(self.op, device)))
    return grid, util.map(kept, function(key)
        return self.proposals[key]
    end)
end

---@param grid Cell[]
---@param decisions table<string, Proposal[]> the options of each
---@param device Device
---@return Leaf[]
function Chooser:fit(grid, decisions, device)
    local _, most = limits(self.op, device)
    local samples = util.map(grid, function(cell)
        local sample = util.merge(cell, { decisions = {} })
        for decision, proposals in pairs(decisions) do
            sample.decisions[decision] = losses_in(cell, proposals)
        end
        return sample
    end)
    return #samples > 0 and rule.fit(samples, boxes.sizes(self.op), most) or {}
end

---Like `survey`, but what it keeps is written and admitted. The next template's default takes the
---place of one that is not.
---@param shape Shape
---@param device Device
---@return Cell[] grid
---@return Proposal[] kept
function Chooser:admitted(shape, device)
    local refused = {}
    while true do
        local grid, kept = self:survey(shape, device, refused)
        local is_whole = true
        for _, proposal in ipairs(kept) do
            proposal.variant = proposal.variant or variants.write(proposal.family, proposal.point)
            refused[proposal.key] = not self.admits(proposal.variant, shape)
            is_whole = is_whole and not refused[proposal.key]
        end
        if is_whole then
            return grid, kept
        end
    end
end

---A handle keeps its layout, so every region has a variant for each of those that are kept.
---@param shape Shape
---@param device Device
---@return DefaultRegion[]
function Chooser:regions(shape, device)
    local grid, kept = self:admitted(shape, device)
    local decisions = { best = kept }
    for _, proposal in ipairs(self.op.prepared and kept or {}) do
        local layout = proposal.variant.layout_hash --[[@as string]]
        decisions[layout] = decisions[layout] or {}
        table.insert(decisions[layout], proposal)
    end
    return util.map(self:fit(grid, decisions, device), function(leaf)
        local best = self.proposals[leaf.picks.best]
        local options = { { variant = best.variant, slowdown = 1 } }
        for _, decision in ipairs(util.keys(leaf.picks)) do
            local other = self.proposals[leaf.picks[decision]]
            options[#options + 1] = other.variant.layout_hash ~= best.variant.layout_hash
                and { variant = other.variant, slowdown = slowdown(other, best) } or nil
        end
        local laxest = multiples.laxest(best.family, best.point)
        laxest = laxest and variants.write(best.family, laxest)
        options[#options + 1] = laxest and self.admits(laxest, shape)
            and { variant = laxest, slowdown = 2 } or nil
        return { shape = shape, box = leaf.box, options = options }
    end)
end

---The kinds of call, such as one token and a prompt, for which the templates want other defaults.
---@param op Op
---@param shape Shape with the choices
---@param device Device
---@return Box[][] classes each with its boxes; together they hold every shape
function defaults.classes(op, shape, device)
    local chooser, classes, by_key = new_chooser(op, error), {}, {}
    local typical = shapes.parse(op.name, shape.choices)
    local grid, kept = chooser:survey(typical, device, {})
    for _, leaf in ipairs(chooser:fit(grid, { best = kept }, device)) do
        if not by_key[leaf.picks.best] then
            by_key[leaf.picks.best] = {}
            classes[#classes + 1] = by_key[leaf.picks.best]
        end
        table.insert(by_key[leaf.picks.best], leaf.box)
    end
    return #classes > 0 and classes or { { boxes.ALL } }
end

---@param op Op
---@param wanted Shape[] one for each combination of choices
---@param device Device
---@param admits Admits
---@return DefaultRegion[]
function defaults.of_device(op, wanted, device, admits)
    local chooser, regions = new_chooser(op, admits), {}
    for _, shape in ipairs(wanted) do
        util.append(regions, table.unpack(chooser:regions(shape, device)))
    end
    return regions
end

---@param regions DefaultRegion[]
---@return Default[]
function defaults.variants_of(regions)
    local list, by_hash = {}, {}
    for _, region in ipairs(regions) do
        for _, option in ipairs(region.options) do
            local hash = option.variant.hash
            if not by_hash[hash] then
                by_hash[hash] = { variant = option.variant, shapes = {} }
                list[#list + 1] = by_hash[hash]
            end
            if not util.find(by_hash[hash].shapes, region.shape) then
                table.insert(by_hash[hash].shapes, region.shape)
            end
        end
    end
    return list
end

---@param isa Vocabulary
---@return Device processor one with just its instructions
function defaults.processor_of(isa)
    return any_processor_like(isa)[1]
end

---The defaults of several instruction sets. One has none for the choices where it would only repeat
---those of a lesser set among them.
---@param op Op
---@param wanted Shape[]
---@param isas Vocabulary[]
---@param admits Admits
---@return DefaultRegion[][] regions for each of `isas`
function defaults.of_processors(op, wanted, isas, admits)
    local chooser = new_chooser(op, admits)
    return util.map(isas, function(isa)
        local regions = {}
        for _, shape in ipairs(wanted) do
            local own = chooser:regions(shape, defaults.processor_of(isa))
            local adds = false
            for _, default in ipairs(defaults.variants_of(own)) do
                local name = default.variant.params.isa
                adds = adds or name == isa.name or not util.find(util.names(isas), name)
            end
            util.append(regions, table.unpack(adds and own or {}))
        end
        return regions
    end)
end

---The op's reference function as a variant that runs anywhere, if it has one.
---@param op Op
---@return Variant?
function defaults.reference(op)
    local template = families.reference(op)
    local family = template and families.of(template, {}, any_processor_like({})[1])[1]
    return family and variants.write(family, assert(family:nearest()))
end

---The defaults that a tuning run on this device has to verify before they can ship.
---@param name string of the op
---@param device Device
---@param refused table<string, boolean> by hash, or by hash and signature, those that have failed
---@return Default[]
function defaults.to_verify(name, device, refused)
    if not files.has_mounts() then
        return {}
    end
    local function admits(variant, shape)
        return not refused[variant.hash] and not refused[variant.hash .. shape.signature]
    end
    local op = ops.get(name)
    local wanted, regions = shapes.choices(name), {}
    local isas = util.map(vocabularies.all("simd"), function(isa)
        return vocabularies.runs_on(isa, device) and isa or nil
    end)
    for _, own in ipairs(device.backend == "simd"
        and host.unwatched(defaults.of_processors, op, wanted, isas, admits)
        or { host.unwatched(defaults.of_device, op, wanted, device, admits) }) do
        util.append(regions, table.unpack(own))
    end
    return util.map(defaults.variants_of(regions), function(default)
        return default.variant.is_own and not default.variant.is_reference and default or nil
    end)
end

return defaults
