-- A header's defaults: the untuned variants that serve the calls that no winner does.
local families = require "families"
local files = require "files"
local ops = require "ops"
local shapes = require "shapes"
local util = require "util"
local variants = require "variants"
local vocabularies = require "vocabularies"

local defaults = {}

local MODEST_CACHES = { l1 = 32 << 10, l2 = 256 << 10, l3 = 2 << 20 }

---@class Default
---@field variant Variant
---@field shapes Shape[] one for each combination of choices whose default it is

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

---Chooses defaults, and writes each once.
---@class Chooser
---@field op Op
---@field admits Admits
---@field written table<string, Default>
---@field chosen Default[]
local Chooser = {}
Chooser.__index = Chooser

---@param op Op
---@param admits Admits
---@return Chooser
local function new_chooser(op, admits)
    return setmetatable({ op = op, admits = admits, written = {}, chosen = {} }, Chooser)
end

---The default of the first template and vocabulary that has one which is admitted.
---@param shape Shape
---@param guises Device[]
---@return Default?
function Chooser:find(shape, guises)
    for _, device in ipairs(guises) do
        for _, family in ipairs(families.select(self.op, shape.fields, device, {})) do
            local point = family:nearest()
            local key = point and table.concat({ family.template.name, util.assignments(point),
                util.assignments(family:choices()) }, " ")
            if point and key then
                self.written[key] = self.written[key]
                    or { variant = variants.write(family, point), shapes = {} }
                if self.admits(self.written[key].variant, shape) then
                    return self.written[key]
                end
            end
        end
    end
end

---@param default Default?
---@param shape Shape
function Chooser:choose(default, shape)
    if default then
        self.chosen[#self.chosen + 1] = #default.shapes == 0 and default or nil
        table.insert(default.shapes, shape)
    end
end

---The defaults of one device, or of the best instructions of one processor.
---@param op Op
---@param wanted Shape[]
---@param device Device
---@param admits Admits
---@return Default[]
function defaults.of_device(op, wanted, device, admits)
    local chooser = new_chooser(op, admits)
    local guises = device.backend == "simd" and any_processor_like(device) or { device }
    for _, shape in ipairs(wanted) do
        chooser:choose(chooser:find(shape, guises), shape)
    end
    return chooser.chosen
end

---The defaults of every instruction set, the best first.
---@param op Op
---@param admits Admits
---@param processor Device? only those that it can run
---@return Default[]
function defaults.of_processors(op, admits, processor)
    local chooser, wanted = new_chooser(op, admits), shapes.choices(op.name)
    for _, isa in ipairs(vocabularies.all("simd")) do
        local counts = not processor or vocabularies.runs_on(isa, processor)
        for _, shape in ipairs(counts and wanted or {}) do
            local default = chooser:find(shape, any_processor_like(isa))
            -- A processor with a lesser vocabulary's default gets it in that vocabulary's turn.
            chooser:choose(default and default.variant.params.isa == isa.name and default or nil,
                shape)
        end
    end
    return chooser.chosen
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
    local found = device.backend == "simd" and defaults.of_processors(op, admits, device)
        or defaults.of_device(op, shapes.choices(name), device, admits)
    return util.map(found, function(default)
        return default.variant.is_own and not default.variant.is_reference and default or nil
    end)
end

return defaults
