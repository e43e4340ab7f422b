local files = require "files"

return files.load("gemm/product.lua").complete({
    summary = "c = alpha op(a) op(b) + beta c, where op transposes if ta or tb is 1",
    fields = {
        { name = "m", default = 1024, range = { 1, 8192 }, from = "ta ? a[1] : a[0]" },
        { name = "n", default = 1024, range = { 1, 8192 }, from = "tb ? b[0] : b[1]" },
        { name = "k", default = 1024, range = { 1, 8192 }, from = "ta ? a[0] : a[1]" },
        { name = "ta", choices = { 0, 1 } },
        { name = "tb", choices = { 0, 1 } },
        files.load("linalg/real.lua").field(),
    },
    tensors = {
        { name = "a", role = "in", type = "type", dims = { "ta ? k : m", "ta ? m : k" } },
        { name = "b", role = "in", type = "type", dims = { "tb ? n : k", "tb ? k : n" } },
        { name = "c", role = "inout", type = "type", dims = { "m", "n" }, read_if = "beta" },
    },
    shapes = {
        "m=2048,n=2048,k=2048",
        -- Ragged, as at round sizes a variant can win that is slow at all those near them.
        "m=1111,n=1111,k=1111",
        "m=511,n=511,k=511",
        "m=64,n=64,k=64",
        "m=64,n=2048,k=2048",
        "m=2048,n=64,k=2048",
        "m=4,n=2048,k=2048",
        "m=2048,n=4,k=2048",
        "m=2048,n=2048,k=2048,type=f64",
        "m=512,n=512,k=512,type=f64",
        "m=2048,n=64,k=2048,type=f64",
        "m=4,n=2048,k=2048,type=f64",
    },
})
