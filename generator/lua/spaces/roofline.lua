-- What `tune roofline` measures on a device.
local expander = require "expander"
local files = require "files"
local host = require "host" --[[@as Host]]
local models = require "models"
local ops = require "ops"
local util = require "util"

local roofline = {}

local MIB = 1 << 20
local SWEPT_COLUMNS = 2048

---@class Probe
---@field kind string as in the view `ceilings`
---@field level? string
---@field capacity? integer
---@field op string
---@field shape string

---@param device Device
---@return integer items enough parts to keep all of the device busy
local function items_for(device)
    return device.backend == "opencl" and 2048 * device.compute_units
        or 128 * math.ceil(device.threads / 8)
end

---@param device Device
---@param bytes number rounded down to what the op takes
---@param traffic number the least bytes for one call to read
---@return Probe
local function read_probe(device, bytes, traffic)
    local unit = bytes > MIB and MIB or 8192
    bytes = math.max(1, math.floor(bytes / unit)) * unit
    return { kind = "read", op = "read", shape = ("bytes=%d,passes=%d,items=%d"):format(
        bytes, math.ceil(traffic / bytes), items_for(device)) }
end

---Makes the probes' ops known, for the rest of the generator's life.
---@param device Device
---@return Probe[] probes memory's first
function roofline.probes(device)
    files.mount(host.built_in .. "/templates/common/roofline", "roofline")
    local on_host, threads = device.backend == "simd", device.threads or 1
    local wanted = math.max(512 * MIB, 8 * (device.l3 or 0))
    local bytes = math.min(wanted, device.memory // 8, device.max_alloc or wanted)
    local probes = { read_probe(device, bytes, 64 * MIB * threads) }
    local inner = 0
    for _, level in ipairs({ "l1", "l2", "l3" }) do
        local size = device[level] or 0
        local capacity = level == "l3" and size or size * threads
        if size > 0 and capacity > inner then
            probes[#probes + 1] = util.merge(read_probe(device, size / 2, 128 * MIB * threads),
                { level = level:upper(), capacity = capacity })
            inner = capacity
        end
    end
    local work = 3 << (on_host and 21 or device.type == "cpu" and 15 or 17)
    for _, kind in ipairs({ "f32", "f64", "int8" }) do
        if kind ~= "f64" or on_host or device.fp64 then
            probes[#probes + 1] = { kind = kind, op = "peak", shape = ("work=%d,items=%d,type=%s")
                :format(work, items_for(device), kind) }
        end
    end
    return probes
end

---@class SweptFormat
---@field format string
---@field weight_bytes number
---@field op string
---@field shape string
---@field small_shape string

---@param bytes integer of weights
---@return {formats: SweptFormat[], models: {name: string, weights: integer}[]}
function roofline.sweep(bytes)
    local all = util.map(ops.names(), function(name)
        return ops.get(name)
    end)
    local formats = util.map({ { "q8_0", 34 / 32 }, { "q4_0", 18 / 32 } }, function(format)
        local name, weight_bytes = table.unpack(format)
        local function call(rows)
            local found = assert(models.call_for(all, name, math.floor(rows), SWEPT_COLUMNS))
            return found.op, found.shape .. ",act=q8"
        end
        local op, shape = call(bytes / weight_bytes / SWEPT_COLUMNS)
        return { format = name, weight_bytes = weight_bytes, op = op, shape = shape,
            small_shape = select(2, call(1024)) }
    end)
    return { formats = formats, models = models.well_known }
end

---A reference for the op that tells how far a second variant's output is from the first's.
---@param name string
---@return string
function roofline.drift_reference(name)
    local own = ops.describe(name).reference:gsub("TUNED_OP%(check%)", "TUNED_OP(own_check)")
    return own .. expander.expand("roofline/drift.c.in", { output = #ops.get(name).tensors - 1 })
        .. "\n"
end

return roofline
