-- Register tiles of float32 find each group's best merit, and the best k groups are then searched.
local groups = require("files").load("knn/opencl/shared/groups.lua")

return groups.template(false, {
    params = {
        block_size = { 32, 64, 128, 256 },
        lanes_per_query = { 2, 4, 8, 16, 32, 64, 128, 256 },
        tile_rows = { 2, 4, 8 },
        tile_queries = { 1, 2, 4, 8 },
        unroll = { 1, 2, 4 },
    },
    default = groups.default_tile,
})
