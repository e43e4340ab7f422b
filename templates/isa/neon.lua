local transpose = require("files").load("isa/shared/transpose.lua").word

---NEON has no instruction that gathers a comparison into bits.
---@param type string
---@param compare string
---@param bits integer of a lane
---@return table<string, string>
local function mask(type, compare, bits)
    return { signature = ("unsigned @(%s a, %s b)"):format(type, type), body = ([[
    const uint%dx%d_t weights = {%s};
    return (unsigned)vaddvq_u%d(vandq_u%d(%s(a, b), weights));]]):format(
        bits, 128 // bits, bits == 32 and "1, 2, 4, 8" or "1, 2", bits, bits, compare) }
end

---@param scalar string
---@param bits integer
---@return table<string, any>
local function real(scalar, bits)
    local type = ("float%dx%d_t"):format(bits, 128 // bits)
    local f = "f" .. bits
    local zips = {}
    for distance = 64 // bits, 1, -1 do
        zips[#zips + 1] = { distance = distance, low = "vzip1q_" .. f .. "($1, $2)",
            high = "vzip2q_" .. f .. "($1, $2)" }
    end
    return {
        scalar = scalar,
        type = type,
        lanes = 128 // bits,
        zero = "vdupq_n_" .. f .. "(0)",
        splat = "vdupq_n_" .. f .. "($1)",
        load = "vld1q_" .. f .. "($1)",
        store = "vst1q_" .. f .. "($1, $2)",
        -- Arm's cores notice a run of whole lines, and stream it by themselves.
        stream = "vst1q_" .. f .. "($1, $2)",
        transpose = transpose(type, 128 // bits, zips),
        load_tail = { signature = ("%s @(const %s *from, int64_t count)"):format(type, scalar),
            body = ("    const %s values = {%s};\n    return values;"):format(type, bits == 32
                and "count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0"
                or "count > 0 ? from[0] : 0, 0") },
        store_tail = {
            signature = ("void @(%s *to, %s values, int64_t count)"):format(scalar, type),
            body = "    for (int64_t lane = 0; lane < count; lane++)\n"
                .. "        to[lane] = values[lane];" },
        add = "vaddq_" .. f .. "($1, $2)",
        sub = "vsubq_" .. f .. "($1, $2)",
        mul = "vmulq_" .. f .. "($1, $2)",
        div = "vdivq_" .. f .. "($1, $2)",
        fma = "vfmaq_" .. f .. "($3, $1, $2)",
        -- With the intrinsic, gcc copies a tenth of a tile's sums on every trip of a loop.
        fma_lane = ([[__extension__({ TYPE sum = $4;
    __asm__("fmla %0.ALL, %1.ALL, %2.ONE[$3]" : "+w"(sum) : "w"($1), "w"($2)); sum; })]]):gsub(
            "%u%u+", { TYPE = type, ALL = bits == 32 and "4s" or "2d",
                ONE = bits == 32 and "s" or "d" }),
        fnma = "vfmsq_" .. f .. "($3, $1, $2)",
        abs = "vabsq_" .. f .. "($1)",
        sqrt = "vsqrtq_" .. f .. "($1)",
        min = "vminnmq_" .. f .. "($1, $2)",
        max = "vmaxnmq_" .. f .. "($1, $2)",
        sum = "vaddvq_" .. f .. "($1)",
        pair_sums = "vpaddq_" .. f .. "($1, $2)",
        load_f16 = bits == 32
            and "vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8((const uint8_t *)($1))))",
        load_i8 = bits == 32 and { signature = "float32x4_t @(const void *from)", body = [[
    int32_t four;
    memcpy(&four, from, sizeof four);
    const int16x8_t halves = vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(four)));
    return vcvtq_f32_s32(vmovl_s16(vget_low_s16(halves)));]] },
        load_exponents = bits == 32 and { signature = "float32x4_t @(const void *from)", body = [[
    uint32_t four;
    memcpy(&four, from, sizeof four);
    const uint16x4_t halves = vget_low_u16(vshll_n_u8(vreinterpret_u8_u32(vdup_n_u32(four)), 7));
    return vreinterpretq_f32_u32(vshll_n_u16(halves, 16));]] },
        greatest = bits == 32 and "vmaxnmvq_f32($1)",
        store_low_bytes = bits == 32
            and { signature = "void @(void *to, float32x4_t values)", body = [[
    const uint16x4_t halves = vmovn_u32(vreinterpretq_u32_f32(values));
    const uint8x8_t bytes = vmovn_u16(vcombine_u16(halves, halves));
    const uint32_t four = vget_lane_u32(vreinterpret_u32_u8(bytes), 0);
    memcpy(to, &four, sizeof four);]] },
        mask_ge = mask(type, "vcgeq_" .. f, bits),
    }
end

---@type Vocabulary
return {
    backend = "simd",
    arch = "aarch64",
    features = { "neon" },
    rank = 10,
    registers = 32,
    preamble = "#include <arm_neon.h>\n",
    func = "static",
    inline = "TUNED_INLINE",
    stream_fence = "",
    capabilities = { fma_lane = true, dot_i8 = true, slow_to_f32 = true },
    f32 = real("float", 32),
    f64 = real("double", 64),
    i32 = {
        scalar = "int32_t",
        type = "int32x4_t",
        lanes = 4,
        zero = "vdupq_n_s32(0)",
        splat = "vdupq_n_s32($1)",
        load = "vld1q_s32($1)",
        store = "vst1q_s32($1, $2)",
        add = "vaddq_s32($1, $2)",
        sub = "vsubq_s32($1, $2)",
        mul_add = "vmlaq_s32($3, $1, $2)",
        right = "vshrq_n_s32($1, $2)",
        max = "vmaxq_s32($1, $2)",
        mask_gt = mask("int32x4_t", "vcgtq_s32", 32),
        to_f32 = "vcvtq_f32_s32($1)",
        from_f32 = "vcvtq_s32_f32($1)",
        as_f32 = "vreinterpretq_f32_s32($1)",
    },
    bits = {
        mask = "vandq_s8($1, vreinterpretq_s8_u32(vdupq_n_u32($2)))",
        merge = "vorrq_s8($1, $2)",
        left = "vreinterpretq_s8_u32(vreinterpretq_u32_s8($1) << ($2))",
        right = "vreinterpretq_s8_u32(vreinterpretq_u32_s8($1) >> ($2))",
        to_f32 = "vcvtq_f32_s32(vreinterpretq_s32_s8($1))",
        as_i32 = "vreinterpretq_s32_s8($1)",
    },
    i8 = {
        type = "int8x16_t",
        lanes = 16,
        offset = 0,
        limit = 127,
        dot_registers = 2,
        load = "vld1q_s8((const int8_t *)($1))",
        lower = "vsubq_s8($1, vdupq_n_s8($2))",
        top = "vreinterpretq_s8_u8(vshrq_n_u8(vreinterpretq_u8_s8($1), 8 - $2))",
        lookup = { signature = "int8x16_t @(int8x16_t places, uint32_t a, uint32_t b, uint32_t c, "
            .. "uint32_t d)", body = [[
    const uint32x4_t table = {a, b, c, d};
    return vqtbl1q_s8(vreinterpretq_s8_u32(table), vreinterpretq_u8_s8(places));]] },
        splat4 = { signature = "int8x16_t @(const void *from)", body = [[
    int32_t four;
    memcpy(&four, from, sizeof four);
    return vreinterpretq_s8_s32(vdupq_n_s32(four));]] },
        dot = { signature = "int32x4_t @(int32x4_t sum, int8x16_t a, int8x16_t b)", body = [[
    const int16x8_t low = vmull_s8(vget_low_s8(a), vget_low_s8(b));
    return vpadalq_s16(sum, vpaddq_s16(low, vmull_high_s8(a, b)));]] },
    },
}
