-- Portable C: a vector of one lane. docs/reference/templates.md says what each word means.

---@param scalar string
---@param suffix string of libm's names
---@return table<string, any>
local function real(scalar, suffix)
    return {
        scalar = scalar,
        type = scalar,
        lanes = 1,
        zero = "0",
        splat = "($1)",
        load = "*($1)",
        load_tail = "((void)($1), (void)($2), (" .. scalar .. ")0)",
        store = "*($1) = $2",
        store_tail = "((void)($1), (void)($2), (void)($3))",
        stream = "*($1) = $2",
        transpose = "(void)($1)",
        add = "($1 + $2)",
        sub = "($1 - $2)",
        mul = "($1 * $2)",
        div = "($1 / $2)",
        fma = "($1 * $2 + $3)",
        fnma = "($3 - $1 * $2)",
        abs = "fabs" .. suffix .. "($1)",
        sqrt = "sqrt" .. suffix .. "($1)",
        min = { signature = ("%s @(%s a, %s b)"):format(scalar, scalar, scalar),
            body = "    return a < b ? a : b;" },
        max = { signature = ("%s @(%s a, %s b)"):format(scalar, scalar, scalar),
            body = "    return a > b ? a : b;" },
        sum = "($1)",
        pair_sums = "($1 + $2)",
        load_f16 = scalar == "float" and { signature = "float @(const void *from)", body = [[
    uint16_t half;
    memcpy(&half, from, sizeof half);
    const uint32_t exponent = half >> 10 & 31;
    const uint32_t bits = ((half & 0x7fffu) << 13) + (exponent == 31 ? 0x70000000u : 0x38000000u);
    float size;
    memcpy(&size, &bits, sizeof size);
    size = exponent ? size : (float)(half & 0x3ff) / 16777216;
    return copysignf(size, (float)(int16_t)half);]] },
        load_i8 = scalar == "float" and "(float)*(const int8_t *)($1)",
        load_exponents = scalar == "float" and { signature = "float @(const void *from)", body = [[
    const uint32_t bits = (uint32_t)(*(const uint8_t *)from) << 23;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;]] },
        greatest = scalar == "float" and "($1)",
        store_low_bytes = scalar == "float"
            and { signature = "void @(void *to, float value)", body = [[
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    *(uint8_t *)to = (uint8_t)bits;]] },
        mask_ge = "(unsigned)($1 >= $2)",
    }
end

local load_four = { signature = "uint32_t @(const void *from)", body = [[
    uint32_t four;
    memcpy(&four, from, sizeof four);
    return four;]] }

---@type Vocabulary
return {
    backend = "simd",
    rank = 0,
    registers = 16,
    func = "static",
    inline = "TUNED_INLINE",
    stream_fence = "",
    capabilities = { dot_i8 = true },
    f32 = real("float", "f"),
    f64 = real("double", ""),
    i32 = {
        scalar = "int32_t",
        type = "int32_t",
        lanes = 1,
        zero = "0",
        splat = "($1)",
        load = "*($1)",
        store = "*($1) = $2",
        add = "($1 + $2)",
        max = "(int32_t)tuned_max($1, $2)",
        mask_gt = "(unsigned)($1 > $2)",
        to_f32 = "(float)($1)",
        from_f32 = "(int32_t)($1)",
    },
    bits = {
        mask = "($1 & $2)",
        merge = "($1 | $2)",
        left = "($1 << ($2))",
        right = "($1 >> ($2))",
        to_f32 = "(float)(int32_t)($1)",
    },
    i8 = {
        type = "uint32_t",
        lanes = 4,
        offset = 0,
        limit = 127,
        dot_registers = 2,
        load = load_four,
        lookup = { signature = "uint32_t @(uint32_t places, uint32_t a, uint32_t b, uint32_t c, "
            .. "uint32_t d)", body = [[
    const uint32_t table[] = {a, b, c, d};
    uint32_t found = 0;
    for (int shift = 0; shift < 32; shift += 8)
        found |= (table[places >> shift >> 2 & 3] >> (places >> shift & 3) * 8 & 255) << shift;
    return found;]] },
        splat4 = load_four,
        dot = { signature = "int32_t @(int32_t sum, uint32_t a, uint32_t b)", body = [[
    return sum + (int8_t)a * (int8_t)b + (int8_t)(a >> 8) * (int8_t)(b >> 8) +
           (int8_t)(a >> 16) * (int8_t)(b >> 16) + (int8_t)(a >> 24) * (int8_t)(b >> 24);]] },
    },
}
