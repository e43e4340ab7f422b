---@type TargetProfile
return {
    summary = "The Cortex-A76 and A55 cores of an RK3588",
    backend = "simd",
    match = { { board = "rk3588" } },
    -- The GPU's shapes, so that dispatch can weigh one against the other.
    shapes = require("targets").get("mali-g610").shapes,

    -- The defaults use all eight cores. These keep to the four big ones, whose vector pipes limit
    -- prompts alike in any tile that fits the registers, so the tiles differ in what they load.
    starts = {
        qgemv = {
            { params = { cores = "0xf0" } },
            { template = "tiles", params = { cores = "0xf0", tile_vectors = 2, tile_batch = 5 } },
            { template = "tiles", params = { cores = "0xf0", tile_vectors = 4, tile_batch = 2 } },
            -- Short tasks, so that no big core waits long for a little one.
            { template = "tiles", params = { tile_vectors = 1, tile_batch = 8, chunk_size = 64 } },
            { template = "panels", params = { chunk_size = 128 } },
            { template = "panels", params = { cores = "0xf0", unroll = 1, prefetch = 512 } },
            { template = "panels", params = { cores = "0xf0", prefetch = 0 } },
        },
    },

    -- LLVM's nearest model of the Cortex-A76: the one by that name is an older core's.
    inspector = { tool = "llvm-mca", cpu = "neoverse-n1", products_per_cycle = 2 },

    stand_ins = {
        {
            backend = "simd",
            name = "rockchip,rk3588 0xd05*4 0xd0b*4",
            vendor = "",
            arch = "aarch64",
            identity = "0xd05*4 0xd0b*4",
            board = "rockchip,rk3588",
            features = { "neon", "dotprod" },
            memory = 4 << 30,
            threads = 8,
            core_sets = { "0xff", "0xf0" },
            -- The caches of a Cortex-A76.
            l1 = 64 << 10,
            l2 = 512 << 10,
            l3 = 3 << 20,
        },
    },
}
