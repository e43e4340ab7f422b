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
        -- Packing a vector of them at the end would make a Mali spill.
        lookup_nibbles = {
            signature = "uint @(uint word, uint shift, uint a, uint b, uint c, uint d)", body = [[
    const uchar4 bytes = as_uchar4((shift ? word >> 1 : word << 3) & 0x78787878u);
    const uint places[4] = {bytes.x, bytes.y, bytes.z, bytes.w};
    uint found = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        uint four = places[i] < 32 ? a : b;
        four = places[i] < 64 ? four : c;
        four = places[i] < 96 ? four : d;
        found += (four >> places[i] & 255) << 8 * i;
    }
    return found;]] },
    },
    i8 = {
        dot = { signature = "int @(int sum, uint a, uint b)", body = [[
    const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
    return sum + products.x + products.y + products.z + products.w;]] },
    },
}
