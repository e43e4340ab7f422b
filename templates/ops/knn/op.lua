local storage = require("files").load("knn/storage.lua")

-- The kinds of data that reference.c.in makes, beside the usual one that is like embeddings.
local DUPLICATES, FAR, NOT_FINITE, SCALES = 1, 2, 3, 4
local NEAR_DUPLICATES, SPIKE, WORST_FIRST, SMALL_INTEGERS, WORST_ROUNDING = 5, 6, 7, 8, 9
local PARALLEL, PERIODIC, UNIT = 10, 11, 12

---@type Op
return {
    summary = "Exact k nearest neighbours of each query, best first",
    fields = {
        { name = "n", default = 100000, range = { 1e3, 1e7 }, max = (1 << 31) - 1 },
        { name = "dim", default = 128, range = { 16, 3072 }, min = 1, max = 1 << 20 },
        { name = "queries", default = 256, range = { 1, 4096 } },
        { name = "k", default = 32, range = { 1, 500 }, max = 1024 },
        { name = "metric", choices = { "ip", "l2", "cosine" }, prepare = true },
        { name = "storage", choices = { "f32", "f16", "i8" }, optional = true },
        { name = "filtered", choices = { 0, 1 }, optional = true },
    },
    tensors = {
        { name = "db", role = "prepare", type = "storage", dims = { "n", "dim" } },
        { name = "queries", role = "in", type = "f32", dims = { "queries", "dim" } },
        { name = "mask", role = "in", type = "u8", dims = { "n" }, optional = "filtered" },
        { name = "scores", role = "out", type = "f32", dims = { "queries", "k" } },
        { name = "ids", role = "out", type = "i64", dims = { "queries", "k" } },
    },
    index = { ids = "ids", mask = "mask" },
    flops = function(shape)
        return 2 * shape.n * shape.dim * shape.queries
    end,
    bytes = function(shape)
        return (storage.widths[shape.storage] * shape.n + 4 * shape.queries) * shape.dim
            + shape.filtered * shape.n + 12 * shape.queries * shape.k
    end,
    shapes = {
        "n=100000,dim=128,queries=256,k=32",
        "n=100000,dim=128,queries=1,k=32",
        "n=100000,dim=128,queries=256,k=10,metric=l2",
        "n=100000,dim=128,queries=1,k=10,metric=l2",
        "n=50000,dim=384,queries=256,k=10,metric=cosine",
        "n=50000,dim=384,queries=1,k=10,metric=cosine",
    },
    defaults = { simd = { "screen", "scan" }, opencl = { "tensor_screen", "screen" } },
    other_data = UNIT,
    probe = { n = 1500, dim = 40, queries = 21, k = 5 },
    edges = {
        { n = 0 },
        { n = 1, dim = 1, queries = 1, k = 1 },
        { n = 7, dim = 3, queries = 2, k = 12 },
        { n = 64, dim = 32, queries = 16, k = 64, pattern = SMALL_INTEGERS },
        { n = 3607, dim = 17, queries = 67, k = 1, pattern = UNIT },
        { n = 1100, dim = 5, queries = 3, k = 1024 },
        { n = 300, dim = 5, queries = 230, k = 12 },
        { n = 700, dim = 261, queries = 1, k = 3 },
        { n = 9001, dim = 8, queries = 13, k = 67, pattern = SCALES },
        { n = 3700, dim = 6, queries = 290, k = 2, pattern = SMALL_INTEGERS },
        { n = 2100, dim = 131, queries = 2, k = 3, pattern = DUPLICATES },
        { pattern = DUPLICATES },
        { pattern = DUPLICATES, queries = 1 },
        { pattern = FAR },
        { pattern = NOT_FINITE },
        { pattern = NOT_FINITE, n = 40, queries = 3, k = 40 },
        { pattern = NEAR_DUPLICATES, n = 2500 },
        { pattern = SPIKE },
        { pattern = PARALLEL, n = 600, dim = 29, queries = 5, k = 17 },
        { pattern = WORST_ROUNDING, queries = 4 },
        { pattern = WORST_ROUNDING, n = 600, dim = 97, queries = 2 },
        { pattern = WORST_FIRST, n = 4200, dim = 12, k = 32 },
        { pattern = PERIODIC, n = 17001, dim = 4, queries = 2, k = 16 },
    },
}
