local real = require("files").load("linalg/real.lua")

-- The kinds of data that reference.c.in makes.
local TENTHS, LARGEST, INFINITY, BOTH_INFINITIES, NAN_LAST, NAN_ANYWHERE, NEGATIVE, LARGE_FIRST =
    1, 2, 3, 4, 5, 6, 7, 8

---@type Op
return {
    summary = "The sum, minimum, maximum or mean of all elements; stats gives all four",
    fields = {
        { name = "n", default = 1 << 24, range = { 1 << 10, 1 << 28 } },
        { name = "kind", choices = { "sum", "min", "max", "mean", "stats" } },
        real.field(),
    },
    tensors = {
        { name = "x", role = "in", type = "type", dims = { "n" }, flat = true },
        { name = "result", role = "out", type = "type", dims = { "kind == 4 ? 4 : 1" },
            flat = true },
    },
    flops = function(shape)
        return shape.kind == "stats" and 3 * shape.n or shape.n
    end,
    bytes = function(shape)
        return real.bytes[shape.type] * shape.n
    end,
    shapes = { "n=2^26", "n=2^26,kind=stats", "n=2^16,kind=stats" },
    residence = "device",
    probe = { n = 70001 },
    edges = {
        { n = 0 },
        { n = 1 },
        { n = 15, pattern = NEGATIVE },
        { n = 1024 },
        { n = 1283, pattern = NAN_LAST },
        { pattern = NAN_ANYWHERE },
        { pattern = LARGEST },
        { pattern = INFINITY },
        { n = 4099, pattern = BOTH_INFINITIES },
        { n = 300007, pattern = TENTHS },
        { n = 131072, pattern = LARGE_FIRST },
    },
}
