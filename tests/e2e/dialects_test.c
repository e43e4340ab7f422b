/* The dot products and shuffles of AMD's and Intel's OpenCL, by emulation. */
#include "tests/support/session.h"
#include "tests/support/toy.h"

#include <criterion/criterion.h>

TestSuite(dialects, .init = toy_enter, .fini = toy_leave);

/* Shuffles round the activations and add the lanes up. */
#define VARIANT                                                                                    \
    " qgemv --shape rows=99,cols=64,format=q4_0,act=q8 --params template=integer,fused=0,"         \
    "local_memory=0,lanes_per_row=2,block_size=32,unroll=1,tile_rows=1,isa="

Test(dialects, each_gives_the_right_products) {
    const char *const cases[][2] = {
        {"amd-gpu", "amd_dot"}, {"amd-gpu", "amd_mixed_dot"}, {"intel-gpu", "intel_shuffle"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *row = g_strdup_printf("integer,%s,0,1,0,0", cases[i][1]);
        expect_text(shell_ok("tune check --evals 1 --csv --target %s" VARIANT "%s", cases[i][0],
                             cases[i][1]),
                    row);
    }
}

Test(dialects, clang_builds_it_for_an_amd_gpu) {
    shell_ok("tune show --target amd-gpu --driver gfx1030 --opencl out" VARIANT "amd_dot");
    const char *code = shell_ok("clang -target amdgcn-amd-amdhsa -mcpu=gfx1030 -nogpulib "
                                "-cl-std=CL2.0 -S -o - out/*program.cl");
    expect_text(code, "v_dot4");
    expect_text(code, "ds_bpermute_b32");
}
