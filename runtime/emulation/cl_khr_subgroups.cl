/* Sub-groups of 16 lanes, which trade values through a slot each of local memory. */
#define EMULATED_SLOTS __local ulong *emulated_slots

/* The offset is 0, which the compiler must not know. PoCL gives each work-group its own array only
 * within the kernel, so an address that was folded into a function would be shared by them all. */
#define EMULATED_DECLARE(count) \
    __local ulong emulated_array[count]; \
    EMULATED_SLOTS = emulated_array + (get_global_size(2) - 1);

EMULATED uint emulated_slot(void) {
    return get_local_id(1) * get_local_size(0) + get_local_id(0);
}

EMULATED uint emulated_width(void) {
    return min(16u, (uint)(get_local_size(0) * get_local_size(1)) - emulated_slot() / 16 * 16);
}

/* A launch may have been cut into one work-group for each sub-group. The offset of its third
 * dimension then says into how many, in 7 bits an axis: PoCL assumes that offsets are small. */
EMULATED size_t emulated_local_size(uint axis) {
    const size_t cuts = get_global_offset(2);
    return get_local_size(axis) * (cuts && axis < 2 ? cuts >> 7 * axis & 127 : 1);
}

#undef get_local_size
#undef get_local_id
#undef get_group_id
#undef get_num_groups
#define EMULATED_ID(axis) (get_global_id(axis) - get_global_offset(axis))
#define get_local_size(axis) emulated_local_size(axis)
#define get_local_id(axis) (EMULATED_ID(axis) % get_local_size(axis))
#define get_group_id(axis) (EMULATED_ID(axis) / get_local_size(axis))
#define get_num_groups(axis) (get_global_size(axis) / get_local_size(axis))
#define reqd_work_group_size work_group_size_hint

#define get_max_sub_group_size() 16u
#define get_sub_group_size() emulated_width()
#define get_sub_group_local_id() (emulated_slot() % 16)
#define get_sub_group_id() ((uint)(get_local_id(1) * get_local_size(0) + get_local_id(0)) / 16)
#define get_num_sub_groups() ((uint)(get_local_size(0) * get_local_size(1) + 15) / 16)
#define sub_group_barrier(...) barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#define EMULATED_SHARE(T) \
    __local T *lanes = (__local T *)emulated_slots + emulated_slot() / 16 * 16; \
    lanes[get_sub_group_local_id()] = value; \
    barrier(CLK_LOCAL_MEM_FENCE);

/* Combines the values of the lanes below `end`. */
#define EMULATE_FOLD(T, name, identity, step) \
    EMULATED T emulated_##name(EMULATED_SLOTS, T value, uint end) { \
        EMULATED_SHARE(T) \
        T a = identity; \
        _Pragma("unroll") for (uint lane = 0; lane < 16; lane++) { \
            const T b = lanes[min(lane, emulated_width() - 1)]; \
            a = lane < min(end, emulated_width()) ? step : a; \
        } \
        barrier(CLK_LOCAL_MEM_FENCE); \
        return a; \
    }

#define EMULATE(T, least, most) \
    EMULATE_FOLD(T, add, 0, a + b) \
    EMULATE_FOLD(T, min, most, min(a, b)) \
    EMULATE_FOLD(T, max, least, max(a, b)) \
    EMULATED T emulated_pick(EMULATED_SLOTS, T value, uint lane) { \
        EMULATED_SHARE(T) \
        const T picked = lanes[lane % 16]; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        return picked; \
    }
EMULATE(int, INT_MIN, INT_MAX)
EMULATE(uint, 0, UINT_MAX)
EMULATE(long, LONG_MIN, LONG_MAX)
EMULATE(ulong, 0, ULONG_MAX)
EMULATE(float, -INFINITY, INFINITY)
#undef EMULATE

#define sub_group_broadcast(x, lane) emulated_pick(emulated_slots, x, lane)
#define sub_group_any(x) sub_group_reduce_max((int)((x) != 0))
#define sub_group_all(x) sub_group_reduce_min((int)((x) != 0))
#define sub_group_reduce_add(x) emulated_add(emulated_slots, x, 16)
#define sub_group_scan_exclusive_add(x) emulated_add(emulated_slots, x, get_sub_group_local_id())
#define sub_group_scan_inclusive_add(x) emulated_add(emulated_slots, x, get_sub_group_local_id() + 1)
#define sub_group_reduce_min(x) emulated_min(emulated_slots, x, 16)
#define sub_group_scan_exclusive_min(x) emulated_min(emulated_slots, x, get_sub_group_local_id())
#define sub_group_scan_inclusive_min(x) emulated_min(emulated_slots, x, get_sub_group_local_id() + 1)
#define sub_group_reduce_max(x) emulated_max(emulated_slots, x, 16)
#define sub_group_scan_exclusive_max(x) emulated_max(emulated_slots, x, get_sub_group_local_id())
#define sub_group_scan_inclusive_max(x) emulated_max(emulated_slots, x, get_sub_group_local_id() + 1)
