-- One launch that reads both operands where they lie, for small products and for few rows.
local files = require "files"
local real = files.load("linalg/real.lua")
local scheduling = files.load("scheduling.lua")
local sizes = files.load("gemm/opencl/shared/sizes.lua")

return real.template({
    source = "../gemm/opencl/direct.c.in",
    params = function(setting)
        return scheduling.params(setting.device, {
            tile_rows = { 1, 2, 4, 8 },
            block_cols = { 2, 4, 8, 16, 32, 64 },
            -- The work-items that share each dot product. More than one meet in local memory.
            lanes_per_sum = { 1, 4, 16, 64 },
        })
    end,
    constraints = {
        "block_cols * lanes_per_sum >= 16",
        -- A square of b and the pointers leave no room for more sums.
        "registers ~= 32 or tile_rows == 1",
        "block_cols * lanes_per_sum <= math.min(device.max_group, 512)",
        "block_cols * lanes_per_sum * tile_rows * 16 <= device.local_memory",
    },
    leads = sizes.wants_direct,
    default = function(setting)
        local shape = setting.shape
        local short = math.min(shape.m, shape.n)
        if not real.is_discrete(setting.device) then
            return { tile_rows = short == 1 and 1 or 4, block_cols = 32, lanes_per_sum = 1 }
        elseif shape.k <= 32 then
            return { tile_rows = 8, block_cols = 32, lanes_per_sum = 1 }
        elseif short == 1 or shape.k > (short <= 8 and 128 or 1024) then
            return { tile_rows = short == 1 and 1 or 4, block_cols = 4, lanes_per_sum = 64 }
        end
        return { tile_rows = 4, block_cols = 8, lanes_per_sum = 16 }
    end,
    starts = function(setting)
        return { { tile_rows = 4, block_cols = 16, lanes_per_sum = 16 },
            real.is_discrete(setting.device) and { block_cols = 8, lanes_per_sum = 16 }
                or { tile_rows = 2, block_cols = 64 } }
    end,
})
