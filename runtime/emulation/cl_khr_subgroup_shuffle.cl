#define sub_group_shuffle(x, lane) sub_group_broadcast(x, lane)
#define sub_group_shuffle_xor(x, bits) sub_group_broadcast(x, get_sub_group_local_id() ^ (bits))
