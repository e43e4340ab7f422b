-- What tuning runs have found out about variants' answers, and so which calls each may serve.
local ops = require "ops"
local shapes = require "shapes"

local evidence = {}

---A verification, or a fault on a tuned shape, which has no signature.
---@class Finding
---@field hash string the variant's
---@field status string
---@field is_fault? boolean a wrong answer or a crash
---@field signature string? of the choices that it was verified on
---@field reference string? the hash of what judged it
---@field setup string
---@field device string
---@field model string

---@alias Evidence table<string, Finding[]> by hash, the oldest first

---Where a variant is to run. With a setup, only faults count against it from elsewhere.
---@alias Site {device: string?, model: string?, setup: string?}

---@alias Standing "verified"|"failed"|"unknown"

---@param findings Finding[] the oldest first
---@return Evidence
function evidence.index(findings)
    local by_hash = {}
    for _, finding in ipairs(findings) do
        by_hash[finding.hash] = by_hash[finding.hash] or {}
        table.insert(by_hash[finding.hash], finding)
    end
    return by_hash
end

---The latest finding decides, but one under another reference only stands in for having none. A
---verification runs every shape again that the variant had a fault on.
---@param known Evidence
---@param op Op
---@param variant Variant
---@param signature string
---@param site Site
---@return Standing
local function standing_for(known, op, variant, signature, site)
    local standing, reference = "unknown", ops.reference(op.name).hash
    for _, finding in ipairs(known[variant.hash] or {}) do
        local applies = (finding.signature or signature) == signature and (variant.backend == "simd"
            or finding.model == site.model or finding.device == site.device)
        local is_current = finding.reference == reference or finding.status == "crash"
        if applies and finding.status == "ok" then
            standing = is_current and finding.signature and "verified" or standing
        elseif applies and (finding.is_fault or (site.setup or finding.setup) == finding.setup) then
            standing = (is_current or standing == "unknown") and "failed" or standing
        end
    end
    return standing
end

---A variant's standing for a shape's choices. For a handle it is the worst over all its calls.
---@param known Evidence
---@param op Op
---@param variant Variant
---@param shape Shape
---@param site Site
---@return Standing
function evidence.standing(known, op, variant, shape, site)
    if variant.is_reference then
        return "verified"
    elseif not known[variant.hash] then
        return "unknown"
    end
    local worst = "verified"
    for _, call in ipairs(shapes.calls(op.name, shape.fields, variant.choices)) do
        local standing = standing_for(known, op, variant, call.signature, site)
        worst = (standing == "failed" or worst == "verified") and standing or worst
    end
    return worst
end

---The project's tests stand in for a tuning run, for what is built in and has not failed.
---@param variant Variant
---@param standing Standing
---@return boolean
function evidence.suffices(variant, standing)
    return standing == "verified" or standing == "unknown" and not variant.is_own
end

return evidence
