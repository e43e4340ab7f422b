/* Tuning on --data with values that overflow, or that leave nothing to judge by. */
#include "tests/support/session.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

TestSuite(odd_data, .init = scratch_enter, .fini = scratch_leave);

enum { ROWS = 40, COLS = 32 };

#define TUNE "tune --target cpu --evals 1 --finals 0.01s --params isa=scalar "
#define NONE_BLAMED "SELECT count(*) FROM results WHERE status NOT IN ('ok', 'slow')"

static void save(const char *path, const char *type, const char *dims, const void *data,
                 size_t bytes) {
    FILE *file = fopen(path, "wb");
    g_autofree char *header =
        g_strdup_printf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", type, dims);
    fprintf(file, "\x93NUMPY%c%c%c%c%-117s\n", 1, 0, 118, 0, header);
    fwrite(data, 1, bytes, file);
    fclose(file);
}

/* Writes x.npy and, with one axis, flat.npy. Their last `count` values are the odd one. */
static void save_with(float odd, int count) {
    float values[ROWS * COLS];
    for (int i = 0; i < ROWS * COLS; i++)
        values[i] = i < ROWS * COLS - count ? 3 * sinf((float)(i * i)) : odd;
    save("x.npy", "<f4", "40, 32", values, sizeof values);
    save("flat.npy", "<f4", "1280,", values, sizeof values);
}

/* q8_0 blocks with a scale of one. */
static void save_weights(void) {
    guint8 blocks[ROWS][2 + COLS];
    for (int row = 0; row < ROWS; row++) {
        blocks[row][0] = 0, blocks[row][1] = 0x3c;
        for (int col = 0; col < COLS; col++)
            blocks[row][2 + col] = (guint8)(row * 37 + col * col);
    }
    save("w.npy", "|u1", "40, 34", blocks, sizeof blocks);
}

static const char *const built_in[] = {
    "knn --data x.npy --shape queries=4,k=40,metric=l2 --shape queries=4,k=40,metric=ip",
    "gemm --data x.npy --data x.npy --shape m=40,n=40,k=32,tb=1",
    "geam --data x.npy --data x.npy",
    "reduce --data x.npy --shape kind=stats",
    "qgemv --data w.npy --data x.npy --shape cols=32",
};

Test(odd_data, overflow_is_no_fault_of_a_built_in_variant) {
    skip_under_sanitizers();
    save_weights();
    save_with(-FLT_MAX, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++)
        shell_ok(TUNE "%s", built_in[i]);
    save_with(1e20F, 1);
    shell_ok(TUNE "%s", built_in[0]);
    expect_answer(NONE_BLAMED, "0");
    expect_answer("SELECT count(*) FROM results", "8");
}

Test(odd_data, data_without_a_finite_result_is_refused) {
    skip_under_sanitizers();
    save_weights();
    save_with(NAN, ROWS * COLS);
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++) {
        g_autofree char *command = g_strconcat(TUNE, built_in[i], NULL);
        shell_fails(1, "no variant can be judged on this data", command);
    }
    expect_answer("SELECT count(*) FROM results", "0");
}

/* An op whose kernel works out `result` in float32, and its reference `exact` in double. */
static void write_op(const char *exact, const char *result) {
    const char *const loop =
        "#include <math.h>\nvoid %s(const float *x, float *y, int n) {\n"
        "    for (int i = 0; i < n; i++) { const %s v = x[i]; y[i] = %s; }\n}\n";
    g_autofree char *plain = g_strdup_printf(loop, "reference", "double", exact);
    g_autofree char *kernel = g_strdup_printf(loop, "own", "float", result);
    write_file("own/plain.c", plain);
    write_file("own/own.c", kernel);
    write_file("own/op.lua",
               "return require('kernel').op { file = 'own.c', name = 'own', reference = 'plain.c',"
               "arguments = { 'in float x[n]', 'out float y[n]', 'int n = 9' },"
               "params = { UNUSED = { 1 } }, tolerance = 1e-5 }");
}

#define TUNE_OWN TUNE "own --templates own --data flat.npy"

Test(odd_data, a_plain_kernel_may_overflow_where_its_reference_is_wider) {
    write_op("sqrt(v * v + 1)", "sqrtf(v * v + 1)");
    save_with(1e20F, 1);
    shell_ok(TUNE_OWN);
    save_with(NAN, ROWS * COLS);
    shell_fails(1, "every result is NaN", TUNE_OWN);
    expect_answer(NONE_BLAMED, "0");
    expect_answer("SELECT count(*) FROM winners", "1");
}

Test(odd_data, a_finite_difference_from_an_extreme_value_refuses_the_data) {
    write_op("v / sqrt(v * v + 1)", "v / sqrtf(v * v + 1)");
    save_with(-FLT_MAX, 1);
    shell_fails(1, "y[1279]: expected -1, got -0, from an extreme input", TUNE_OWN);
    expect_answer("SELECT count(*) FROM results", "0");
}

Test(odd_data, an_extreme_value_excuses_no_other_result) {
    write_op("sqrt(v * v + 1)", "v > 2 && v < 3 ? INFINITY : sqrtf(v * v + 1)");
    save_with(1e20F, 1);
    outcome_free(shell(TUNE_OWN));
    expect_answer("SELECT DISTINCT status FROM results", "wrong");
}
