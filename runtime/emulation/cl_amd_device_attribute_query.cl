/* The builtins of AMD's compiler, which this extension stands for. None clamps here. */
EMULATED int4 emulated_bytes(int word, bool is_signed) {
    return is_signed ? convert_int4(as_char4(word)) : convert_int4(as_uchar4(word));
}

EMULATED int emulated_dot4(int4 a, int4 b, int sum) { return sum + EMULATED_DOT(int, a, b); }

#define __builtin_amdgcn_sudot4(a_signed, a, b_signed, b, sum, clamps) \
    emulated_dot4(emulated_bytes(a, a_signed), emulated_bytes(b, b_signed), sum)
#define __builtin_amdgcn_sdot4(a, b, sum, clamps) __builtin_amdgcn_sudot4(1, a, 1, b, sum, clamps)
#define __builtin_amdgcn_ds_bpermute(at, value) sub_group_broadcast((int)(value), (at) / 4)
