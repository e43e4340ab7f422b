-- Screens the rows with int8 dot products, and scores in float32 only those that could be among the
-- best. The float32 kernel takes over the queries for which that is most rows.
local storage = require("files").load("knn/storage.lua")

---@type Template
return {
    arithmetic = "int8",
    traffic = storage.screened_share,
    needs = { "dot_i8" },
    -- Without vectors, a product of bytes costs more than one of floats.
    suits = function(setting)
        return setting.isa.f32.lanes > 1
    end,
    specialise = { "metric" },
    serves = { "storage", "filtered" },
    params = {
        tile_queries = { 2, 3, 4, 5, 6, 8, 12 },
        tile_vectors = { 2, 4 },
        unroll = { 1, 2, 4, 8 },
        block_size = { 32, 64, 128, 256, 512 },
        chunk_size = { 1024, 8192 },
        prefetch = { 0, 2048, 8192 },
    },
    constraints = {
        "(tile_queries + 1) * tile_vectors + 1 + isa.i8.dot_registers <= isa.registers",
        "tile_queries * tile_vectors >= isa.registers // 2 - 2",
    },
    default = function(setting)
        local many = setting.isa.registers > 16
        return { tile_queries = many and 6 or 5, tile_vectors = many and 4 or 2, unroll = 2,
            block_size = 256, chunk_size = 8192, prefetch = 2048 }
    end,
    layout = function(values)
        local isa = values.isa
        return "panels",
            { panel_rows = values.tile_vectors * isa.i32.lanes, offset = isa.i8.offset }
    end,
}
