-- Generates stored winners again from the local templates, and admits those that may ship.
local devices = require "devices"
local evidence = require "evidence"
local shapes = require "shapes"
local util = require "util"
local variants = require "variants"

local winners = {}

---A variant's times on one shape.
---@class Measured
---@field variant string its hash
---@field time_ms number as it is ranked
---@field measured_ms number
---@field prepare_ms? number
---@field write_ms? number
---@field kernel_ms? number
---@field read_ms? number

---A row of store_winners.
---@class Winner : Measured
---@field target string
---@field backend Backend
---@field device string
---@field model string
---@field machine string
---@field setup string
---@field driver string
---@field compiler string
---@field flags string
---@field threads integer
---@field facts table<string, any>
---@field profile? {match: table<string, string>[]?}
---@field op string
---@field shape string
---@field data? string the hash of the user's files
---@field command string of the run that timed it
---@field cache string
---@field residence string
---@field weight number 0 for a drawn shape
---@field stale boolean
---@field is_built_in? boolean whether it is among the results that come with `tune`
---@field template string
---@field params Values
---@field default_ms? number
---@field times Measured[] of its default and the other winners, the fastest first
---@field fields Values set on admission, like the next
---@field parsed Shape

---A winner's variant, with the calls that it may serve.
---@class Admitted
---@field variant Variant
---@field serves table<string, Shape> by signature
---@field is_verified boolean false if it is only trusted, as a default is
---@field is_timed boolean false if its text has changed since

---A winner that does not ship.
---@class Lapse
---@field winner Winner
---@field cause "shape"|"template"|"unverified"|"failed"

---@class Admission
---@field winners Winner[] with the hashes that their variants have now
---@field admitted table<string, Admitted> by those hashes
---@field lapses Lapse[]

---@param op Op
---@param winner Winner
---@param known Evidence
---@return Admitted|string admitted or the cause of a lapse
local function admit(op, winner, known)
    local device = devices.decode(winner.facts)
    local variant = variants.renew(op.name, winner.fields, device, winner)
    if not variant then
        return "template"
    end
    local own = evidence.standing(known, op, variant, winner.parsed, winner)
    if not evidence.suffices(variant, own) then
        return own == "failed" and "failed" or "unverified"
    end
    local serves = {}
    for _, shape in ipairs(variants.reach(op.name, winner.fields, device, variant)) do
        local standing = evidence.standing(known, op, variant, shape, winner)
        serves[shape.signature] = (standing == "verified" or standing == own) and shape or nil
    end
    return { variant = variant, serves = serves, is_verified = own == "verified",
        is_timed = variant.hash == winner.variant }
end

---@param cells any[] as store_add_times gives them, with holes
---@param rename fun(hash: string): string?
---@return Measured[]
local function named_times(cells, rename)
    local times, at = {}, 1
    while cells[at] do
        local time = { variant = rename(cells[at]) }
        time.time_ms, time.measured_ms, time.prepare_ms = table.unpack(cells, at + 1, at + 3)
        time.write_ms, time.kernel_ms, time.read_ms = table.unpack(cells, at + 4, at + 6)
        times[#times + 1] = time.variant and time or nil
        at = at + 7
    end
    return times
end

---Parses the stored shapes. Where an op has gained a field, a shape that was tuned since then
---replaces the one that lacks it.
---@param op Op
---@param rows Winner[]
---@param lapses Lapse[]
---@return Winner[]
local function with_shapes(op, rows, lapses)
    local stored = {}
    for _, row in ipairs(rows) do
        stored[row.shape] = true
    end
    return util.map(rows, function(row)
        local ok, shape = pcall(shapes.parse, op.name, row.shape)
        if not ok then
            lapses[#lapses + 1] = { winner = row, cause = "shape" }
        elseif shape.text == row.shape or not stored[shape.text] then
            row.shape, row.fields, row.parsed = shape.text, shape.fields, shape
            return row
        end
    end)
end

---@param admitted Admitted
---@param signatures table<string, boolean>
---@return boolean
local function serves_any(admitted, signatures)
    for signature in pairs(signatures) do
        if admitted.serves[signature] then
            return true
        end
    end
    return false
end

---A winner of other choices ships only if it serves wanted ones that have none of their own.
---@param op Op
---@param rows Winner[] of that op on one target
---@param known Evidence
---@param wanted Shape[] one for each combination of choices
---@return Admission
function winners.admit(op, rows, known, wanted)
    local lapses, outcomes, admitted, renamed, is_wanted = {}, {}, {}, {}, {}
    rows = with_shapes(op, rows, lapses)
    for _, shape in ipairs(wanted) do
        is_wanted[shape.signature] = true
    end
    local untuned = util.merge(is_wanted)
    for _, row in ipairs(rows) do
        untuned[row.parsed.signature] = nil
    end
    local shipped = util.map(rows, function(row)
        local is_own = is_wanted[row.parsed.signature]
        if not is_own and not next(untuned) then
            return nil
        end
        local key = table.concat({ row.variant, row.setup, row.parsed.signature }, " ")
        outcomes[key] = outcomes[key] or admit(op, row, known)
        local outcome = outcomes[key]
        if type(outcome) == "string" then
            lapses[#lapses + 1] = is_own and { winner = row, cause = outcome } or nil
            return nil
        elseif not is_own and not serves_any(outcome, untuned) then
            return nil
        end
        local hash = outcome.variant.hash
        admitted[hash] = admitted[hash] or outcome
        admitted[hash].serves[row.parsed.signature] = row.parsed
        renamed[row.variant], row.variant = hash, hash
        return row
    end)
    for _, row in ipairs(shipped) do
        row.times = named_times(row.times, function(hash)
            local other = admitted[renamed[hash]]
            return not other and hash or other.serves[row.parsed.signature] and renamed[hash] or nil
        end)
    end
    return { winners = shipped, admitted = admitted, lapses = lapses }
end

return winners
