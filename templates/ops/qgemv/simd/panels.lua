-- Each lane of a vector is a row. A group of weights is decoded into registers once and multiplied
-- by every token of a block, with int8 dot products, so that one loop serves decoding and prompts.
local dots = require("files").load("qgemv/shared/dots.lua")
local formats = require("files").load("qgemv/shared/formats.lua")

---@type Template
return {
    needs = { "dot_i8" },
    arithmetic = "int8",
    specialise = { "format" },
    helpers = { formats = formats, dots = dots },
    params = function(setting)
        local threads = { 0 }
        for _, count in ipairs({ 4, 6, 8, 12, 16, 24, 32, 48, 64 }) do
            threads[#threads + 1] = count < setting.device.threads and count or nil
        end
        return {
            tile_vectors = { 1, 2, 3, 4 },
            unroll = { 1, 2, 3, 4, 6, 8 },
            block_size = { 16, 32, 64, 128 },
            chunk_size = { 128, 512, 2048 },
            prefetch = { 0, 512, 1024, 2048, 4096 },
            threads = threads,
        }
    end,
    constraints = {
        "8 * tile_vectors <= isa.registers",
        "tile_vectors * unroll <= 12",
        -- These two shape the loop over tokens, which a batch of one does not have.
        "shape.batch > 1 or unroll <= 2 and block_size == 64",
    },
    default = function(setting)
        -- Only a dot product of one instruction makes chains long enough to need interleaving.
        -- A block's converted halves leave no registers for that.
        local isa, format = setting.isa, formats.get(setting.shape.format --[[@as string]])
        local interleaves = isa.i8.dot_registers == 0 and not dots.keeps_halves(format, isa)
        return { tile_vectors = isa.registers // 16, unroll = interleaves and 2 or 1,
            block_size = 64, chunk_size = 512, prefetch = 2048, threads = 0 }
    end,
    starts = function(setting)
        -- Picking lanes takes a register for each token, so larger tiles would spill.
        local starts = setting.isa.i8.dot_lane0 and { { tile_vectors = 1, unroll = 4 } } or {
            { unroll = 4 },
            { unroll = 6 },
            { tile_vectors = 4, prefetch = 1024, chunk_size = 2048 },
            { tile_vectors = 3, prefetch = 1024 },
        }
        starts[#starts + 1] = { prefetch = 4096, chunk_size = 2048 }
        starts[#starts + 1] = { prefetch = 0, chunk_size = 2048 }
        return starts
    end,
    layout = dots.layout,
}
