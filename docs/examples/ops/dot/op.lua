return require("kernel").op {
    summary = "The dot product of two vectors, in two launches",
    file = "dot.cl",
    arguments = { "ulong n = 4000000", "in float x[n]", "in float y[n]", "out float result[1]",
        "ulong groups = divide_up(n, GROUP_SIZE * PER_ITEM)", "scratch float partials[groups]" },
    launches = {
        { name = "partial_sums",
            arguments = { "n", "x", "y", "partials", "local float sums[GROUP_SIZE]" },
            work_items = { "groups * GROUP_SIZE" }, group_size = { "GROUP_SIZE" } },
        { name = "total",
            arguments = { "groups", "partials", "result", "local float sums[LAST_SIZE]" },
            work_items = { "LAST_SIZE" }, group_size = { "LAST_SIZE" } },
    },
    params = { GROUP_SIZE = { 32, 64, 128, 256, 512 }, PER_ITEM = { 1, 4, 16, 64 },
        LAST_SIZE = { 64, 256, 1024 } },
    default = { GROUP_SIZE = 64, PER_ITEM = 16, LAST_SIZE = 64 },
    reference = "reference.c",
    tolerance = { absolute = 2e-3, relative = 1e-5 },
}
