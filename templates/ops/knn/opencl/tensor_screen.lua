-- Tensor cores bound each group's merits.
local groups = require("files").load("knn/opencl/shared/groups.lua")

return groups.template("mma", {
    needs = { "mma_i8" },
    params = {
        block_size = { 32, 64, 128, 256 },
        lanes_per_query = { 32, 64, 128, 256 },
        tile_queries = { 8, 16, 32, 64, 128 },
        unroll = { 1, 2, 4 },
        local_memory = { 1 },
    },
    constraints = { "tile_queries * planes >= 16 and tile_queries * planes <= 128" },
    default = function(setting)
        local queries = setting.shape.queries
        local tile = queries > 128 and 64 or queries > 32 and 32 or queries > 8 and 16 or 8
        return { block_size = 128, lanes_per_query = 128, tile_queries = tile, unroll = 1,
            planes = tile <= 16 and 2 or 1 }
    end,
})
