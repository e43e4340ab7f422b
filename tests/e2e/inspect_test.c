/* `tune inspect`, on kernels whose faults and loops are known. */
#include "runtime/machine/json.h"
#include "tests/support/inspect.h"
#include "tests/support/session.h"
#include "tests/support/toy.h"

#define MALI NO_BOARD "tune inspect twice --target mali-g610" SOUND
#define KINDS MALI "--templates mine --json --params template=kinds,kind=dots "

TestSuite(inspect, .init = toy_enter, .fini = toy_leave);

static void write_kinds(void) {
    write_file("mine/twice/opencl/kinds.lua",
               "return {params = {kind = {'dots', 'spills', 'broken'}}}");
    write_file("mine/twice/opencl/kinds.c.in",
               "${program('program', `opencl/${kind}.cl.in`)}\n"
               "${include('opencl/launch.c.in', {block_size = 64})}\n");
    /* Constant data makes Rusticl wait on a fence, which Mesa's shim cannot give it. */
    write_file("mine/twice/opencl/dots.cl.in",
               "constant int table[] = {3, 1, 4, 1, 5};\n"
               "kernel void dots(global const uint4 *a, global int *sum, int n) {\n"
               "    int s = table[n];\n"
               "    for (a += get_global_id(0); n--; a += 64)\n"
               "        s += dot_4x8packed_ss_int(a[0].x, a[0].y) + dot_4x8packed_ss_int(a[0].z, "
               "a[0].w);\n"
               "    *sum = s;\n"
               "}\n");
    write_file("mine/twice/opencl/spills.cl.in",
               "kernel void spills(global float *x, int n) {\n"
               "    float ${each(80, 's# = x[#]')};\n"
               "    while (n--) { ${each(80, 's# = fma(s#, x[n], 1.0f);', ' ')} }\n"
               "    ${each(80, 'x[#] = s#;', ' ')}\n"
               "}\n");
    write_file("mine/twice/opencl/broken.cl.in",
               "kernel void broken(void) { no_such_name = 1; }\n");
}

Test(inspect, mesa_counts_products_and_spills_and_names_a_build_error) {
    skip_under_sanitizers();
    write_kinds();
    g_autoptr(Outcome) outcome = shell(KINDS "--params kind=broken --params kind=spills");
    json_auto_t *rows = inspected_rows(outcome);
    cr_assert(outcome->status == 1 && json_array_size(rows) == 2, "%s", outcome->out);
    expect_text(outcome->err, "kind=broken");
    expect_text(outcome->err, "no_such_name");

    const json_t *dots = json_array_get(rows, 0), *spills = json_array_get(rows, 1);
    cr_assert_str_eq(member_text(dots, "kernel"), "dots");
    cr_assert(member_integer(dots, "products") == 2 && member_integer(dots, "load_bytes") == 16);
    cr_assert(member_integer(dots, "spills") == 0 && member_number(dots, "share") > 0.05);
    cr_assert(member_integer(spills, "products") == 80 && member_integer(spills, "spills") > 0);
    cr_assert_eq(member_integer(spills, "registers"), 64);
}

Test(inspect, a_crash_of_the_compiler_costs_one_program) {
    write_kinds();
    write_file("data/tune/mesa/complete", "");
    write_file("bin/qemu-aarch64",
               "#!/bin/sh\n"
               "[ -e 0.log ] || { echo 'a bad pointer' >0.log; exit 1; }\n"
               "printf 'impl k {\\n 0:0 spills:fills' >1.log; echo 1 >1.built; echo 26 >driver\n");
    g_autoptr(Outcome) outcome =
        shell("chmod +x bin/*; export PATH=$PWD/bin:$PATH XDG_DATA_HOME=$PWD/data; " KINDS
              "--params kind=spills --cc true");
    cr_assert_eq(outcome->status, 1);
    expect_text(outcome->err,
                "the compiler crashed or ran out of time, after printing:\na bad pointer");
    expect_text(outcome->out, "\"kernel\": \"k\"");
}

/* The test driver builds, but has no machine code to print. */
Test(inspect, a_board_with_rusticl_uses_its_own_driver) {
    skip_under_sanitizers();
    toy_use_mali("rusticl", "");
    shell_fails(
        1, "it builds, but the driver printed statistics for 0 of its 1 kernels",
        "XDG_DATA_HOME=$PWD XDG_DATA_DIRS=$PWD tune inspect twice --target mali-g610" SOUND);
}

Test(inspect, llvm_mca_finds_gemm_near_the_peak) {
    skip_under_sanitizers();
    g_autoptr(Outcome) outcome =
        shell(NO_BOARD "tune inspect gemm --target rk3588-cpu --json --assembly");
    json_auto_t *rows = inspected_rows(outcome);
    const json_t *hottest = json_array_get(rows, 0);
    cr_assert(member_number(hottest, "share") > 0.9 && member_number(hottest, "share") <= 1);
    expect_text(member_text(hottest, "assembly"), "fmla v");
}

Test(inspect, what_is_missing_is_named) {
    shell_fails(1, "run `./setup inspect`", "XDG_DATA_HOME=$PWD XDG_DATA_DIRS=$PWD " MALI);
    shell_fails(2, "has no `inspector`", "tune inspect gemm --target cpu");
    shell_fails(2, "name an op", "tune inspect --target mali-g610");
    write_file("mine/targets/desk.lua",
               "return {summary = '', backend = 'simd', inspector = {tool = 'llvm-mca'}}");
    shell_fails(1, "`inspector` needs `cpu`", "tune inspect gemm --target desk --templates mine");
}
