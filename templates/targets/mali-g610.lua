--- What one of the GPU's drivers reports, so that `tune check` can stand in for the board.
---@param facts table
---@return table
local function driver(facts)
    facts.backend, facts.type = "opencl", "gpu"
    facts.compute_units, facts.local_memory = 4, 32768
    facts.memory, facts.max_alloc = 4 << 30, 1 << 30
    facts.shared_memory, facts.fp64 = true, false
    table.insert(facts.features, "cl_khr_fp16")
    return facts
end

---@param params Values
---@return table start of gemm's template, by default with a warp's lanes side by side
local function tiles(params)
    local all = { tile_rows = 4, tile_cols = 4, block_rows = 4, block_cols = 16 }
    return { template = "tiles", params = require("util").merge(all, params) }
end

-- By Mesa's counts, the first two keep the multiplier busy within 32 registers. Arm's own library
-- reads b through an image, and its compiler may do better with longer trips.
local PRODUCT_STARTS = {
    tiles({ unroll = 1, registers = 32 }),
    tiles({ unroll = 1, image = 1, group_batch = 4 }),
    tiles({ unroll = 4, image = 1 }),
    tiles({ tile_rows = 8, unroll = 4, image = 1 }),
    tiles({ tile_cols = 8, block_rows = 8, block_cols = 8, unroll = 2, fused = 0 }),
}

-- The op's own, and ragged ones of a small model.
local QGEMV_SHAPES = { "rows=1531,cols=576,batch=37,format=q8_0,act=q8",
    "rows=577,cols=1536,format=q4_k,act=q8", table.unpack(require("ops").get("qgemv").shapes) }

---@type TargetProfile
return {
    summary = "The GPU of an RK3588, under libmali or Mesa's Rusticl",
    backend = "opencl",
    one_model = true,
    -- libmali g6p0 calls it by a code name.
    match = { { name = "Mali-G610" }, { name = "Mali-LODX" } },

    -- Each fits a 4 GB board together with the variant's copy and the reference's.
    shapes = {
        knn = {
            "n=100000,dim=128,queries=256,k=32",
            "n=100000,dim=128,queries=1,k=32",
            "n=50000,dim=768,queries=32,k=10",
            "n=100000,dim=128,queries=256,k=32,metric=l2",
            "n=100000,dim=384,queries=16,k=10,metric=cosine",
            "n=30011,dim=301,queries=7,k=100,metric=l2",
            "n=20003,dim=1021,queries=1,k=5,metric=cosine",
        },
        -- Ragged ones too, as at round sizes a variant can win that is slow at all those near them.
        gemm = {
            "m=1024,n=1024,k=1024",
            "m=2048,n=2048,k=2048",
            "m=1111,n=1111,k=1111",
            "m=64,n=64,k=64",
            "m=5,n=1501,k=1501",
            "m=2048,n=4,k=2048",
        },
        gemm_prepared = {
            "m=1,n=2048,k=2048",
            "m=16,n=2048,k=2048",
            "m=256,n=2048,k=2048",
            "m=77,n=1111,k=1111",
        },
        geam = {
            "m=2048,n=2048,ta=1,tb=1",
            "m=2048,n=2048,ta=1",
            "m=2048,n=2048",
            "m=2051,n=2051,ta=1,tb=1",
        },
        qgemv = QGEMV_SHAPES,
        reduce = { "n=2^24", "n=2^24,kind=stats", "n=2^16,kind=stats", "n=1000003" },
    },

    -- Local memory is ordinary memory here, warps are 16 wide, and past 32 registers fewer run.
    -- These follow from Arm's guidance and Mesa's counts;
    -- none has been timed on the device.
    starts = {
        gemm = PRODUCT_STARTS,
        gemm_prepared = PRODUCT_STARTS,
        geam = { { params = { block_size = 128, block_cols = 4, group_batch = 4 } } },
        reduce = { { params = { block_size = 128, unroll = 4, elements_per_item = 128 } } },
        knn = {
            { template = "screen", params = { tile_rows = 4, tile_queries = 4, planes = 1,
                group_rows = 4, group_batch = 4 } },
            { template = "screen", params = { tile_rows = 4, tile_queries = 1, registers = 32 } },
            { template = "screen", params = { block_size = 128, group_rows = 2, spread = 1 } },
            { template = "tile", params = { tile_rows = 4, tile_queries = 4 } },
            { template = "scan", params = { lanes_per_query = 128 } },
        },
        qgemv = {
            { template = "integer", params = { tile_rows = 1, tile_batch = 2, group_batch = 4 } },
            { template = "integer", params = { lanes_per_row = 8, local_memory = 1, tile_rows = 1,
                tile_batch = 4, block_batch = 1 } },
        },
    },

    inspector = { tool = "mesa", driver = "rusticl", gpu_id = "a867" },

    stand_ins = {
        driver({
            label = "g6p0",
            name = "Mali-LODX r0p0",
            vendor = "ARM",
            platform = "ARM Platform",
            version = "OpenCL 2.1 v1.g6p0",
            driver = "2.1",
            max_group = 1024,
            subgroup_size = 16,
            register_allocation = true,
            group_batching = true,
            features = {
                "cl_khr_subgroups",
                "cl_khr_subgroup_ballot",
                "cl_arm_integer_dot_product_int8",
                "cl_arm_integer_dot_product_accumulate_int8",
                "cl_arm_scheduling_controls",
                "cl_khr_image2d_from_buffer",
            },
        }),
        driver({
            label = "g13p0",
            name = "Mali-G610 r0p0",
            vendor = "ARM",
            platform = "ARM Platform",
            version = "OpenCL 3.0 v1.g13p0",
            driver = "3.0",
            max_group = 1024,
            subgroup_size = 16,
            register_allocation = true,
            group_batching = true,
            features = {
                "cl_khr_subgroups",
                "cl_khr_subgroup_ballot",
                "cl_khr_subgroup_shuffle",
                "cl_arm_integer_dot_product_int8",
                "cl_arm_integer_dot_product_accumulate_int8",
                "cl_khr_integer_dot_product",
                "cl_arm_scheduling_controls",
                "cl_khr_image2d_from_buffer",
            },
        }),
        driver({
            label = "rusticl",
            name = "Mali-G610 (Panfrost)",
            vendor = "Arm",
            platform = "rusticl",
            version = "OpenCL 3.0",
            driver = "Mesa",
            max_group = 256,
            subgroup_size = 0,
            features = { "cl_khr_integer_dot_product" },
        }),
    },
}
