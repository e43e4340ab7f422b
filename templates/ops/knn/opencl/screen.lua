-- Register tiles of int8 dot products bound each group's merits.
local groups = require("files").load("knn/opencl/shared/groups.lua")

return groups.template("tile", {
    needs = { "dot_i8" },
    params = {
        block_size = { 32, 64, 128, 256 },
        lanes_per_query = { 2, 4, 8, 16, 32, 64, 128, 256 },
        tile_rows = { 4, 8 },
        tile_queries = { 1, 2, 4, 8 },
        unroll = { 1, 2, 4 },
    },
    constraints = { "tile_queries * planes <= 8" },
    default = groups.default_tile,
})
