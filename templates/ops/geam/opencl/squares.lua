-- Each work-item turns a square of 16-byte vectors in its registers. No local memory.
local real = require("files").load("linalg/real.lua")

return real.template({
    params = { block_size = { 16, 32, 64, 128, 256 }, block_cols = { 2, 4, 8, 16, 32 } },
    constraints = { "block_size <= device.max_group", "block_cols <= block_size" },
    default = { block_size = 64, block_cols = 8 },
})
