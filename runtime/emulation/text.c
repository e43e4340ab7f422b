/* The OpenCL C that stands in for each extension. */
#include "runtime/emulation/emulation.h"
#include "runtime/worker.h"

#define FUNCTION "static inline __attribute__((overloadable)) "
#define PRODUCTS(type)                                                                             \
    "((" type ")a.x * b.x + (" type ")a.y * b.y + (" type ")a.z * b.z + (" type ")a.w * b.w)"

/* Arm's functions take two signed or two unsigned vectors, never one of each. */
#define ARM_DOT(name, parameter, result)                                                           \
    "#define " name " emulated_" name "\n"                                                         \
    "#define EMULATE(T, V) " FUNCTION "T " name "(V a, V b" parameter ") { return " result "; }\n" \
    "EMULATE(int, char4) EMULATE(uint, uchar4)\n#undef EMULATE\n"

static const char khronos_dot[] =
    "#define EMULATE(T, A, B, suffix) \\\n" FUNCTION "T dot(A a, B b) { return " PRODUCTS(
        "T") "; } \\\n" FUNCTION
             "T dot_acc_sat(A a, B b, T sum) { return add_sat(dot(a, b), sum); } \\\n" FUNCTION
             "T dot_4x8packed_##suffix(uint a, uint b) { return dot(as_##A(a), as_##B(b)); } "
             "\\\n" FUNCTION "T dot_acc_sat_4x8packed_##suffix(uint a, uint b, T sum) { \\\n"
             "    return dot_acc_sat(as_##A(a), as_##B(b), sum); }\n"
             "EMULATE(uint, uchar4, uchar4, uu_uint) EMULATE(int, char4, char4, ss_int)\n"
             "EMULATE(int, uchar4, char4, us_int) EMULATE(int, char4, uchar4, su_int)\n"
             "#undef EMULATE\n";

/* A launch may have been cut into one work-group for each sub-group. The offset of its third
 * dimension then says into how many, in 7 bits an axis: PoCL assumes that offsets are small. */
static const char subgroups[] =
    "#define EMULATED_SLOTS __local ulong *emulated_slots\n" FUNCTION
    "size_t emulated_local_size(uint axis) {\n"
    "    const size_t packed = get_global_offset(2);\n"
    "    return get_local_size(axis) * (packed && axis < 2 ? packed >> 7 * axis & 127 : 1); "
    "}\n" FUNCTION "size_t emulated_local_id(uint axis) {\n"
    "    return (get_global_id(axis) - get_global_offset(axis)) % emulated_local_size(axis); "
    "}\n" FUNCTION "size_t emulated_group_id(uint axis) {\n"
    "    return (get_global_id(axis) - get_global_offset(axis)) / emulated_local_size(axis); "
    "}\n" FUNCTION "uint emulated_slot(void) {\n"
    "    return get_local_id(1) * get_local_size(0) + get_local_id(0); }\n" FUNCTION
    "uint emulated_width(void) {\n"
    "    return min(16u, (uint)(get_local_size(0) * get_local_size(1)) - emulated_slot() / 16 * "
    "16); }\n"
    "#undef get_local_size\n#define get_local_size emulated_local_size\n"
    "#undef get_local_id\n#define get_local_id emulated_local_id\n"
    "#undef get_group_id\n#define get_group_id emulated_group_id\n"
    "#undef get_num_groups\n"
    "#define get_num_groups(axis) (get_global_size(axis) / get_local_size(axis))\n"
    "#define reqd_work_group_size work_group_size_hint\n"
    "#define get_max_sub_group_size() 16u\n"
    "#define get_sub_group_size() emulated_width()\n"
    "#define get_sub_group_local_id() (emulated_slot() % 16)\n"
    "#define get_sub_group_id() ((uint)(get_local_id(1) * get_local_size(0) + get_local_id(0)) / "
    "16)\n"
    "#define get_num_sub_groups() ((uint)(get_local_size(0) * get_local_size(1) + 15) / 16)\n"
    "#define sub_group_barrier(...) barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)\n"
    /* Each lane folds the values of the lanes in a range, which for a shuffle is one lane. */
    "#define EMULATE_FOLD(T, name, identity, step) \\\n" FUNCTION
    "T emulated_##name(EMULATED_SLOTS, T value, uint first, uint end) { \\\n"
    "    __local T *lanes = (__local T *)emulated_slots + emulated_slot() / 16 * 16; \\\n"
    "    lanes[emulated_slot() % 16] = value; \\\n"
    "    barrier(CLK_LOCAL_MEM_FENCE); \\\n"
    "    T a = identity; \\\n"
    "    _Pragma(\"unroll\") for (uint lane = 0; lane < 16; lane++) { \\\n"
    "        const T b = lanes[min(lane, emulated_width() - 1)]; \\\n"
    "        a = lane >= first && lane < min(end, emulated_width()) ? step : a; } \\\n"
    "    barrier(CLK_LOCAL_MEM_FENCE); \\\n"
    "    return a; }\n"
    "#define EMULATE(T, least, most) EMULATE_FOLD(T, add, 0, a + b) \\\n"
    "    EMULATE_FOLD(T, min, most, min(a, b)) EMULATE_FOLD(T, max, least, max(a, b)) \\\n" FUNCTION
    "T emulated_pick(EMULATED_SLOTS, T value, uint lane) { \\\n"
    "    __local T *lanes = (__local T *)emulated_slots + emulated_slot() / 16 * 16; \\\n"
    "    lanes[emulated_slot() % 16] = value; \\\n"
    "    barrier(CLK_LOCAL_MEM_FENCE); \\\n"
    "    const T picked = lanes[lane % 16]; \\\n"
    "    barrier(CLK_LOCAL_MEM_FENCE); \\\n"
    "    return picked; }\n"
    "EMULATE(int, INT_MIN, INT_MAX) EMULATE(uint, 0, UINT_MAX) EMULATE(long, LONG_MIN, LONG_MAX)\n"
    "EMULATE(ulong, 0, ULONG_MAX) EMULATE(float, -INFINITY, INFINITY)\n"
    "#undef EMULATE\n"
#define COLLECTIVES(op)                                                                            \
    "#define sub_group_reduce_" op "(x) emulated_" op "(emulated_slots, x, 0, 16)\n"               \
    "#define sub_group_scan_inclusive_" op "(x) "                                                  \
    "emulated_" op "(emulated_slots, x, 0, get_sub_group_local_id() + 1)\n"                        \
    "#define sub_group_scan_exclusive_" op "(x) "                                                  \
    "emulated_" op "(emulated_slots, x, 0, get_sub_group_local_id())\n"
    COLLECTIVES("add") COLLECTIVES("min") COLLECTIVES(
        "max") "#define sub_group_any(x) sub_group_reduce_max((int)((x) != 0))\n"
               "#define sub_group_all(x) sub_group_reduce_min((int)((x) != 0))\n"
               "#define sub_group_broadcast(x, lane) emulated_pick(emulated_slots, x, lane)\n";

static const char shuffles[] = "#define sub_group_shuffle(x, lane) sub_group_broadcast(x, lane)\n"
                               "#define sub_group_shuffle_xor(x, bits) sub_group_broadcast(x, "
                               "get_sub_group_local_id() ^ (bits))\n";

/* Unlike the real ones, these too must be reached by every lane. */
static const char ballots[] =
    "#define sub_group_ballot(p) \\\n"
    "    ((uint4)(sub_group_reduce_add((uint)((p) != 0) << get_sub_group_local_id()), 0, 0, 0))\n"
    "#define sub_group_non_uniform_broadcast(x, lane) sub_group_broadcast(x, lane)\n"
    "#define sub_group_broadcast_first(x) sub_group_broadcast(x, 0)\n"
    "#define EMULATED_BITS(bits, end) ((bits).x & ((1u << (end)) - 1))\n"
    "#define sub_group_ballot_bit_count(bits) popcount(EMULATED_BITS(bits, emulated_width()))\n"
    "#define sub_group_ballot_exclusive_scan(bits) \\\n"
    "    popcount(EMULATED_BITS(bits, get_sub_group_local_id()))\n"
    "#define sub_group_ballot_inclusive_scan(bits) \\\n"
    "    popcount(EMULATED_BITS(bits, get_sub_group_local_id() + 1))\n"
    "#define sub_group_ballot_bit_extract(bits, lane) ((int)((bits).x >> (lane) & 1))\n"
    "#define sub_group_inverse_ballot(bits) \\\n"
    "    sub_group_ballot_bit_extract(bits, get_sub_group_local_id())\n"
    "#define sub_group_ballot_find_msb(bits) (31 - clz(EMULATED_BITS(bits, emulated_width())))\n"
    "#define sub_group_ballot_find_lsb(bits) (31 - clz((bits).x & -(bits).x))\n";

const char *emulation_text(const char *feature) {
    static const struct {
        const char *feature, *text;
    } texts[] = {{"cl_arm_integer_dot_product_int8", ARM_DOT("arm_dot", "", PRODUCTS("T"))},
                 {"cl_arm_integer_dot_product_accumulate_int8",
                  ARM_DOT("arm_dot_acc", ", T sum", "sum + " PRODUCTS("T"))},
                 {"cl_arm_integer_dot_product_accumulate_saturate_int8",
                  ARM_DOT("arm_dot_acc_sat", ", T sum", "add_sat(sum, " PRODUCTS("T") ")")},
                 {"cl_arm_scheduling_controls", ""}, /* only a build option, which is dropped */
                 {"cl_khr_integer_dot_product", khronos_dot},
                 {"cl_khr_subgroups", subgroups},
                 {"cl_khr_subgroup_shuffle", shuffles},
                 {"cl_khr_subgroup_ballot", ballots}};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (g_str_equal(feature, texts[i].feature))
            return texts[i].text;
    return NULL;
}

gboolean worker_emulates(const char *feature) {
    return emulation_text(feature) != NULL;
}
