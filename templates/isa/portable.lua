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
        -- A level's place in the table is counted in bits, of which a shift takes the low five.
        lookup_nibbles = {
            signature = "uint @(uint word, uint shift, uint a, uint b, uint c, uint d)", body = [[
    const uint4 places = convert_uint4(as_uchar4((shift ? word >> 1 : word << 3) & 0x78787878u));
    uint4 four = select((uint4)b, (uint4)a, places < 32);
    four = select((uint4)c, four, places < 64);
    four = select((uint4)d, four, places < 96);
    return as_uint(convert_uchar4(four >> places));]] },
    },
    i8 = {
        dot = { signature = "int @(int sum, uint a, uint b)", body = [[
    const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
    return sum + products.x + products.y + products.z + products.w;]] },
    },
}
