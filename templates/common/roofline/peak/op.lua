---@type Op
return {
    summary = "Each of `items` counts to `work` with independent multiply-adds of ones",
    fields = {
        { name = "work", default = 3 << 17, max = 1 << 24 },
        { name = "items", default = 256 },
        { name = "type", choices = { "f32", "f64", "int8" } },
    },
    tensors = {
        { name = "ones", role = "in", type = "u8", dims = { "4096" } },
        { name = "counts", role = "out", type = "i64", dims = { "items" } },
    },
    requires = {
        { holds = "work % 3072 == 0 && items % 128 == 0", message = "sizes must be round" },
    },
    flops = function(shape)
        return 2 * shape.work * shape.items
    end,
    bytes = function(shape)
        return 8 * shape.items
    end,
    probe = { work = 3072 },
}
