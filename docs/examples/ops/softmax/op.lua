---@type Op
return {
    summary = "The softmax of each row of finite values",
    fields = { { name = "rows", default = 512 }, { name = "cols", default = 1000 } },
    tensors = {
        { name = "x", role = "in", type = "f32", dims = { "rows", "cols" } },
        { name = "y", role = "out", type = "f32", dims = { "rows", "cols" } },
    },
    reference = "reference.c",
    ranges = { x = { -60, 60 } },
    -- Sums in float drift by a few parts in a million, and values below e^-80 are not told apart.
    tolerance = { relative = 1e-5, absolute = 1e-34 },
}
