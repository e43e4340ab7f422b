-- Reads b from panels that were packed once. Few rows stream through each panel from end to end;
-- many take it in blocks, as gemm does.
return require("files").load("gemm/simd/shared/tiling.lua").template({
    params = {
        stream_depth = { 32, 64, 128, 256, 512 },
        -- The locality of __builtin_prefetch: 3 is for the nearest cache.
        prefetch_level = { 2, 3 },
    },
    default = function(setting)
        -- Where the registers allow, a taller tile makes fewer passes over b.
        local is_widest = setting.isa.f32.lanes > 8
        return { stream_depth = 512, prefetch_level = 2, tile_rows = is_widest and 8 or nil,
            tile_vectors = is_widest and 2 or nil }
    end,
    layout = function(values)
        return "panels",
            { type = values.type, width = values.tile_vectors * values.isa[values.type].lanes }
    end,
})
