-- Each work-item turns a square of 16-byte vectors in its registers. No local memory.
local files = require "files"
local real = files.load("linalg/real.lua")
local scheduling = files.load("scheduling.lua")

return real.template({
    params = function(setting)
        -- Two squares are 32 registers already.
        return scheduling.params(setting.device, { block_size = { 16, 32, 64, 128, 256 },
            block_cols = { 2, 4, 8, 16, 32 }, registers = { 0 } })
    end,
    constraints = { "block_size <= device.max_group", "block_cols <= block_size" },
    -- With nothing to turn, staging is of no use, and vectors are faster from the cache.
    leads = function(shape, device)
        return real.is_discrete(device)
            and (shape.ta + shape.tb == 0 or shape.m == 1 or shape.n == 1)
    end,
    default = function(setting)
        return real.is_discrete(setting.device) and { block_size = 128, block_cols = 32 }
            or { block_size = 64, block_cols = 8 }
    end,
})
