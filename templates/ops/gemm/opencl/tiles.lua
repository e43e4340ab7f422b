-- Multiplies register tiles with 16-byte loads, from operands that were packed first or are staged.
local files = require "files"
local real = files.load("linalg/real.lua")
local scheduling = files.load("scheduling.lua")
local sizes = files.load("gemm/opencl/shared/sizes.lua")
local util = require "util"

return real.template({
    source = "../gemm/opencl/tiles.c.in",
    params = function(setting)
        local has_images = not real.is_discrete(setting.device)
            and util.find(setting.device.features, "cl_khr_image2d_from_buffer")
        return scheduling.params(setting.device, {
            tile_rows = { 4, 8, 16 },
            tile_cols = { 4, 8 },
            block_rows = { 4, 8, 16 },
            block_cols = { 4, 8, 16, 32 },
            unroll = { 1, 2, 4, 8, 16 },
            -- Whether each trip's operands pass through local memory.
            staged = { 0, 1 },
            -- Whether a first launch packs the operands, which only a large product repays.
            packed = { 0, 1 },
            -- The fewest steps along k that a work-group takes.
            slice_depth = { 64, 128, 256 },
            fused = real.is_discrete(setting.device) and { 1 } or { 0, 1 },
            -- Whether the packed b is read through an image, as a Mali's texture unit then helps.
            image = has_images and { 0, 1 } or { 0 },
        })
    end,
    constraints = {
        "block_rows * block_cols <= math.min(device.max_group, 256)",
        "tile_rows * tile_cols * bytes_of[shape.type] <= 512",
        "registers == 0 or tile_rows * tile_cols < registers",
        "staged == 0 or unroll >= 4 and (tile_rows * block_rows + tile_cols * block_cols) * unroll"
            .. " * bytes_of[shape.type] <= device.local_memory / 2",
        "image == 0 or packed == 1 and staged == 0"
            .. " and tile_cols * block_cols * unroll * bytes_of[shape.type] <= image_row",
        "packed == 0 or slice_depth == 256",
        -- Every work-item then stages the same pattern of elements.
        "packed == 1 or staged == 1 and block_rows >= tile_cols and block_cols >= tile_rows"
            .. " and math.min(tile_rows * block_rows, tile_cols * block_cols) * unroll"
            .. " >= block_rows * block_cols",
    },
    leads = sizes.wants_tiles,
    default = function(setting)
        local m, n, k = setting.shape.m, setting.shape.n, setting.shape.k
        if not real.is_discrete(setting.device) then
            return { tile_rows = m <= 16 and 4 or 8, tile_cols = 4, block_rows = m <= 32 and 4 or 8,
                block_cols = m <= 32 and 16 or 8, unroll = m <= 16 and 1 or 2, staged = 0,
                packed = 1, slice_depth = 256, fused = 1 }
        elseif math.min(m, n) > 512 and k > (math.max(m, n) > 1024 and 128 or 512) then
            return { tile_rows = 8, tile_cols = 8, block_rows = 8, block_cols = 16, unroll = 8,
                staged = 1, packed = 1, slice_depth = 256, fused = 1 }
        end
        local is_flat = m <= 32 or k <= 32
        return { tile_rows = is_flat and 4 or 8, tile_cols = 4, block_rows = is_flat and 4 or 8,
            block_cols = is_flat and 32 or 16, unroll = 8, staged = 1, packed = 0, slice_depth = 64,
            fused = 1 }
    end,
    starts = function(setting)
        local unpacked = { tile_rows = 8, tile_cols = 4, block_rows = 8, block_cols = 16,
            unroll = 16, staged = 1, packed = 0, slice_depth = 128 }
        local packed = { tile_rows = 8, tile_cols = 8, block_rows = 8, block_cols = 16, unroll = 8,
            staged = 1, packed = 1, slice_depth = 256 }
        return real.is_discrete(setting.device) and { unpacked, packed } or {}
    end,
})
