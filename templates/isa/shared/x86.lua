-- What AVX2 and AVX-512 spell alike.
local util = require "util"

local x86 = {}

---The facts of a vocabulary that needs these CPU features.
---@param features string[]
---@param words table<string, any>
---@return Vocabulary
function x86.vocabulary(features, words)
    local target = (' __attribute__((target("%s")))'):format(table.concat(features, ","))
    return util.merge({
        backend = "simd",
        arch = "x86_64",
        features = features,
        preamble = "#include <immintrin.h>\n",
        stream_fence = "_mm_sfence();",
        func = "static" .. target,
        inline = "TUNED_INLINE" .. target,
    }, words)
end

---Fills in <name> throughout a group of words.
---@param words table<string, any>
---@param names table<string, string|integer>
---@return table<string, any>
local function spell(words, names)
    local spelled = {}
    for key, word in pairs(words) do
        spelled[key] = type(word) == "string" and word:gsub("<(%l+)>", names)
            or type(word) == "table" and spell(word, names) or word
    end
    return spelled
end

local SMALL_SQUARES = {
    float = [[
    __m128 a = _mm_loadu_ps(from), b = _mm_loadu_ps(from + from_stride);
    __m128 c = _mm_loadu_ps(from + 2 * from_stride), d = _mm_loadu_ps(from + 3 * from_stride);
    _MM_TRANSPOSE4_PS(a, b, c, d);
    _mm_storeu_ps(to, a), _mm_storeu_ps(to + to_stride, b);
    _mm_storeu_ps(to + 2 * to_stride, c), _mm_storeu_ps(to + 3 * to_stride, d);
]],
    double = [[
    const __m128d a = _mm_loadu_pd(from), b = _mm_loadu_pd(from + from_stride);
    _mm_storeu_pd(to, _mm_unpacklo_pd(a, b)), _mm_storeu_pd(to + to_stride, _mm_unpackhi_pd(a, b));
]],
}

---@param bits integer
---@param scalar "float"|"double"
---@param own table<string, any> words in which <mm>, <p>, <vector> and <scalar> are filled in
---@return table<string, any>
function x86.real(bits, scalar, own)
    local single = scalar == "float"
    return spell(util.merge({
        scalar = scalar,
        type = "<vector>",
        lanes = bits // (single and 32 or 64),
        zero = "<mm>_setzero_<p>()",
        splat = "<mm>_set1_<p>($1)",
        load = "<mm>_loadu_<p>($1)",
        store = "<mm>_storeu_<p>($1, $2)",
        stream = "<mm>_stream_<p>($1, $2)",
        add = "<mm>_add_<p>($1, $2)",
        sub = "<mm>_sub_<p>($1, $2)",
        mul = "<mm>_mul_<p>($1, $2)",
        div = "<mm>_div_<p>($1, $2)",
        fma = "<mm>_fmadd_<p>($1, $2, $3)",
        fnma = "<mm>_fnmadd_<p>($1, $2, $3)",
        abs = "<mm>_andnot_<p>(<mm>_set1_<p>(-0.0f), $1)",
        sqrt = "<mm>_sqrt_<p>($1)",
        min = "<mm>_min_<p>($1, $2)",
        max = "<mm>_max_<p>($1, $2)",
        transpose_small = { body = SMALL_SQUARES[scalar], signature =
            "void @(<scalar> *to, int64_t to_stride, const <scalar> *from, int64_t from_stride)" },
    }, own), { mm = "_mm" .. bits, p = single and "ps" or "pd", scalar = scalar,
        vector = "__m" .. bits .. (single and "" or "d") })
end

---@param bits integer
---@param words table<string, any>
---@return table<string, any>
local function integer(bits, words)
    return spell(util.merge({
        type = "<vector>",
        zero = "<mm>_setzero_<si>()",
        load = "<mm>_loadu_<si>((const <vector> *)(const void *)($1))",
        store = "<mm>_storeu_<si>((<vector> *)(void *)($1), $2)",
    }, words), { mm = "_mm" .. bits, si = "si" .. bits, vector = "__m" .. bits .. "i" })
end

---@param bits integer
---@param own table<string, any>
---@return table<string, any>
function x86.i32(bits, own)
    return integer(bits, util.merge({
        scalar = "int32_t",
        lanes = bits // 32,
        splat = "<mm>_set1_epi32($1)",
        add = "<mm>_add_epi32($1, $2)",
        max = "<mm>_max_epi32($1, $2)",
        to_f32 = "<mm>_cvtepi32_ps($1)",
        from_f32 = "<mm>_cvttps_epi32($1)",
    }, own))
end

---@param bits integer
---@return table<string, any>
function x86.i8(bits)
    return integer(bits, {
        lanes = bits // 8,
        offset = 128,
        -- vpmaddubsw saturates a pair of products at 32767, and 2 * 255 * 64 is just below.
        limit = 64,
        dot_registers = 2,
        pairs = "<mm>_maddubs_epi16($1, $2)",
        lookup = "<mm>_shuffle_epi8(" .. (bits == 256
            and "_mm256_broadcastsi128_si256" or "_mm512_broadcast_i32x4")
            .. "(_mm_setr_epi32((int)$2, (int)$3, (int)$4, (int)$5)), $1)",
        add_pairs = "<mm>_add_epi16($1, $2)",
        widen = "<mm>_add_epi32($1, <mm>_madd_epi16($2, <mm>_set1_epi16(1)))",
        signed_pairs = { signature = "<vector> @(<vector> a, <vector> b)", body =
            "    return <mm>_maddubs_epi16(<mm>_abs_epi8(a), "
            .. (bits == 256 and "_mm256_sign_epi8(b, a)"
                or "_mm512_mask_sub_epi8(b, _mm512_movepi8_mask(a), _mm512_setzero_si512(), b)")
            .. ");" },
        splat4 = { signature = "<vector> @(const void *from)", body = [[
    int32_t four;
    memcpy(&four, from, sizeof four);
    return <mm>_set1_epi32(four);]] },
        dot = { signature = "<vector> @(<vector> sum, <vector> a, <vector> b)", body = [[
    const <vector> pairs = <mm>_maddubs_epi16(a, b);
    return <mm>_add_epi32(sum, <mm>_madd_epi16(pairs, <mm>_set1_epi16(1)));]] },
    })
end

---@param bits integer
---@return table<string, any>
function x86.bits(bits)
    return spell({
        mask = "<mm>_and_<si>($1, <mm>_set1_epi32((int)$2))",
        merge = "<mm>_or_<si>($1, $2)",
        left = "<mm>_slli_epi32($1, $2)",
        right = "<mm>_srli_epi32($1, $2)",
        to_f32 = "<mm>_cvtepi32_ps($1)",
    }, { mm = "_mm" .. bits, si = "si" .. bits })
end

---@param bits integer
---@param instruction string
---@param register string the assembler's constraint
---@return table<string, any>
function x86.vnni(bits, instruction, register)
    return spell({
        limit = 127,
        dot_registers = 0,
        -- With the intrinsic, gcc copies every accumulator on every trip of a loop.
        dot = { signature = "<vector> @(<vector> sum, <vector> a, <vector> b)", body = [[
    __asm__("<op> {%2, %1, %0|%0, %1, %2}" : "+<r>"(sum) : "<r>"(a), "<r>"(b));
    return sum;]] },
    }, { vector = "__m" .. bits .. "i", op = instruction, r = register })
end

return x86
