/* Users' own ops and kernels, and their mistakes. */
#include "tests/support/process.h"

#include <criterion/criterion.h>

TestSuite(own, .init = scratch_enter, .fini = scratch_leave);

#define EXAMPLES "\"$TUNE_SOURCE/docs/examples/ops\""
#define CHECK "tune check --templates 'mes öps' --evals 1 --seed 1 "
#define SHOW "tune show --templates 'mes öps' "
/* Three floats: 1, 2 and 3. */
#define WRITE_X                                                                                    \
    "printf '\\223NUMPY\\1\\0\\166\\0%%-117s\\n\\0\\0\\200?\\0\\0\\0@\\0\\0@@' "                   \
    "\"{'descr': '<f4', 'fortran_order': False, 'shape': (3,), }\" > x.npy"

/* As an editor on Windows would save them. */
static void copy_ops(void) {
    shell_ok("cp -r " EXAMPLES " 'mes öps' && cd 'mes öps' && tune new poly && "
             "find . -type f -exec sed -i 's/$/\\r/; 1s/^/\\xef\\xbb\\xbf/' {} +");
}

static void edit(const char *file, const char *change) {
    shell_ok("sed -i '%s' 'mes öps/%s'", change, file);
}

Test(own, the_examples_are_right_and_short) {
    copy_ops();
    shell_ok(CHECK "--target cpu softmax --shape rows=3,cols=200");
    shell_ok(CHECK "--target cpu convolve --shape rows=5,cols=70,size=3 --params isa=scalar");
    shell_ok("for op in $(ls -d " EXAMPLES "/* | grep -v sgemm$); do "
             "[ $(find \"$op\" -type f -exec cat {} + | wc -l) -le 120 ] || exit 1; done");
}

Test(own, compilers_name_the_users_file_and_line) {
    copy_ops();
    edit("poly/opencl/items.cl.in", "s/i += /j += /");
    shell_fails(1, "mes öps/poly/opencl/items.cl.in:7:", CHECK "--target opencl poly");
    edit("convolve/convolve.c", "s/= 0.5f/= half/");
    shell_fails(
        1, "mes öps/convolve/convolve.c:13:", CHECK "--target cpu convolve --params isa=scalar");
    edit("poly/reference.c", "s/alpha \\*/beta */");
    shell_fails(1, "mes öps/poly/reference.c:6:", CHECK "--target cpu poly --params isa=scalar");
}

Test(own, run_names_the_users_file_and_line) {
    shell_ok(
        "tune new poly && sed -i 's/(void)thread/(void)thraed/' poly/simd/chunks.c.in && " WRITE_X);
    shell_fails(1, "poly/simd/chunks.c.in:14:", "tune run --templates poly poly x.npy -o y.npy");
}

Test(own, a_constraint_that_loops_at_a_later_point_is_stopped) {
    shell_ok("tune new poly");
    write_file("poly/simd/chunks.lua",
               "local function settles(n)\n    while n > 2 do end\n    return true\nend\n"
               "return { params = { unroll = { 1, 2, 4 } }, helpers = { settles = settles },\n"
               "    constraints = { 'settles(unroll)' } }\n");
    shell_fails(1, "chunks.lua:2: stopped after",
                "tune --templates poly --target cpu poly --dry-run");
}

Test(own, a_variants_text_is_the_same_wherever_its_files_lie) {
    copy_ops();
    cr_assert_str_eq(shell_ok(SHOW "convolve --json"),
                     shell_ok("tune show --templates " EXAMPLES " convolve --json"));
}

Test(own, mistakes_in_lua_are_named) {
    static const char *const cases[][3] = {
        {"poly/simd/chunks.lua", "s/2 \\* unroll/2 * unrol/",
         "chunks.lua:6: constraint '2 * unrol"},
        {"poly/simd/chunks.lua", "s/< isa.registers/< 0/", "no point meets `2 * unroll < 0`"},
        {"poly/simd/chunks.lua", "s/constraints/constraint/", "unknown key `constraint`"},
        {"poly/simd/chunks.lua", "s/ < isa.registers//", "it gives a number"},
        {"poly/simd/chunks.lua", "s/< isa/!= isa/", "Lua spells !="},
        {"poly/simd/chunks.lua", "s/unroll = {/&true, /", "values of unroll must be numbers"},
        {"poly/simd/chunks.lua", "s/params = {/& isa = { 1 },/", "the name `isa` is taken"},
        {"poly/op.lua", "s/\"out\"/\"in\"/", "nothing to check"},
        {"poly/op.lua", "s/fields /fields\\xc2\\xa0/", "no-break space"},
        {"poly/op.lua", "s/default = 100000/choices = 4/", "op.lua: n: `choices` must be a table"},
        {"poly/op.lua", "s/summary/ranges = 0, &/", "op.lua: `ranges` must be a table"},
        {"poly/op.lua", "s/{ \"n\" }/{ true }/", "op.lua: x needs `dims`"},
        {"poly/op.lua", "2s/^/require(\"files\").load()/", "op.lua: a file is named by text"},
        {"poly/simd/chunks.lua", "s/params = .*/params = 0,/", "chunks.lua: `params` must be"},
        {"convolve/op.lua", "s/default = .*/default = 0,/", "op.lua: `default` must be a table"},
        {"poly/op.lua", "s/name = \"x\"/name = true/", "op.lua: tensors[1] needs a `name`"},
        {"poly/op.lua", "s/dims =/dim =/", "op.lua: x: unknown key `dim`"},
        {"poly/op.lua", "s/summary/cache = \"warm\", &/", "`cache` must be hot or cold"},
        {"poly/simd/chunks.lua", "s/unroll = 2/unrol = 2/", "default has `unrol`"},
        {"poly/simd/chunks.c.in", "s/TUNED_V(run)/run/", "chunks.c.in: defines no `static int"},
        {"poly/simd/chunks.c.in", "1s/.*/${include(\"simd\\/chunks.c.in\")}/",
         "chunks.c.in:1: stopped at 32 nested includes"},
        {"poly/op.lua", "s/default = 100000/choices = { \"+\" }/", "choices of n must be"},
        {"poly/op.lua", "s/default = 100000/choices = { 2, 4 }, &/", "not among its choices"},
        {"poly/op.lua", "s/name = \"x\"/name = \"ctx\"/", "ctx: the header's functions use"},
        {"poly/simd/chunks.lua", "s/default =/starts =/", "`starts` must be a list of points"},
        {"poly/simd/chunks.lua", "s/default =/landmarks =/", "`landmarks` must name points"},
        {"poly/simd/chunks.c.in", "1s/.*/${tree(0, \"a\")}/", "chunks.c.in:1: tree needs"},
        {"poly/op.lua", "s/1e-6/\"small\"/", "op.lua: `tolerance` must be"},
        {"poly/reference.c", "s/double alpha, //", "c:4: `reference` must take (n, alpha, x, y)"},
        {"poly/reference.c", "s/What/\\xe9/", "reference.c:1: not UTF-8"},
        {"convolve/op.lua", "s/in float/float/", "op.lua: argument 'float weights[size][size]'"},
        {"convolve/op.lua", "s/name = \"convolve/&r/", "defines no function `convolver`"},
    };
    copy_ops();
    shell_ok("cp -r 'mes öps' clean");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        edit(cases[i][0], cases[i][1]);
        shell_fails(1, cases[i][2],
                    g_str_has_prefix(cases[i][0], "poly") ? SHOW "poly" : SHOW "convolve");
        shell_ok("cp -r clean/* 'mes öps'");
    }
}

Test(own, a_slip_in_the_edges_does_not_turn_their_check_off) {
    static const char *const cases[][2] = {
        {"s/summary/edges = { n = 1 }, &/", "`edges` must give a list"},
        {"s/summary/edges = { { N = 1 } }, &/", "unknown key `N`"},
        {"s/summary/edges = { { n = 0.5 } }, &/", "n cannot be 0.5"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        shell_ok("rm -rf poly && tune new poly && sed -i '%s' poly/op.lua", cases[i][0]);
        shell_fails(1, cases[i][1], "tune check --templates poly --target cpu poly");
    }
}

Test(own, a_choice_of_numbers_reaches_c_as_the_number) {
    write_file("spread/op.lua",
               "return { summary = 'Each element, times over', reference = 'plain.c',\n"
               "fields = { { name = 'n', default = 9 }, { name = 'times', choices = { 4, 2 } },\n"
               "    { name = 'sign', choices = { 1, -1 } } },\n"
               "tensors = { { name = 'x', role = 'in', type = 'f32', dims = { 'n' } },\n"
               "    { name = 'y', role = 'out', type = 'f32', dims = { 'n * times // 1' } } } }");
    write_file("spread/plain.c",
               "void reference(long n, long times, long sign, const float *x, float *y) {\n"
               "    for (long i = 0; i < n * times; i++) y[i] = sign * x[i / times];\n}\n");
    shell_ok("tune --templates spread --target cpu spread --shape times=2,sign=-1 --evals 1");
    shell_ok(WRITE_X);
    shell_says("tune run --templates spread spread x.npy -o y.npy --shape times=2,sign=-1",
               "n=3,times=2,sign=-1");
    cr_assert_str_eq(shell_ok("tail -c 24 y.npy | od -An -f | xargs"), "-1 -1 -2 -2 -3 -3");
    write_file("main.c",
               "#define TUNED_IMPLEMENTATION\n#include \"tuned.h\"\n"
               "int main(void) {\n    float in = 5, out[4];\n    tuned_ctx *ctx;\n"
               "    const tuned_tensor x = tuned_vector(&in, TUNED_F32, 1),\n"
               "                       y = tuned_vector(out, TUNED_F32, 4);\n"
               "    return tuned_open(&ctx, NULL) || tuned_spread(ctx, 4, -1, &x, &y) ||\n"
               "           out[3] != -5 ||\n"
               "           tuned_spread(ctx, 0, 1, &x, &y) != TUNED_ERROR_ARGUMENT;\n}\n");
    shell_ok("tune bake --templates spread && cc main.c -lm -pthread && ./a.out");
}

Test(own, a_constraint_on_the_caches_leaves_an_untuned_default) {
    shell_ok("tune new poly && sed -i 's/constraints = {/& \"unroll < device.l2\", "
             "\"device.memory > 0\",/' poly/simd/chunks.lua");
    shell_ok(WRITE_X " && tune run --templates poly poly x.npy -o y.npy");
}

Test(own, a_parameter_written_as_a_power_is_a_whole_number) {
    copy_ops();
    edit("convolve/op.lua", "s/{ 16, 32, 64,/{ 2 ^ 6, 64,/");
    shell_ok(SHOW "convolve | grep -x '#define TILE_COLS 64'");
}

Test(own, new_refuses_names_that_cannot_work_and_overwrites_nothing) {
    shell_fails(2, "will name C functions", "tune new my-op");
    shell_fails(2, "is taken", "tune new knn");
    shell_fails(2, "is taken", "tune new open");
    write_file("mine/op.lua", "kept");
    shell_fails(1, "cannot make the folder mine", "tune new mine");
    cr_assert_str_eq(shell_ok("cat mine/*"), "kept");
}
