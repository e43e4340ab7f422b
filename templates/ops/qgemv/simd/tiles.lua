-- For prompts. A slab of weights is decoded into the first cache, and the sums of a tile of rows
-- and tokens stay in registers across it. As in ggml, the K formats have one activation scale for a
-- block, which leaves one multiplication for each of the weights' scales.
local dots = require("files").load("qgemv/shared/dots.lua")
local formats = require("files").load("qgemv/shared/formats.lua")

---@type Template
return {
    needs = { "dot_i8" },
    arithmetic = "int8",
    specialise = { "format", "act" },
    suits = function(setting)
        return setting.shape.act == "q8" and setting.shape.batch >= 8
    end,
    helpers = { formats = formats, dots = dots },
    params = {
        tile_vectors = { 1, 2, 3, 4 },
        tile_batch = { 2, 3, 4, 5, 6, 8 },
        block_size = { 64, 128, 256, 512 },
        chunk_size = { 64, 128, 256, 512 },
    },
    constraints = {
        "tile_vectors * (2 * tile_batch + 1) < isa.registers",
        -- Picking lanes takes a register for each token, and blocks of 32 take two for the bias.
        "not isa.i8.dot_lane0 or tile_vectors * (2 * tile_batch + 1) + tile_batch"
            .. " + (formats.get(shape.format).values == 32 and 2 or 0) <= isa.registers",
        "tile_vectors * tile_batch >= 4",
    },
    default = function(setting)
        return { tile_vectors = 2, tile_batch = setting.isa.registers > 16 and 4 or 2,
            block_size = 256, chunk_size = 128 }
    end,
    starts = { { tile_vectors = 3, tile_batch = 4 }, { tile_batch = 6 }, { block_size = 128 } },
    layout = dots.layout,
}
