-- Each thread packs a block of b into its own cache and streams the rows of a past it, so threads
-- never wait for each other. A small b, or one that few rows will meet, is read where it lies.
return require("files").load("gemm/simd/shared/tiling.lua").template({
    params = {
        -- The KiB of b up to which it is not packed.
        direct_size = { 16, 64, 96, 256 },
        -- With few rows, threads share k if they would get fewer bytes than this of each row of b.
        least_run = { 0, 8192 },
        -- How many steps ahead a packed b is asked into the nearest cache.
        prefetch = { 0, 4, 16 },
    },
    default = function(setting)
        -- With the widest vectors, fewer passes over c gain more than a second panel does.
        local is_deep = setting.isa.f32.lanes > 8 and setting.shape.type == "f32"
        return { direct_size = 96, least_run = 8192, prefetch = is_deep and 0 or 4,
            block_depth = is_deep and 2048 or nil }
    end,
})
