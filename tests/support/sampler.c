#include "tests/support/sampler.h"

#include "runtime/machine/json.h"
#include "tests/support/toy.h"
#include "tuner/workload/requests.h"
#include "tuner/workload/target.h"

#include <criterion/criterion.h>

enum { POINTS_DRAWN = 24 };

typedef struct {
    Generator *generator;
    Worker *worker;
    json_t *facts;
    double flops;
    guint32 seed;
    GRand *random;
    GHashTable *kinds;
    GString *vocabularies;
} Sampler;

static GPtrArray *shuffled(const Sampler *sampler, GPtrArray *items) {
    cr_assert(items);
    for (guint i = items->len; i > 1; i--) {
        const int other = g_rand_int_range(sampler->random, 0, (gint32)i);
        void *item = items->pdata[other];
        items->pdata[other] = items->pdata[i - 1];
        items->pdata[i - 1] = item;
    }
    return items;
}

static double cost(const Shape *shape) {
    return shape->flops + shape->bytes;
}

static GPtrArray *affordable_edges(const Sampler *sampler, const Shape *shape) {
    GPtrArray *edges = shuffled(sampler, generator_edge_shapes(sampler->generator, shape, NULL));
    double left = sampler->flops;
    for (guint i = 0; i < edges->len;) {
        if (cost(edges->pdata[i]) > left)
            g_ptr_array_remove_index(edges, i);
        else
            left -= cost(edges->pdata[i++]);
    }
    cr_assert(edges->len, "%s has no edge shape under %g flops", shape->op->name, sampler->flops);
    return edges;
}

static void check_if_new(Sampler *sampler, const Shape *shape, const Variant *variant) {
    const char *isa = member_text(variant->params, "isa");
    g_autofree char *features = g_strjoinv(" ", variant->features);
    const char *lanes = strstr(variant->text, "sub_group_") ? "sub-groups" : "";
    if (!g_hash_table_add(sampler->kinds, g_strjoin(" ", variant->op, variant->template_name, isa,
                                                    features, lanes, NULL)))
        return;
    g_string_append_printf(sampler->vocabularies, "%s\n", isa);
    g_autoptr(GPtrArray) edges = affordable_edges(sampler, shape);
    g_autofree char *params = request_params_text(variant->template_name, variant->params);
    g_auto(WorkerResult) result = {0};
    g_autoptr(GError) error = NULL;
    const gint64 start = g_get_monotonic_time();
    cr_assert(request_check(sampler->worker, edges, sampler->seed, variant, &result, &error), "%s",
              error->message);
    cr_assert_eq(result.verdict, VERDICT_OK, "%s %s: %s: %s\n%s", variant->op, params,
                 verdict_name(result.verdict), result.log, toy_notices());
    cr_log_info("%s %s: %u shapes in %.1f s", variant->op, params, edges->len,
                (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC);
}

/* Large tiles and work-groups take long to compile and to simulate. */
static double weight(json_t *params) {
    double product = 1;
    const char *name;
    json_t *value;
    json_object_foreach (params, name, value)
        product *= CLAMP(json_number_value(value), 1, 1024);
    return product;
}

static int lightest_first(const void *a, const void *b) {
    const double first = weight(*(json_t *const *)a), second = weight(*(json_t *const *)b);
    return (first > second) - (first < second);
}

static GPtrArray *draw_points(const Sampler *sampler, const Space *space) {
    GPtrArray *points = g_ptr_array_new_with_free_func((GDestroyNotify)json_decref);
    while (points->len < POINTS_DRAWN)
        g_ptr_array_add(points,
                        space_params(space, (size_t)g_rand_int_range(sampler->random, 0,
                                                                     (gint32)space->point_count)));
    g_ptr_array_sort(points, lightest_first);
    return points;
}

static void sample_shape(Sampler *sampler, const Shape *shape) {
    /* There are none for f64 on a device without it. */
    g_autoptr(GPtrArray) spaces =
        generator_spaces(sampler->generator, shape, sampler->facts, NULL, TRUE, NULL);
    for (guint i = 0; spaces && i < spaces->len; i++) {
        const Space *space = spaces->pdata[i];
        const char *isa = json_string_value(json_array_get(space->params[0].values, 0));
        if (g_str_equal(isa, "scalar") ||
            !g_hash_table_add(sampler->kinds,
                              g_strjoin(" ", shape->op->name, space->template_name, isa, NULL)))
            continue;
        g_autoptr(GPtrArray) points = draw_points(sampler, space);
        for (guint at = 0; at < points->len; at++) {
            g_autoptr(GError) error = NULL;
            g_autoptr(Variant) variant =
                generator_variant(sampler->generator, shape, sampler->facts, space->template_name,
                                  points->pdata[at], &error);
            cr_assert(variant, "%s", error->message);
            check_if_new(sampler, shape, variant);
        }
    }
}

char *sample_every_op(Worker *worker, json_t *facts, double flops) {
    const char *given = g_getenv("TUNE_TEST_SEED");
    const guint32 seed = given ? (guint32)g_ascii_strtoull(given, NULL, 10) : 1;
    g_autoptr(Generator) generator = generator_new(NULL, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GHashTable) kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Sampler sampler = {generator, worker, facts, flops, seed, random, kinds, g_string_new(NULL)};
    g_autoptr(GPtrArray) ops = generator_ops(generator, NULL);
    for (guint i = 0; i < ops->len; i++) {
        g_autoptr(GPtrArray) shapes =
            shuffled(&sampler, generator_choice_shapes(generator, ops->pdata[i], NULL));
        /* Some templates suit only certain sizes. */
        g_ptr_array_extend_and_steal(shapes,
                                     generator_default_shapes(generator, ops->pdata[i], NULL));
        for (guint at = 0; at < shapes->len; at++)
            sample_shape(&sampler, shapes->pdata[at]);
    }
    return g_string_free(sampler.vocabularies, FALSE);
}

json_t *fullest_mali(void) {
    g_autoptr(Generator) generator = generator_new(NULL, NULL);
    g_autoptr(Profile) profile = target_profile(generator, "mali-g610", NULL);
    json_t *fullest = NULL, *facts;
    size_t index;
    json_array_foreach (profile->stand_ins, index, facts)
        if (json_array_size(json_object_get(facts, "features")) >
            json_array_size(json_object_get(fullest, "features")))
            fullest = facts;
    cr_assert(fullest);
    return json_incref(fullest);
}
