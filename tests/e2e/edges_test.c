/* Kernels that are right where they are tuned, and wrong for some other call. */
#include "tests/support/session.h"

TestSuite(edges, .init = scratch_enter, .fini = scratch_leave);

#define TUNE "tune --templates own --target cpu own --evals 1 --finals 0.01s "
#define VECTORS "'in float x[n]', 'out float y[n]'"
#define EACH(statement)                                                                            \
    "(int n, const float *x, float *y) { for (int i = 0; i < n; i++) " statement "; }"
#define DOUBLES EACH("y[i] = 2 * x[i]")
#define WRONG_PAST_4096 EACH("y[i] = (i < 4096 ? 2 : 3) * x[i]")
#define SUM(type, count)                                                                           \
    "(int n, const float *x, float *y) { " type " s = 0; for (int i = 0; i < " count "; i++) "     \
    "s += x[i]; *y = s; }"

/* The functions are given from their parameters on. */
static void write_plain(const char *keys, const char *kernel, const char *reference) {
    g_autofree char *op = g_strdup_printf("return require('kernel').op { file = 'own.c', name = "
                                          "'own', reference = 'plain.c', %s }",
                                          keys);
    g_autofree char *own = g_strconcat("void own", kernel, NULL);
    g_autofree char *plain = g_strconcat("void reference", reference, NULL);
    write_file("own/op.lua", op);
    write_file("own/own.c", own);
    write_file("own/plain.c", plain);
}

Test(edges, a_plain_kernel_is_caught_on_calls_that_it_was_not_tuned_on) {
    static const struct {
        const char *where, *keys, *kernel, *reference;
    } faults[] = {
        {"m=1025,n=2049",
         "arguments = { 'int m = 128', 'int n = 128', 'in float x[m][n]', 'out float y[m][n]' }, "
         "params = { TILE = { 128 } }",
         "(int m, int n, const float *x, float *y) { for (int i = 0; i < m * n; i++) y[i] = i / n "
         "< TILE || i % n < TILE ? x[i] : 0; }",
         "(int m, int n, const float *x, float *y) { for (int i = 0; i < m * n; i++) y[i] = x[i]; "
         "}"},
        {"n=16385",
         "arguments = { 'int n = 9', " VECTORS " }, params = { A = { 4096 }, B = { 4 } }",
         EACH("y[i] = (i < A * B ? 2 : 3) * x[i]"), DOUBLES},
        {"n=4097",
         "arguments = { 'int n = 4096', " VECTORS
         " }, params = { TILE = { 4096 } }, flops = function(shape) return 20 * shape.n ^ 2 end",
         WRONG_PAST_4096, DOUBLES},
        {"n=1025",
         "arguments = { 'int n = 9', 'in float x[n]', 'out float y[1]' }, params = { A = { 128 }, "
         "B = { 8 } }, tolerance = 1e-3",
         SUM("double", "n && i < A * B"), SUM("double", "n")},
        {"n=0",
         "arguments = { 'int n = 9', 'in float x[n]', 'out float y[1]' }, params = { A = { 1 } }",
         EACH("*y = x[i]"), "(int n, const float *x, float *y) { *y = n ? x[n - 1] : 0; }"},
        {"pattern 1",
         "arguments = { 'float a = 1', 'float b = 1', 'out float y[n]', 'int n = 9' }, params = { "
         "A = { 1 } }",
         "(float a, float b, float *y, int n) { while (n--) y[n] = b - a; }",
         "(float a, float b, float *y, int n) { while (n--) y[n] = a - b; }"},
        {"pattern 2",
         "arguments = { 'scalar int shift = 0', 'out int y[n]', 'int n = 9' }, params = { A = { 1 "
         "} }",
         "(int shift, int *y, int n) { while (n--) y[n] = n; }",
         "(int shift, int *y, int n) { while (n--) y[n] = n + shift; }"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        shell_ok("rm -rf own results");
        write_plain(faults[i].keys, faults[i].kernel, faults[i].reference);
        shell_fails(1, faults[i].where, TUNE);
    }
}

Test(edges, a_right_kernel_is_not_blamed_for_sizes_that_the_op_was_not_meant_for) {
    const char *const keys = "arguments = { 'int n = 1000', 'in float x[n]', 'out float y[1]' }, "
                             "params = { CHUNK = { 65536 } }, tolerance = { absolute = 1e-4 }";
    write_plain(keys, SUM("float", "n"), SUM("double", "n"));
    shell_ok(TUNE);
    const char *const first = "(int n, const float *x, float *y) { *y = x[0]; }";
    write_plain(keys, first, first);
    shell_ok(TUNE);
    expect_answer("SELECT DISTINCT status FROM verifications", "ok");
}

Test(edges, a_fault_on_one_shape_follows_the_variant) {
    static const struct {
        const char *kernel, *first, *second;
    } runs[] = {
        {WRONG_PAST_4096, TUNE "--shape n=5000 --threads 2", TUNE "--threads 1"},
        {WRONG_PAST_4096, TUNE "--threads 1", TUNE "--shape n=5000 --threads 2"},
        {WRONG_PAST_4096, TUNE "--shape n=5000; sed -i s/1e-5/1e-6/ own/op.lua", TUNE},
        {EACH("y[i] = 2 * x[n > 4096 ? i + 1024 : i]"), TUNE "--shape n=5000", TUNE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++) {
        shell_ok("rm -rf own results tuned.h");
        write_plain("arguments = { 'int n = 9', " VECTORS
                    " }, params = { A = { 1 } }, tolerance = 1e-5",
                    runs[i].kernel, DOUBLES);
        shell_ok("%s; %s; tune bake --templates own; ! grep -s 'n > 4096\\|i < 4096' tuned.h",
                 runs[i].first, runs[i].second);
    }
}

Test(edges, an_edit_of_a_header_outside_the_folder_is_noticed) {
    write_plain("arguments = { 'int n = 9', " VECTORS " }, params = { A = { 1 } }",
                EACH("y[i] = FACTOR * x[i]"), DOUBLES);
    shell_ok("echo '#define FACTOR 2' >factor.h && sed -i \"1i #include \\\"$PWD/factor.h\\\"\" "
             "own/own.c && " TUNE);
    expect_text(shell_ok("sed -i s/2/3/ factor.h && tune bake --templates own 2>&1"),
                "not verified");
}

/* An op over the vectors x and y, with one template whose loop has this body. */
static void write_template(const char *keys, const char *x, const char *y, const char *reference,
                           const char *body) {
    g_autofree char *op = g_strdup_printf("local function vector(name, keys) keys.name, keys.type, "
                                          "keys.dims = name, 'f32', { 'n' } return keys end\n"
                                          "return { summary = '', reference = 'plain.c', tolerance "
                                          "= 1e-5, %s, tensors = { %s, vector('y', %s) } }",
                                          keys, x, y);
    g_autofree char *loop =
        g_strdup_printf("static int TUNED_V(run)(tuned_call *call) {\n"
                        "%% for _, t in ipairs(op.tensors) do\n"
                        "    float *${t.name} = (float *)${tensor(t.name)}->data;\n"
                        "%% end\n"
                        "    for (int64_t i = 0; i < ${field('n')}; i++) { %s; }\n"
                        "    return TUNED_OK;\n}\n",
                        body);
    g_autofree char *plain = g_strconcat("#include <stdint.h>\nvoid reference", reference, NULL);
    write_file("own/op.lua", op);
    write_file("own/plain.c", plain);
    write_file("own/simd/loop.lua", "return { params = { unused = { 1 } } }");
    write_file("own/simd/loop.c.in", loop);
}

#define SIZED "fields = { { name = 'n', default = 9 } }"
#define INPUT(name) "vector('" name "', { role = 'in' })"

Test(edges, a_tensor_that_a_zero_scalar_leaves_unread_must_not_be_read) {
    const char *const keys = SIZED ", scalars = { { name = 'beta', default = 1 } }";
    const char *const y = "{ role = 'inout', read_if = 'beta' }";
    const char *const plain = "(int64_t n, double beta, const float *x, float *y) { while (n--) "
                              "y[n] = x[n] + beta * y[n]; }";
    write_template(keys, INPUT("x"), y, plain, "y[i] = x[i] + ${scalar('beta')} * y[i]");
    shell_fails(1, "pattern 4", TUNE);
    write_template(keys, INPUT("x"), y, plain,
                   "y[i] = x[i] + (${scalar('beta')} ? ${scalar('beta')} * y[i] : 0)");
    shell_ok(TUNE);
}

Test(edges, an_output_may_be_any_set_of_its_inputs) {
    write_template(SIZED, INPUT("a") ", " INPUT("b") ", " INPUT("c"),
                   "{ role = 'out', in_place = { a = '1', b = '1', c = '1' } }",
                   "(int64_t n, const float *a, const float *b, const float *c, float *y) { while "
                   "(n--) y[n] = a[n] + b[n] + c[n]; }",
                   "y[i] = a[i] + b[i] + (y == a && y == b && y != c ? 0 : c[i])");
    shell_fails(1, "b in place of a, y in place of a", TUNE);
}

Test(edges, other_choices_are_tried_around_each_tuned_shape) {
    write_template(
        "fields = { { name = 'n', default = 9 }, { name = 'twice', choices = { 0, 1 } } }",
        INPUT("x"), "{ role = 'out' }",
        "(int64_t n, int64_t twice, const float *x, float *y) { while (n--) y[n] = (1 + twice) * "
        "x[n]; }",
        "y[i] = (${field('twice')} && i < 4096 ? 2 : 1) * x[i]");
    shell_ok(TUNE "--shape n=9 --shape n=8191");
    expect_answer("SELECT DISTINCT choices, status FROM verifications ORDER BY 1",
                  "twice=0,ok\ntwice=1,wrong");
}

Test(edges, a_handle_goes_to_a_variant_that_is_right_for_all_its_calls) {
    write_template(
        "fields = { { name = 'n', default = 9 }, { name = 'twice', choices = { 0, 1 } } }",
        "vector('x', { role = 'prepare' })", "{ role = 'out' }",
        "(int64_t n, int64_t twice, const float *x, float *y) { while (n--) y[n] = (1 + twice) * "
        "x[n]; }",
        "");
    write_file("own/simd/loop.lua",
               "return { params = { careful = { 0, 1 } }, layout = function() return 'copy' end }");
    write_file(
        "own/layouts/copy.c.in",
        "static int TUNED_L(prepare)(tuned_call *call) {\n"
        "    call->prepared = tuned_alloc(call->ctx, 4 * ${field('n')});\n"
        "    memcpy(call->prepared, ${tensor('x')}->data, 4 * ${field('n')});\n"
        "    return TUNED_OK;\n}\n"
        "static void TUNED_L(release)(tuned_ctx *ctx, void *copy) { tuned_dealloc(ctx, copy); }\n");
    write_file("own/simd/loop.c.in",
               "static int TUNED_V(run)(tuned_call *call) {\n"
               "    for (volatile int wait = 0; wait < ${careful * 9999}; wait++) {}\n"
               "    for (int64_t i = 0; i < ${field('n')}; i++)\n"
               "        ((float *)${tensor('y')}->data)[i] = (1 + ${careful} * ${field('twice')}) "
               "* ((float *)call->prepared)[i];\n"
               "    return TUNED_OK;\n}\n");
    shell_ok(TUNE "--evals 2");
    expect_answer("SELECT json_extract(params, '$.careful') FROM winners", "1");
    cr_expect_not(strstr(shell_ok("tune bake --templates own 2>&1"), "warning"));
}
