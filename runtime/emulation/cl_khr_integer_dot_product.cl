#define EMULATE(T, A, B, suffix) \
    EMULATED T dot(A a, B b) { return EMULATED_DOT(T, a, b); } \
    EMULATED T dot_acc_sat(A a, B b, T sum) { return add_sat(dot(a, b), sum); } \
    EMULATED T dot_4x8packed_##suffix(uint a, uint b) { return dot(as_##A(a), as_##B(b)); } \
    EMULATED T dot_acc_sat_4x8packed_##suffix(uint a, uint b, T sum) { \
        return dot_acc_sat(as_##A(a), as_##B(b), sum); \
    }
EMULATE(uint, uchar4, uchar4, uu_uint)
EMULATE(int, char4, char4, ss_int)
EMULATE(int, uchar4, char4, us_int)
EMULATE(int, char4, uchar4, su_int)
#undef EMULATE
