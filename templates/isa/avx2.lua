local x86 = require("files").load("isa/shared/x86.lua")
local transpose = require("files").load("isa/shared/transpose.lua").word

---@param distance integer
---@return table
local function unpack(distance)
    return { distance = distance, low = "_mm256_unpacklo_<p>($1, $2)",
        high = "_mm256_unpackhi_<p>($1, $2)" }
end

---@param distance integer
---@return table
local function swap_halves(distance)
    return { distance = distance, low = "_mm256_permute2f128_<p>($1, $2, 0x20)",
        high = "_mm256_permute2f128_<p>($1, $2, 0x31)" }
end

---@param scalar "float"|"double"
---@return table<string, any>
local function real(scalar)
    local single = scalar == "float"
    local first = single
        and "_mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),\n"
            .. "                                             "
            .. "_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))"
        or "_mm256_cmpgt_epi64(_mm256_set1_epi64x(count), _mm256_setr_epi64x(0, 1, 2, 3))"
    return x86.real(256, scalar, {
        load_tail = { signature = "<vector> @(const <scalar> *from, int64_t count)", body =
            "    const __m256i first = " .. first .. ";\n"
            .. "    return _mm256_maskload_<p>(from, first);" },
        store_tail = { signature = "void @(<scalar> *to, <vector> values, int64_t count)", body =
            "    const __m256i first = " .. first .. ";\n"
            .. "    _mm256_maskstore_<p>(to, first, values);" },
        sum = { signature = "<scalar> @(<vector> values)", body = [[
    values = _mm256_add_<p>(values, _mm256_permute2f128_<p>(values, values, 1));
]] .. ("    values = _mm256_hadd_<p>(values, values);\n"):rep(single and 2 or 1)
            .. "    return values[0];" },
        transpose = single and transpose("<vector>", 8, { unpack(2), unpack(1), swap_halves(4) })
            or transpose("<vector>", 4, { unpack(1), swap_halves(2) }),
        load_f16 = single
            and "_mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(const void *)($1)))",
        load_i8 = single and "_mm256_cvtepi32_ps("
            .. "_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)(const void *)($1))))",
        load_exponents = single and "_mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu8_epi32("
            .. "_mm_loadl_epi64((const __m128i *)(const void *)($1))), 23))",
        greatest = single and { signature = "float @(__m256 values)", body = [[
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(values), _mm256_extractf128_ps(values, 1));
    four = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_max_ss(four, _mm_movehdup_ps(four))[0];]] },
        store_low_bytes = single and { signature = "void @(void *to, __m256 values)", body = [[
    const __m256i lowest = _mm256_set1_epi32(0x0c080400);
    const __m256i bytes = _mm256_shuffle_epi8(_mm256_castps_si256(values), lowest);
    _mm_storel_epi64((__m128i *)to, _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes),
                                                       _mm256_extracti128_si256(bytes, 1)));]] },
        mask_ge = "(unsigned)_mm256_movemask_<p>(_mm256_cmp_<p>($1, $2, _CMP_GE_OQ))",
        pair_sums = "(<vector>)_mm256_permute4x64_pd((__m256d)_mm256_hadd_<p>($1, $2), 0xd8)",
    })
end

return x86.vocabulary({ "avx2", "fma", "f16c" }, {
    rank = 20,
    registers = 16,
    capabilities = { dot_i8 = true, transpose_small = true },
    f32 = real("float"),
    f64 = real("double"),
    i32 = x86.i32(256, {
        mask_gt = "(unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32($1, $2)))",
    }),
    i8 = x86.i8(256),
    bits = x86.bits(256),
})
