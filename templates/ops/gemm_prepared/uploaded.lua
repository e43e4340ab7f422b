local files = require "files"
local real = files.load("linalg/real.lua")
local util = require "util"

-- 16 lanes of 16 bytes in f32. Every template has the same width, so that they can share a handle.
local STRIP_COLS = 64

---@param values Values
---@return string name
---@return Values
local function layout(values)
    return "uploaded", { type = values.type, strip_cols = values.strip_cols or 0 }
end

---One of gemm's OpenCL templates, reading a b that is already on the device.
---@param name string
---@param reads_strips string? the condition on which it can read b packed in strips
---@return Template
local function template(name, reads_strips)
    local own = util.merge(files.load(("gemm/opencl/%s.lua"):format(name)), { layout = layout })
    return not reads_strips and own or util.merge(own, {
        params = function(setting)
            -- Tensor cores read plain rows, and their templates have to share a handle too.
            local widths = real.is_discrete(setting.device) and { 0 } or { 0, STRIP_COLS }
            return util.merge(util.resolve(own.params, setting), { strip_cols = widths })
        end,
        constraints = { "strip_cols == 0 or " .. reads_strips, table.unpack(own.constraints) },
        default = function(setting)
            return util.merge(util.resolve(own.default, setting), { strip_cols = STRIP_COLS })
        end,
    })
end

return { template = template }
