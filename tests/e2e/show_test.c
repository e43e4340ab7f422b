/* `tune show` for absent devices, and the OpenCL files that it writes. */
#include "tests/support/session.h"

#define MALI NO_BOARD "tune show --target mali-g610 "
#define BUILDS                                                                                     \
    "clang -x cl -cl-std=CL1.2 -target spir64 -Xclang -finclude-default-header -fsyntax-only "

TestSuite(show, .init = scratch_enter, .fini = scratch_leave);

Test(show, a_driver_decides_the_dialect) {
    shell_says(MALI "qgemv --shape act=q8", "isa=arm_dot");
    shell_says(MALI "qgemv --shape act=q8 --driver rusticl", "isa=khr_dot");
    shell_fails(2, "has g6p0, g13p0, rusticl", MALI "qgemv --driver mesa");
    shell_fails(2, "has none to choose from", "tune show qgemv --driver rusticl");
}

Test(show, an_absent_processor_has_a_stand_in) {
    shell_says(NO_BOARD "tune show qgemv --target rk3588-cpu --shape act=q8", "isa=neondot");
}

Test(show, opencl_files_build_as_they_stand) {
    write_file("mine/twice/opencl/two.lua", "return {}");
    write_file(
        "mine/twice/opencl/two.cl.in",
        "kernel void ${name}(global int *x) { *x = A + B + SUM(1, 2) + sizeof \"\\\\\"; }\n");
    write_file("mine/twice/opencl/two.c.in",
               "% local options = '-DA -D B=2 -cl-mad-enable -DSUM(a,b)=a+b'\n"
               "${program('first', 'opencl/two.cl.in', {name = 'one'}, options)}\n"
               "${program('program', 'opencl/two.cl.in', {name = 'twice'}, options)}\n"
               "${include('opencl/launch.c.in', {block_size = 64})}\n");
    cr_assert_str_eq(
        shell_ok(MALI "twice --templates mine --params template=two --opencl a/b" SOUND),
        "a/b/twice-first.cl\na/b/twice-program.cl");
    shell_ok(BUILDS "a/b/*.cl");
    shell_says("cat a/b/twice-first.cl", "// Build options: -DA -D B=2 -cl-mad-enable");
    shell_says("cat a/b/twice-first.cl", "kernel void one(");

    shell_fails(2, "has no OpenCL program", "tune show twice --opencl c" SOUND);
    shell_fails(1, "cannot make the folder", MALI "twice --opencl a/b/twice-first.cl" SOUND);
}

Test(show, a_layout_has_its_programs_written_too) {
    shell_ok("mkdir mine && cp -r \"$TUNE_SOURCE/templates/ops/gemm_prepared\" mine/ && "
             "for layout in mine/*/layouts/*.c.in; do "
             "echo '${program(\"own\", \"own.cl.in\")}' >> \"$layout\"; done");
    write_file("mine/gemm_prepared/own.cl.in", "kernel void own(void) {}\n");
    shell_says(MALI "gemm_prepared --templates mine --opencl . --json", "-layout_own.cl");
    shell_says("cat gemm_prepared-layout_own.cl", "kernel void own(void) {}");
}
