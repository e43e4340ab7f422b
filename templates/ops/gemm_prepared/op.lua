local files = require "files"

return files.load("gemm/product.lua").complete({
    summary = "c = alpha a op(b) + beta c for a constant b, where op transposes if tb is 1",
    stem = "gemm",
    fields = {
        { name = "m", default = 8, range = { 1, 4096 } },
        { name = "n", default = 2048, range = { 64, 16384 }, from = "tb ? b[0] : b[1]",
            prepare = true },
        { name = "k", default = 2048, range = { 64, 16384 }, from = "tb ? b[1] : b[0]",
            prepare = true },
        { name = "tb", choices = { 0, 1 }, prepare = true },
        files.load("linalg/real.lua").field(),
    },
    tensors = {
        { name = "a", role = "in", type = "type", dims = { "m", "k" } },
        { name = "b", role = "prepare", type = "type", dims = { "tb ? n : k", "tb ? k : n" } },
        { name = "c", role = "inout", type = "type", dims = { "m", "n" }, read_if = "beta" },
    },
    -- The ragged one is too small to fill a large GPU with the tiles that win on the others.
    shapes = { "m=1,n=2048,k=2048", "m=16,n=2048,k=2048", "m=48,n=1400,k=1100",
        "m=256,n=2048,k=2048" },
})
