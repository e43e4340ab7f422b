local real = require("files").load("linalg/real.lua")

-- The kinds of data that reference.c.in makes.
local SCALED, ONLY_A, ONLY_B, NEITHER, COPY, COPY_B = 1, 2, 3, 4, 5, 6

---@type Op
return {
    summary = "c = alpha op(a) + beta op(b), where op transposes if ta or tb is 1",
    fields = {
        { name = "m", default = 4096, range = { 1, 1 << 22 }, from = "ta ? a[1] : a[0]" },
        { name = "n", default = 4096, range = { 1, 1 << 22 }, from = "ta ? a[0] : a[1]" },
        { name = "ta", choices = { 0, 1 } },
        { name = "tb", choices = { 0, 1 } },
        real.field(),
    },
    scalars = { { name = "alpha", default = 1 }, { name = "beta", default = 1 } },
    tensors = {
        { name = "a", role = "in", type = "type", dims = { "ta ? n : m", "ta ? m : n" } },
        { name = "b", role = "in", type = "type", dims = { "tb ? n : m", "tb ? m : n" } },
        { name = "c", role = "out", type = "type", dims = { "m", "n" },
            in_place = { a = "!ta", b = "!tb" } },
    },
    flops = function(shape)
        return shape.m * shape.n
    end,
    -- tuned_transpose calls with both set and beta 0, so that is how such a shape is timed.
    bytes = function(shape)
        return (3 - shape.ta * shape.tb) * real.bytes[shape.type] * shape.m * shape.n
    end,
    -- Rows that start at odd addresses want other variants.
    shapes = { "m=4096,n=4096,ta=1,tb=1", "m=4096,n=4096,ta=1", "m=4096,n=4096",
        "m=4099,n=4099,ta=1,tb=1" },
    defaults = { opencl = { "staged", "squares" } },
    residence = "device",
    probe = { m = 70, n = 133 },
    edges = {
        { m = 0 },
        { m = 1, n = 1, pattern = SCALED },
        { m = 1, n = 300 },
        { m = 301, n = 3, pattern = SCALED },
        { m = 64, n = 128, pattern = COPY },
        { m = 20, n = 34, pattern = COPY },
        { m = 4099, n = 9, pattern = COPY },
        { m = 7, n = 5003, pattern = COPY },
        { m = 3, n = 11003, pattern = COPY },
        { m = 11003, n = 3, pattern = COPY },
        { m = 2, n = 16411, pattern = COPY },
        { m = 16411, n = 2, pattern = COPY },
        { m = 3, n = 1501, pattern = SCALED },
        { m = 2503, n = 5, pattern = SCALED },
        { m = 37, n = 301, pattern = ONLY_A },
        { m = 261, n = 128, pattern = COPY },
        { m = 21, n = 36, pattern = COPY_B },
        { pattern = SCALED },
        { m = 17, n = 31, pattern = ONLY_A },
        { m = 33, n = 16, pattern = ONLY_B },
        { m = 5, n = 9, pattern = NEITHER },
        { m = 531, n = 1043 },
    },
    declarations = [[
/* c = a + b, for tensors of the same dims and any rank. c may be a or b. */
TUNED_API int tuned_add(tuned_ctx *ctx, const tuned_tensor *a, const tuned_tensor *b,
                        const tuned_tensor *c);

/* c = the transpose of a, bit for bit. They may not overlap. */
TUNED_API int tuned_transpose(tuned_ctx *ctx, const tuned_tensor *a, const tuned_tensor *c);
]],
    definitions = [[
int tuned_add(tuned_ctx *ctx, const tuned_tensor *a, const tuned_tensor *b, const tuned_tensor *c) {
    const tuned_tensor *given[] = {a, b, c};
    tuned_tensor matrices[3];
    for (int index = 0; index < 3; index++) {
        const tuned_tensor *tensor = given[index];
        if (!tuned_is_valid(tensor) || tensor->rank <= 2 || tensor->rank != a->rank ||
            memcmp(tensor->dims, a->dims, (size_t)a->rank * sizeof *a->dims))
            return tuned_geam(ctx, 0, 0, 1, 1, a, b, c);
        const int64_t cols = tensor->dims[tensor->rank - 1];
        matrices[index] = *tensor;
        matrices[index].rank = 2;
        matrices[index].dims[0] = cols ? tuned_count(tensor) / cols : 0;
        matrices[index].dims[1] = cols;
    }
    return tuned_geam(ctx, 0, 0, 1, 1, &matrices[0], &matrices[1], &matrices[2]);
}

int tuned_transpose(tuned_ctx *ctx, const tuned_tensor *a, const tuned_tensor *c) {
    return tuned_geam(ctx, 1, 1, 1, 0, a, a, c);
}
]],
}
