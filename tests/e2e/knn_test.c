/* Seeded variants of every knn template, on seeded sizes of every kind of awkward data. */
#include "tests/support/process.h"
#include "tests/support/toy.h"
#include "tuner/workload/requests.h"

#include <criterion/criterion.h>

enum { PATTERNS = 13 };

TestSuite(knn, .init = toy_enter, .fini = toy_leave);

static int spread(GRand *dice, int bits) {
    return g_rand_int_range(dice, 1, (2 << g_rand_int_range(dice, 0, bits)) + 1);
}

/* The op's edges, then sizes at which a screen is at work and sizes at which it is not. */
static GPtrArray *draw_shapes(Generator *generator, const Shape *choice, GRand *dice, int rounds) {
    GPtrArray *shapes = generator_edge_shapes(generator, choice, NULL);
    for (int i = 0; i < rounds * PATTERNS; i++) {
        const int k = spread(dice, 6), n = g_rand_int_range(dice, 1, i % 4 ? 300 * k : 2 * k);
        g_autofree char *text =
            g_strdup_printf("n=%d,dim=%d,queries=%d,k=%d,%s", n, spread(dice, 7), spread(dice, 6),
                            k, choice->choices);
        Shape *shape = generator_shape(generator, choice->op, text, NULL);
        shape->pattern = i % PATTERNS;
        g_ptr_array_add(shapes, shape);
    }
    return shapes;
}

static void check_every_space(const char *backend, int rounds) {
    skip_under_sanitizers();
    const char *given = g_getenv("TUNE_TEST_SEED");
    const guint32 seed = given ? (guint32)g_ascii_strtoull(given, NULL, 10) : 1;
    g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
    g_autoptr(Generator) generator = generator_new(NULL, NULL);
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, backend);
    json_t *device = toy_device(worker, backend);
    const Op *op = generator_op(generator, "knn", NULL);
    g_autoptr(GPtrArray) choices = generator_choice_shapes(generator, op, NULL);
    g_autoptr(GPtrArray) spaces =
        generator_spaces(generator, choices->pdata[0], device, NULL, TRUE, NULL);
    cr_assert_geq(spaces->len, 2);

    for (guint i = 0; i < spaces->len; i++) {
        const Space *space = spaces->pdata[i];
        const Shape *choice = choices->pdata[(i + seed) % choices->len];
        json_auto_t *params =
            space_params(space, (size_t)g_rand_int_range(dice, 0, (gint32)space->point_count));
        g_autoptr(GError) error = NULL;
        g_autoptr(Variant) variant =
            generator_variant(generator, choice, device, space->template_name, params, &error);
        cr_assert(variant, "%s", error->message);
        g_autoptr(GPtrArray) shapes = draw_shapes(generator, choice, dice, rounds);
        g_auto(WorkerResult) result = {0};
        cr_assert(request_check(worker, shapes, seed, variant, &result, &error), "%s",
                  error->message);
        g_autofree char *name = request_params_text(variant->template_name, variant->params);
        cr_assert_eq(result.verdict, VERDICT_OK, "%s: %s", name, result.log);
    }
}

Test(knn, simd_variants_match_the_reference) {
    check_every_space("simd", 5);
}

Test(knn, opencl_variants_match_the_reference) {
    check_every_space("opencl", 1);
}

/* The tests above are worth little unless the data can tell a bound from a guess. */
Test(knn, a_margin_that_is_a_fifth_too_small_is_caught) {
    skip_under_sanitizers();
    shell_ok("mkdir -p knn/layouts knn/simd && cp $TUNE_SOURCE/templates/ops/knn/simd/screen.lua "
             "knn/simd && sed 's/)(sqrtf(square), summary/)(0.8f * sqrtf(square), summary/' "
             "$TUNE_SOURCE/templates/ops/knn/layouts/quantise.c.in > knn/layouts/quantise.c.in");
    g_autoptr(Outcome) outcome =
        shell("tune check --target cpu knn --templates knn --evals 1 --seed 1 "
              "--shape n=9,dim=9 --params template=screen");
    cr_assert_eq(outcome->status, 1, "%s%s", outcome->out, outcome->err);
    cr_assert(strstr(outcome->err, "expected id") || strstr(outcome->out, "expected id"), "%s%s",
              outcome->out, outcome->err);
}

#define CHECK_COSINES "tune check knn --evals 1 --seed 1 --shape n=9,dim=9,metric=cosine --target "

Test(knn, cosines_stay_within_one_and_the_reference_sees_to_it) {
    skip_under_sanitizers();
    shell_ok(CHECK_COSINES "cpu --params isa=scalar");
    shell_ok(CHECK_COSINES "opencl --params template=screen");
    shell_ok(
        "mkdir -p knn/simd && sed 's/return merit > 1 .*/return merit;/' "
        "$TUNE_SOURCE/templates/ops/knn/simd/float_kernels.c.in > knn/simd/float_kernels.c.in");
    shell_fails(1, "outside [-1, 1]",
                CHECK_COSINES "cpu --templates knn --params template=scan,isa=scalar");
}

Test(knn, a_screen_moves_a_byte_for_each_dimension_whatever_the_rows_hold) {
    skip_under_sanitizers();
    for (const char *const *type = (const char *[]){"f32", "f16", "i8", NULL}; *type; type++) {
        shell_ok("tune --target cpu knn --evals 1 --params template=screen --db %s.db "
                 "--shape n=20000,dim=64,queries=1,k=1,storage=%s",
                 *type, *type);
        g_autofree char *query = g_strdup_printf(
            "tune sql --db %s.db --csv 'SELECT DISTINCT CAST(round(bytes / 20000) AS INT) "
            "FROM results' | tail -n +2",
            *type);
        shell_says(query, "64");
    }
}
