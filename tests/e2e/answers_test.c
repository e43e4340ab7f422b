/* Ops without a reference function: answers in files, a user's check, or the default's results. */
#include "tests/support/session.h"

#define CHECK "tune check --seed 1 --templates mine mine "
#define ON_CPU CHECK "--target cpu --params isa=scalar"

TestSuite(answers, .init = scratch_enter, .fini = scratch_leave);

static void write_op(const char *keys) {
    g_autofree char *text = g_strdup_printf("return require('kernel').op { %s }", keys);
    write_file("mine/op.lua", text);
}

static void write_answered(void) {
    write_file("mine/add.c",
               "void add(int rows, const float *x, const int *ones, float *y) {\n"
               "    for (int i = 0; i < 2 * rows; i++) y[i] += x[i] + ones[i] * ONE;\n}");
    write_op("file = 'add.c', name = 'add', params = { ONE = { 1 } }, arguments = { 'int rows = 3',"
             "'in float x[rows][2]', 'in int ones[rows][2]', 'inout float y[rows][2]' },"
             "ranges = { ones = { 1, 1 } }, inputs = { x = 'x.bin', y = 'all.npz:y' },"
             "answers = { y = 'y.npy' }");
    shell_ok("cd mine && /usr/bin/python3 -c \"import numpy as n; x = n.arange(6.).reshape(3, 2);"
             "x.astype('f').tofile('x.bin'); n.savez('all.npz', x=x, y=2 * x);"
             "n.save('y.npy', 3 * x + 1); n.save('wrong.npy', x); n.save('turned.npy', x.T)\"");
}

Test(answers, files_judge_a_kernel_that_then_ships_for_their_shape_alone) {
    write_answered();
    shell_ok("tune --target cpu --templates mine mine --params isa=scalar");
    shell_says("tune bake --templates mine --isa scalar -o -", "rows must be at most 3");
    shell_fails(2, "this op takes only rows=3",
                "tune --target cpu --templates mine mine --shape rows=4");
    shell_ok("cp mine/wrong.npy mine/y.npy");
    shell_says("tune bake --templates mine 2>&1", "not verified");
    shell_fails(1, "y[0][0]: expected 0, got 1", ON_CPU);
}

Test(answers, files_that_do_not_fit_are_named) {
    static const char *const cases[][2] = {
        {"s/y.npy/turned.npy/", "turned.npy is [2, 3], but the sizes in op.lua make y [3, 2]"},
        {"s/rows = 3/rows = 4/", "x.bin has 24 bytes, but x has 32"},
        {"s/y.npy/z.npy/", "mine/z.npy: no such file"},
        {"s/x = 'x.bin',//", "name a file for x in `inputs`"},
        {"s/{ y = 'y.npy/{ x = 'y.npy/", "`answers` has x, which is no output"},
    };
    write_answered();
    shell_ok("cp mine/op.lua good.lua");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        shell_ok("sed \"%s\" good.lua >mine/op.lua", cases[i][0]);
        shell_fails(1, cases[i][1], "tune ops --templates mine mine");
    }
}

Test(answers, a_users_check_allows_any_order_among_equals) {
    write_file("mine/top.c", "void top(int n, unsigned char *keys, int *place) {\n"
                             "    *place = 0;\n    for (int i = 0; i < n; i++)\n"
                             "        if (keys[i] BEATS keys[*place]) *place = i;\n"
                             "    if (n) keys[*place] = 0;\n}\n");
    shell_ok("sed 's/void top/void reference/; s/BEATS/>/' mine/top.c >mine/judge.c");
    write_file(
        "mine/check.c",
        "const char *check(int n, const char *keys, const int *place,\n"
        "    const char *initial_keys, const char *expected_keys, const int *expected_place) {\n"
        "    return n && initial_keys[*place] != initial_keys[*expected_place]\n"
        "        ? \"not the greatest\" : NULL;\n}\n");
    write_op(
        "file = 'top.c', name = 'top', params = { BEATS = { '>=', '<' } }, reference = 'judge.c',"
        "arguments = { 'int n = 50', 'inout uchar keys[n]', 'out int place[1]' },"
        "ranges = { keys = { 0, 3 } }, check = 'check.c'");
    shell_ok(ON_CPU ",BEATS='>='");
    shell_fails(1, "not the greatest", ON_CPU ",BEATS='<'");

    shell_ok("sed -i \"s/reference = 'judge.c',//\" mine/op.lua");
    shell_fails(1, "`check` must take (n, keys, place, initial_keys)", ON_CPU);
    write_file("mine/check.c",
               "const char *check(int n, char *keys, int *place, char *before) {\n"
               "    while (n--) if (before[n] > before[*place]) return \"beaten\";\n"
               "    return NULL;\n}\n");
    shell_ok(ON_CPU ",BEATS='>='");
    shell_fails(1, "beaten", ON_CPU ",BEATS='<'");
}

Test(answers, the_default_configuration_judges_but_ships_only_once_it_is_trusted) {
    write_file("mine/twice.cl",
               "kernel void twice(global const float *x, global float *y) {\n"
               "    for (int i = 0; i < min(STEP, 4); i++)\n"
               "        y[get_global_id(0) * STEP + i] = 2 * x[get_global_id(0) * STEP + i];\n}");
    write_op("file = 'twice.cl', name = 'twice', sizes = { n = 64 }, answers = 'default',"
             "arguments = { 'in float x[n]', 'out float y[n] = 0' }, multiples = { n = 'STEP' },"
             "work_items = { 'n / STEP' }, group_size = { 1 }, params = { STEP = { 1, 2, 8 } },"
             "default = { STEP = 2 }");
    shell_ok("tune --target opencl --templates mine mine --seed 1 --params STEP=2:8");
    expect_answer("SELECT DISTINCT params ->> 'STEP' FROM results WHERE status = 'wrong'", "8");
    shell_fails(1, "trust_default = true", "tune bake --templates mine");
    shell_ok("sed -i 's/answers/trust_default = true, &/' mine/op.lua");
    cr_expect_null(strstr(shell_ok("tune bake --templates mine --isa scalar 2>&1"), "warning"));
    shell_ok("cc -Wall -Werror -fsyntax-only -DTUNED_IMPLEMENTATION -xc tuned.h");

    shell_ok("printf '\\n#if STEP == 2\\n#error broken\\n#endif\\n' >>mine/twice.cl");
    shell_fails(1, "the default configuration failed", CHECK "--target opencl --params STEP=1");
}
