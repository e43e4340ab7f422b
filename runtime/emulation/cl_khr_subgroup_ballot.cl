/* Unlike the real ones, these must be reached by every lane of the sub-group. */
#define sub_group_ballot(x) \
    ((uint4)(sub_group_reduce_add((uint)((x) != 0) << get_sub_group_local_id()), 0, 0, 0))
#define sub_group_non_uniform_broadcast(x, lane) sub_group_broadcast(x, lane)
#define sub_group_broadcast_first(x) sub_group_broadcast(x, 0)

#define EMULATED_BELOW(bits, end) ((bits).x & ((1u << (end)) - 1))
#define sub_group_ballot_bit_count(bits) popcount(EMULATED_BELOW(bits, get_sub_group_size()))
#define sub_group_ballot_exclusive_scan(bits) \
    popcount(EMULATED_BELOW(bits, get_sub_group_local_id()))
#define sub_group_ballot_inclusive_scan(bits) \
    popcount(EMULATED_BELOW(bits, get_sub_group_local_id() + 1))
#define sub_group_ballot_bit_extract(bits, lane) ((int)((bits).x >> (lane) & 1))
#define sub_group_inverse_ballot(bits) sub_group_ballot_bit_extract(bits, get_sub_group_local_id())
#define sub_group_ballot_find_msb(bits) (31 - clz(EMULATED_BELOW(bits, get_sub_group_size())))
#define sub_group_ballot_find_lsb(bits) (31 - clz((bits).x & -(bits).x))
