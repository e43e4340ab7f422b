// The dot product in two launches: a sum for each work-group, and then the sum of those.

// Leaves the sum of the work-group's values in sums[0].
#define ADD_UP(sums, value)                                     \
    sums[get_local_id(0)] = value;                              \
    barrier(CLK_LOCAL_MEM_FENCE);                               \
    for (uint rest = get_local_size(0) / 2; rest; rest /= 2) {  \
        if (get_local_id(0) < rest)                             \
            sums[get_local_id(0)] += sums[get_local_id(0) + rest]; \
        barrier(CLK_LOCAL_MEM_FENCE);                           \
    }

kernel void partial_sums(ulong n, global const float *x, global const float *y,
                         global float *partials, local float *sums) {
    const ulong first = get_group_id(0) * GROUP_SIZE * PER_ITEM + get_local_id(0);
    float sum = 0;
    for (int i = 0; i < PER_ITEM; i++) {
        const ulong at = first + i * GROUP_SIZE;
        if (at < n)
            sum += x[at] * y[at];
    }
    ADD_UP(sums, sum)
    if (get_local_id(0) == 0)
        partials[get_group_id(0)] = sums[0];
}

kernel void total(ulong groups, global const float *partials, global float *result,
                  local float *sums) {
    float sum = 0;
    for (ulong at = get_local_id(0); at < groups; at += LAST_SIZE)
        sum += partials[at];
    ADD_UP(sums, sum)
    if (get_local_id(0) == 0)
        *result = sums[0];
}
