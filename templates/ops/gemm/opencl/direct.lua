-- One launch that reads both operands where they lie, for small products and for few rows.
local real = require("files").load("linalg/real.lua")

return real.template({
    source = "../gemm/opencl/direct.c.in",
    params = {
        tile_rows = { 1, 2, 4, 8 },
        block_cols = { 2, 4, 8, 16, 32, 64 },
        -- The work-items that share each dot product. More than one meet in local memory.
        lanes_per_sum = { 1, 4, 16, 64 },
    },
    constraints = {
        "block_cols * lanes_per_sum >= 16",
        "block_cols * lanes_per_sum <= math.min(device.max_group, 512)",
        "block_cols * lanes_per_sum * tile_rows * 16 <= device.local_memory",
    },
    starts = { { tile_rows = 4, block_cols = 16, lanes_per_sum = 16 } },
    default = function(setting)
        return real.is_discrete(setting.device)
                and { tile_rows = 4, block_cols = 4, lanes_per_sum = 64 }
            or { tile_rows = 4, block_cols = 32, lanes_per_sum = 1 }
    end,
})
