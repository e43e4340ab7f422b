-- `tune roofline` alone sees the ops in this folder.

---@type Op
return {
    summary = "Adds up memory as 32-bit words, several times over, in `items` parts",
    fields = {
        { name = "bytes", default = 1 << 20 },
        { name = "passes", default = 1 },
        { name = "items", default = 256 },
    },
    tensors = {
        { name = "data", role = "in", type = "u8", dims = { "bytes" } },
        { name = "sums", role = "out", type = "i64", dims = { "items" } },
    },
    requires = {
        { holds = "bytes % (bytes > 1048576 ? 1048576 : 8192) == 0 && items % 128 == 0",
            message = "sizes must be round" },
    },
    flops = function(shape)
        return shape.bytes * shape.passes / 4
    end,
    bytes = function(shape)
        return shape.bytes * shape.passes
    end,
    probe = { bytes = 8192 },
}
