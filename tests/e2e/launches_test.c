/* The examples in the styles of other tuners' kernels, from tuning to each interface. */
#include "tests/support/session.h"

#define FIXTURES "\"$TUNE_SOURCE/tests/fixtures/plain\""
#define TEMPLATES " --templates \"$TUNE_SOURCE/docs/examples/ops\" --templates " FIXTURES " "
#define TUNE "tune --target opencl --seed 1 --evals 1" TEMPLATES

TestSuite(launches, .init = scratch_enter, .fini = scratch_leave);

Test(launches, the_examples_give_right_answers_through_every_interface) {
    skip_under_sanitizers();
    shell_ok(TUNE "sgemm --shape m=64,n=32,k=16 --params TILE_M=64,TILE_N=16,TILE_K=16,UNROLL=2,"
                  "ITEMS_M=8,ITEMS_N=8,LOADERS_A=16,LOADERS_B=8,WIDTH_M=4,WIDTH_N=2,STRIDED_M=1,"
                  "STRIDED_N=0,STAGE_A=1,STAGE_B=1");
    shell_ok(TUNE "dot --shape n=3000");
    shell_ok(TUNE "sharpen --shape height=20,width=30");
    shell_ok(TUNE "wide");
    shell_ok("tune bake --format python --isa scalar --prefix plain -o package" TEMPLATES);

    g_auto(GStrv) lines = g_strsplit(shell_ok("cc -Wall -Wextra -Werror -Ipackage/src " FIXTURES
                                              "/use.c -lm -pthread && TUNED_TARGET=opencl ./a.out"),
                                     "\n", 0);
    /* A size that is no multiple of the winner's tile stays on the device. */
    const char *const expected[] = {
        "2016 opencl sgemm *TILE_M=64*", "1504 opencl sgemm *TILE_M=16*",
        "0 sgemm: m must be a multiple of 16", "5000 opencl *", "150 opencl sharpen *"};
    cr_assert_eq(g_strv_length(lines), G_N_ELEMENTS(expected));
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        cr_expect(g_pattern_match_simple(expected[i], lines[i]), "%s", lines[i]);
    shell_ok("c++ -Wall -Wextra -Werror -fsyntax-only -DTUNED_IMPLEMENTATION -xc++ "
             "package/src/tuned.h");

    shell_ok("cd package && CFLAGS=-O0 /usr/bin/python3 setup.py -q build --build-lib ../site");
    shell_ok("TUNED_TARGET=opencl PYTHONPATH=site /usr/bin/python3 -B " FIXTURES
             "/use_plain.py" TEMPLATES);
}

Test(launches, a_variant_is_verified_on_several_of_its_own_tiles) {
    write_file("fill/fill.c", "void fill(int n, int *y) {\n"
                              "    for (int i = 0; i < n; i++) y[i] = i % (2 * TILE);\n}\n");
    write_file("fill/plain.c", "void reference(int n, int *y) { while (n--) y[n] = n; }\n");
    write_file(
        "fill/op.lua",
        "return require('kernel').op { file = 'fill.c', name = 'fill', reference = 'plain.c',"
        "arguments = { 'int n = 20000', 'out int y[n]' }, multiples = { n = 'TILE' },"
        "params = { TILE = { 7, 10000 } } }");
    shell_fails(1, "(fill n=30000",
                "tune check --seed 1 --templates fill --target cpu fill --params isa=scalar");
}

/* A kernel's reference is also the processor's default, which a device's run times. */
Test(launches, a_slow_reference_is_abandoned_and_loses_to_the_device) {
    skip_under_sanitizers();
    write_file("fill/fill.cl", "kernel void fill(int n, global int *y) {\n"
                               "    if (get_global_id(0) < n) y[get_global_id(0)] = 7;\n}\n");
    write_file("fill/plain.c", "unsigned sleep(unsigned);\nvoid reference(int n, int *y) {\n"
                               "    sleep(n == 7777 ? 2 : 0);\n    while (n--) y[n] = 7;\n}\n");
    write_file("fill/op.lua",
               "return require('kernel').op { file = 'fill.cl', name = 'fill',"
               "reference = 'plain.c', arguments = { 'int n = 7777', 'out int y[n]' },"
               "work_items = { 'n' }, group_size = { 'GROUP' }, params = { GROUP = { 16 } } }");
    shell_ok("tune --target opencl fill --templates fill --evals 1");
    expect_answer("SELECT status FROM results WHERE target = 'cpu'", "slow");
    shell_says("tune run fill --templates fill --shape n=7777 -o y.npy", "opencl fill GROUP=16");
}
