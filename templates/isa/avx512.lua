local x86 = require("files").load("isa/shared/x86.lua")
local transpose = require("files").load("isa/shared/transpose.lua").word

---Interleaving the upper half of the rows with the lower, then within halves, ... transposes them.
---@param lanes integer
---@return table<string, string>
local function zips(lanes)
    local epi, order, rounds = "epi" .. 512 // lanes, {}, {}
    for lane = 0, lanes - 1 do
        order[lanes - lane] = lane // 2 + lane % 2 * lanes
    end
    for step = 1, lanes == 16 and 4 or 3 do
        rounds[step] = { distance = lanes >> step, low = "_mm512_permutex2var_<p>($1, first, $2)",
            high = "_mm512_permutex2var_<p>($1, second, $2)" }
    end
    return transpose("<vector>", lanes, rounds, ([[
    const __m512i first = _mm512_set_%s(%s);
    const __m512i second = _mm512_add_%s(first, _mm512_set1_%s(%d));
]]):format(epi, table.concat(order, ", "), epi, epi, lanes // 2))
end

---@param scalar "float"|"double"
---@return table<string, any>
local function real(scalar)
    local lanes = scalar == "float" and 16 or 8
    local first = ("(__mmask%d)((1u << (%%s)) - 1)"):format(lanes)
    local evens = {}
    for lane = 1, lanes do
        evens[lane] = 2 * (lanes - lane)
    end
    local epi = "epi" .. 512 // lanes
    return x86.real(512, scalar, {
        load_tail = "_mm512_maskz_loadu_<p>(" .. first:format("$2") .. ", $1)",
        store_tail = "_mm512_mask_storeu_<p>($1, " .. first:format("$3") .. ", $2)",
        transpose = zips(lanes),
        sum = "_mm512_reduce_add_<p>($1)",
        load_f16 = lanes == 16
            and "_mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)(const void *)($1)))",
        load_i8 = lanes == 16 and "_mm512_cvtepi32_ps("
            .. "_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)(const void *)($1))))",
        load_exponents = lanes == 16 and "_mm512_castsi512_ps(_mm512_slli_epi32("
            .. "_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)(const void *)($1))), 23))",
        greatest = lanes == 16 and "_mm512_reduce_max_ps($1)",
        store_low_bytes = lanes == 16 and "_mm_storeu_si128((__m128i *)(void *)($1), "
            .. "_mm512_cvtepi32_epi8(_mm512_castps_si512($2)))",
        mask_ge = "(unsigned)_mm512_cmp_<p>_mask($1, $2, _CMP_GE_OQ)",
        pair_sums = { signature = "<vector> @(<vector> a, <vector> b)", body = ([[
    const __m512i even = _mm512_set_%s(%s);
    const __m512i odd = _mm512_add_%s(even, _mm512_set1_%s(1));
    return _mm512_add_<p>(_mm512_permutex2var_<p>(a, even, b), _mm512_permutex2var_<p>(a, odd, b));
]]):format(epi, table.concat(evens, ", "), epi, epi) },
    })
end

return x86.vocabulary({ "avx2", "fma", "f16c", "avx512f", "avx512bw", "avx512dq", "avx512vl" }, {
    rank = 30,
    registers = 32,
    capabilities = { dot_i8 = true, free_tails = true, transpose_small = true },
    f32 = real("float"),
    f64 = real("double"),
    i32 = x86.i32(512, { mask_gt = "(unsigned)_mm512_cmpgt_epi32_mask($1, $2)" }),
    i8 = x86.i8(512),
    bits = x86.bits(512),
})
