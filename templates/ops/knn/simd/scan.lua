-- Scores every row in float32, a register tile at a time, and selects as it goes.

---@type Template
return {
    specialise = { "metric" },
    serves = { "storage", "filtered" },
    params = {
        tile_rows = { 2, 3, 4, 5, 6, 8, 12 },
        tile_vectors = { 1, 2, 3, 4 },
        unroll = { 1, 2, 4 },
        block_size = { 16, 32, 64, 128, 256 },
        chunk_size = { 128, 512, 2048 },
    },
    constraints = {
        "(tile_rows + 1) * tile_vectors + 2 <= isa.registers",
        "tile_rows * tile_vectors >= 6",
        "block_size >= tile_vectors * isa.f32.lanes",
    },
    default = function(setting)
        return { tile_rows = 6, tile_vectors = setting.isa.registers // 8, unroll = 2,
            block_size = 128, chunk_size = 512 }
    end,
    layout = function()
        return "rows"
    end,
}
