---@type TargetProfile
return {
    summary = "The Cortex-A76 and A55 cores of an RK3588",
    backend = "simd",
    match = { { board = "rk3588" } },
    -- The GPU's shapes, so that dispatch can weigh one against the other.
    shapes = require("targets").get("mali-g610").shapes,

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
