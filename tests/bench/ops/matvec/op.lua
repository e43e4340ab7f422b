-- A small AVX2 kernel, for measuring how fast variants are evaluated.

---@type Op
return {
    summary = "Multiplies a matrix by a vector",
    fields = { { name = "rows", default = 512 }, { name = "cols", default = 512 } },
    tensors = {
        { name = "a", role = "in", type = "f32", dims = { "rows", "cols" } },
        { name = "x", role = "in", type = "f32", dims = { "cols" } },
        { name = "y", role = "out", type = "f32", dims = { "rows" } },
    },
    flops = function(shape)
        return 2 * shape.rows * shape.cols
    end,
    bytes = function(shape)
        return 4 * (shape.rows * shape.cols + shape.rows + shape.cols)
    end,
    defaults = { simd = "tiled" },
    probe = { rows = 16, cols = 64 },
    edges = { { rows = 1, cols = 1 }, { rows = 19, cols = 131 } },
}
