-- OpenCL C 1.2 with no extensions. docs/reference/templates.md says what each word means.

---@type Vocabulary
return {
    backend = "opencl",
    rank = 0,
    inline = "static inline",
    options = "",
    capabilities = { dot_i8 = true },
    bits = {
        mask = "($1 & $2)",
        -- A Mali adds four times as fast as it masks.
        merge = "($1 + $2)",
        without = "($1 - $2)",
        left = "($1 << ($2))",
        right = "($1 >> ($2))",
        to_f32 = "(float)as_int($1)",
    },
    i8 = {
        dot = { signature = "int @(int sum, uint a, uint b)", body = [[
    const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
    return sum + products.x + products.y + products.z + products.w;]] },
    },
}
