-- Tensor cores bound each group's merits.
local groups = require("files").load("knn/opencl/shared/groups.lua")

return groups.template("mma", {
    needs = { "mma_i8" },
    params = {
        block_size = { 64, 128, 256 },
        lanes_per_query = { 32, 64, 128, 256 },
        tile_queries = { 8, 16, 32, 64, 128 },
        unroll = { 1, 2 },
        local_memory = { 1 },
    },
    constraints = { "tile_queries * planes >= 16 and tile_queries * planes <= 128" },
    default = function(setting)
        local queries, long = setting.shape.queries, setting.shape.dim >= groups.LONG
        local tile = queries > 32 and 64 or not long and 16
            or queries > 16 and 32 or queries > 8 and 16 or 8
        return { block_size = 128, lanes_per_query = tile == 64 and 64 or 128, tile_queries = tile,
            unroll = tile == 8 and 2 or 1 }
    end,
})
