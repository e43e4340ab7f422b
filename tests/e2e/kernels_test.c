/* Kernels that were not written for tune, through the `kernel` helper. */
#include "tests/support/process.h"

#include <criterion/criterion.h>

TestSuite(kernels, .init = scratch_enter, .fini = scratch_leave);

Test(kernels, variants_of_a_c_file_share_a_translation_unit) {
    write_file("add/factor.h", "#pragma once\nenum { ONE = 1, TWO = 2 };\n");
    write_file("add/add.c",
               "#include \"factor.h\"\n#include \"factor.h\"\n"
               "#define STEP \\\n    99 /* a comment\n of two lines */\n"
               "#define TWICE(x) (TWO * (x)) /* a { in a comment */\n"
               "double fabs(double);\ntypedef struct pair { float a, b; } pair;\n"
               "typedef float (*unary)(float);\nstatic const char *label = \"}\\\"\", run = '{';\n"
               "float table[2] = {0, ONE}, unused;\n"
               "static float twice(float x) { return TWICE(x) * (float)fabs(table[1]); }\n"
               "extern \"C\" void add(float *restrict y, const float *x, float alpha, int n) {\n"
               "    const unary f = twice;\n    _Static_assert(STEP < 9, \"\");\n"
               "    for (int i = 0; i < n; i++) y[i] += alpha * f(x[i]);\n}\n");
    write_file("add/plain.c", "void reference(float *y, const float *x, float alpha, int n) {\n"
                              "    while (n--) y[n] += 2 * alpha * x[n];\n}\n");
    write_file("add/op.lua",
               "return require('kernel').op { file = 'add.c', name = 'add', reference = 'plain.c',"
               "arguments = { 'inout float y[n]', 'in float x[n]', 'float alpha = 3', 'int n=9' },"
               "params = { STEP = { 1, 2, 3, 4, 5, 6, 7, 8 } }, tolerance = 1e-6 }");
    shell_ok("tune check --seed 1 --templates add --target cpu add --params isa=scalar --evals 8");
    /* A batch that fails is split until it compiles, which would hide a clash. */
    shell_ok("for i in 1 2; do echo \"#undef TUNED_V\n#define TUNED_V(name) v${i}_##name\"; "
             "tune show --templates add add --params isa=scalar,STEP=$i; done > both.c && "
             "echo 'int twice, pair, TWICE, STEP, ONE;' >> both.c && "
             "cc -fsyntax-only -include \"$TUNE_SOURCE/runtime/header/fragment.h\" both.c");
}

Test(kernels, parameters_arrive_as_they_would_by_the_compilers_option) {
    write_file("grow/grow.c",
               "#define STEPS 9\n#if STEPS > 2\n#undef STEPS\n#define STEPS 2\n#endif\n"
               "void grow(int n, float *y) {\n"
               "    const int pair[] = {PAIR};\n    char sized[SIZE];\n"
               "    while (n--) y[n] = STEPS + 1 / D + pair[1] + sizeof sized;\n}\n");
    write_file("grow/plain.c", "void reference(int n, float *y) { while (n--) y[n] = 14.5f; }\n");
    write_file(
        "grow/op.lua",
        "return require('kernel').op { file = 'grow.c', name = 'grow', reference = 'plain.c',"
        "arguments = { 'int n = 9', 'out float y[n]' }, params = { STEPS = { 3 },"
        "D = { 2.0, 4.0 }, SIZE = { 2^3 }, PAIR = { '1,2', '3,4' } } }");
    shell_ok("tune --target cpu --templates grow grow --params PAIR=3,4,D=2,isa=scalar");
    shell_says("tune best --templates grow", "D=2,PAIR=3,4,SIZE=8");
    shell_says("tune bake --templates grow grow -o -", "#define D 2.0");
}

Test(kernels, a_leading_dimension_keeps_up_with_a_row_of_whole_tiles) {
    write_file("rows/fill.c",
               "void fill(int m, int n, int ld, int *y) {\n"
               "    while (n--) for (int i = 0; i < m; i++) y[n * ld + i] = i;\n}\n");
    shell_ok("sed s/fill/reference/ rows/fill.c >rows/plain.c");
    write_file(
        "rows/op.lua",
        "return require('kernel').op { file = 'fill.c', name = 'fill', reference = 'plain.c',"
        "arguments = { 'int m = 256', 'int n = 3', 'int ld = 260', 'inout int y[n][ld]' },"
        "requires = { { holds = 'ld >= m', message = 'ld is less than m' } },"
        "multiples = { m = 'TILE' }, params = { TILE = { 16, 128 } } }");
    shell_ok("tune --target cpu --templates rows rows --params isa=scalar,TILE=128");
}

/* Three axes, halves, indexes that must stay in range, and sizes that must be multiples. */
static void write_gather(void) {
    write_file("pick/pick.opencl",
               "kernel void pick(int n, int bias, global const half *x, global const int *from,\n"
               "                 global half *y, global ushort2 *place) {\n"
               "    const int i = get_global_id(2) * 2 + get_global_id(1);\n"
               "    vstore_half(vload_half(from[i], x) * 3 + bias, i, y);\n"
               "    place[i] = (ushort2)(get_global_id(2), get_local_size(2));\n}\n");
    write_file(
        "pick/plain.c",
        "void reference(int n, int bias, const float *x, const int *from, float *y,\n"
        "               unsigned short *place) {\n"
        "    for (int i = 0; i < n; i++)\n"
        "        y[i] += x[from[i]] * 3 + bias, place[2 * i] = i / 2, place[2 * i + 1] = 4;\n"
        "}\n");
    write_file("pick/op.lua",
               "return require('kernel').op { file = 'pick.opencl', name = 'pick',\n"
               "arguments = { 'const int n = 16', 'scalar int bias = -2', 'in half x[n]',\n"
               "    'in int from[n]', 'out half y[n]', 'out ushort2 place[n]' },\n"
               "work_items = { 1, 2, 'n / 2' }, group_size = { 1, 2, 'DEPTH' },\n"
               "params = { DEPTH = { 4 } }, multiples = { n = 8 },\n"
               "ranges = { from = { 0, 'n - 1' } }, reference = 'plain.c' }\n");
}

Test(kernels, an_opencl_kernel_takes_three_axes_halves_and_indexes) {
    write_gather();
    shell_ok("tune check --seed 1 --templates pick --target opencl pick");
    /* The reference adds to `y`, so on the CPU it is right only if `y` starts as zeros. */
    shell_ok("tune check --seed 1 --templates pick --target cpu pick");
    shell_ok("tune ops --templates pick pick | grep 'simd/reference opencl/pick$'");
    shell_fails(2, "n must be a multiple of 8", "tune show --templates pick pick --shape n=12");
    shell_ok("sed -i 's/+ bias,/- bias,/' pick/plain.c");
    shell_fails(1, "y[0]: expected", "tune check --seed 1 --templates pick --target opencl pick");
}

Test(kernels, arguments_that_differ_from_the_file_are_named) {
    static const char *const cases[][2] = {
        {"s/const int n/long n/", "pick.opencl:1: `pick` takes `int n` as n, which op.lua makes"},
        {"s/in int from/in float from/", "plain.c:1: `reference` takes `const int *from`"},
        {"s/'in half x.n.',//; s/'out half y/'in half x[n]', &/", "must take (n, bias, from, x,"},
        {"s/scalar //", "write 'scalar int bias = 0'"},
        {"s/'n . 2'/'m'/", "in 'm', m is no size or parameter"},
        {"s/name = 'pick/&s/", "defines no function `picks`"},
        {"s/scalar int bias = -2/int bias = 2 * 2/", "or write `fixed` first"},
        {"s/scalar int bias = -2/int bias = rows/", "rows is no size, scalar or parameter"},
        {"s/in half x/in image1d half x/", "which op.lua makes image1d_t"},
        {"s/half y.n./half y[DEPTH]/", "the dims of y name DEPTH"},
        {"s/pick.opencl/pick.cu/", "only OpenCL and C are built"},
        {"s/n = 8/n = 5/", "the multiple of n must"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_gather();
        shell_ok("sed -i \"%s\" pick/op.lua", cases[i][0]);
        shell_fails(1, cases[i][1], "tune show --templates pick pick --target opencl");
    }
}

Test(kernels, c_functions_are_called_in_turn_with_scratch_and_derived_arguments) {
    write_file("shared/square.h", "static float square(float x) { return x * x; }\n");
    write_file("norm/first.c", "#include <square.h>\n"
                               "void first(int n, const float *x, int ld, float *parts) {\n"
                               "    while (n--) parts[n / PART] += square(x[n * ld]);\n}\n");
    write_file("norm/last.c", "void last(int count, const float *parts, float scale, float *y) {\n"
                              "    while (count--) *y += scale * parts[count];\n}\n");
    write_file(
        "norm/plain.c",
        "void reference(int n, const float *x, int ld, float alpha, float scale, float *y) {\n"
        "    for (int i = 0; i < n; i++) *y += alpha / n * x[3 * i] * x[3 * i];\n}\n");
    write_file(
        "norm/op.lua",
        "return require('kernel').op { file = { 'first.c', 'last.c' }, include = '../shared',"
        "arguments = { 'int n = 20', 'in float x[n][ld]', 'fixed int ld = 3', 'float alpha = 2',"
        "    'float scale = alpha / n', 'out float y[1] = 0', 'int count = divide_up(n, PART)',"
        "    'scratch char unused[3]', 'scratch float parts[count] = 0' },"
        "launches = { { name = 'first', arguments = { 'n', 'x', 'ld', 'parts' } },"
        "    { name = 'last', arguments = { 'count', 'parts', 'scale', 'y' } },"
        "    { name = 'last', arguments = { 'count', 'parts', 'fixed float scale = 1', 'y' },"
        "      when = 'PART == 5 && n > 7' } },"
        "params = { PART = { 4, 5 } }, reference = 'plain.c', tolerance = 1e-3 }");
#define CHECK_NORM "tune check --seed 1 --templates norm --target cpu norm --params isa=scalar,"
    shell_ok(CHECK_NORM "PART=4");
    shell_fails(1, "y[0]: expected", CHECK_NORM "PART=5");
}

Test(kernels, a_kernel_in_raw_strings_keeps_its_lines) {
    write_file("one/one.hpp",
               "#pragma once // R\"(\nconst char *other = \"R\\\"(\", *text = R\"cl(\n"
               "kernel void one(global float *y) { /* )\" */)cl\" R\"(\n"
               "    *y = ONE;\n})\";\n");
    write_file("one/op.lua", "return require('kernel').op { file = 'one.hpp', name = 'one',"
                             "arguments = { 'out float y[1]' }, answers = 'default',"
                             "work_items = { 1 }, group_size = { 1 } }");
    shell_fails(1, "one/one.hpp:4:10: use of undeclared identifier 'ONE'",
                "tune check --seed 1 --templates one --target opencl one");
}

Test(kernels, a_c_kernel_takes_structs_and_the_constants_of_math_h) {
    write_file("turn/turn.c", "#include <math.h>\ntypedef struct { float x, y; } point;\n"
                              "extern \"C\" {\nvoid turn(const point *p, int *side, int n) {\n"
                              "    while (n--) side[n] = p[n].x * M_PI > p[n].y;\n}\n}\n");
    write_file("turn/plain.c",
               "void reference(const float *p, int *side, int n) {\n"
               "    while (n--) side[n] = p[2 * n] * acos(-1) > p[2 * n + 1];\n}\n");
    write_file(
        "turn/op.lua",
        "return require('kernel').op { file = 'turn.c', name = 'turn', reference = 'plain.c',"
        "arguments = { 'in float p[n][2]', 'out int side[n]', 'int n = 99' } }");
    shell_ok("CC='cc -Werror=incompatible-pointer-types' "
             "tune check --seed 1 --templates turn --target cpu turn --params isa=scalar");
    shell_ok("(echo '#define TUNED_V(name) v_##name'; tune show --templates turn turn "
             "--params isa=scalar) | c++ -fsyntax-only -xc++ - "
             "-include \"$TUNE_SOURCE/runtime/header/fragment.h\"");
}

#ifdef __x86_64__
Test(kernels, every_compiler_takes_the_branch_that_was_timed) {
    write_file("one/one.c",
               "#if !defined(__AVX2__) || !defined(__SSE4_1__)\n#error scalar\n#endif\n"
               "void one(float *y) { *y = 1; }\n");
    write_file("one/plain.c", "void reference(float *y) { *y = 1; }\n");
    write_file("one/op.lua", "return require('kernel').op { file = 'one.c', name = 'one',"
                             "reference = 'plain.c', arguments = { 'out float y[1]' } }");
    shell_ok("(echo '#define TUNED_V(name) v_##name'; tune show --templates one one --params "
             "isa=avx2; printf '#ifdef __AVX2__\\n#error leaked\\n#endif\\n') > v.c && "
             "for cc in 'gcc -xc' 'g++ -xc++' 'clang -xc'; do $cc -fsyntax-only v.c "
             "-include \"$TUNE_SOURCE/runtime/header/fragment.h\" || exit 1; done");
}
#endif
