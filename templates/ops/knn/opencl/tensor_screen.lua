-- Tensor cores bound each group's merits.
local groups = require("files").load("knn/opencl/shared/groups.lua")

return groups.template("mma", {
    needs = { "mma_i8" },
    params = {
        block_size = { 64, 128, 256 },
        lanes_per_query = { 32, 64, 128, 256 },
        tile_queries = { 16, 32, 64, 128 },
        unroll = { 1, 2 },
        local_memory = { 1 },
    },
    default = function(setting)
        local many = setting.shape.queries > 32
        return { block_size = 128, lanes_per_query = many and 64 or 128,
            tile_queries = many and 64 or 16, unroll = 1 }
    end,
})
