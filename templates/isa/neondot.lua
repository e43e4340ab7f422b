---Volatile keeps these in the order written. Else gcc moves a tile's loads up, and spills its sums.
---@param lane integer
---@return table<string, string>
local function dot_lane(lane)
    return { signature = "int32x4_t @(int32x4_t sum, int8x16_t a, int8x16_t b)", body = [[
    __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[]] .. lane .. [[]" : "+w"(sum) : "w"(a), "w"(b));
    return sum;]] }
end

---@type Vocabulary
return {
    extends = "neon",
    features = { "neon", "dotprod" },
    rank = 11,
    preamble = [[
#include <arm_neon.h>
#if defined(__ARM_FEATURE_DOTPROD)
#define TUNED_DOTPROD
#elif defined(__clang__)
#define TUNED_DOTPROD __attribute__((target("dotprod")))
#else
#define TUNED_DOTPROD __attribute__((target("arch=armv8.2-a+dotprod")))
#endif
]],
    func = "static TUNED_DOTPROD",
    inline = "TUNED_INLINE TUNED_DOTPROD",
    capabilities = { dot_i8 = true },
    i8 = {
        dot_registers = 0,
        dot_lane0 = dot_lane(0),
        dot_lane1 = dot_lane(1),
        dot_lane2 = dot_lane(2),
        dot_lane3 = dot_lane(3),
        -- clang 14 hides the intrinsic unless the whole file is built for dotprod.
        dot = { signature = "int32x4_t @(int32x4_t sum, int8x16_t a, int8x16_t b)", body = [[
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;]] },
    },
}
