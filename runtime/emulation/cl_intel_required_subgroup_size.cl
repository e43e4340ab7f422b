/* Emulated sub-groups have 16 lanes, so no other size builds. */
#define intel_reqd_sub_group_size(size) EMULATED_SIZE_##size
#define EMULATED_SIZE_16 unused
#pragma clang diagnostic error "-Wunknown-attributes"
