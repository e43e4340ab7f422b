-- The contract: what the op takes and gives. The folder's name is the op's name.

---@type Op
return {
    summary = "y = alpha * x * x + x",
    fields = { { name = "n", default = 100000 } },
    scalars = { { name = "alpha", default = 0.5 } },
    tensors = {
        { name = "x", role = "in", type = "f32", dims = { "n" } },
        { name = "y", role = "out", type = "f32", dims = { "n" } },
    },
    flops = function(shape)
        return 3 * shape.n
    end,
    reference = "reference.c",
    -- Inputs are in [-1, 1), so three roundings to float come to well under this.
    tolerance = 1e-6,
}
