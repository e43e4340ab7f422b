/* The sweep: how fast a model's weights stream through portable C and through tuned kernels. */
#include "tuner/roofline/rig.h"

#include "runtime/machine/json.h"
#include "tuner/workload/requests.h"

enum { MAX_STARTS = 8, MAX_WINNERS = 4 };

/* One format. */
typedef struct {
    const char *format, *op, *shape_text, *small_shape_text;
    double weight_bytes;
    Shape *shape;
    GPtrArray *tuned;  /* the candidates, and once they have been timed only the fastest */
    GPtrArray *scalar; /* one variant on a processor, else none */
    json_t *drift;
    double best, best_scalar; /* GB/s at any thread count */
} Sweep;

static void sweep_clear(Sweep *sweep) {
    g_clear_pointer(&sweep->shape, shape_unref);
    g_clear_pointer(&sweep->tuned, g_ptr_array_unref);
    g_clear_pointer(&sweep->scalar, g_ptr_array_unref);
    json_decref(sweep->drift);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sweep, sweep_clear)

/* Parameters that this shape's space lacks are passed over. */
static void add_variant(const Rig *rig, const Shape *shape, const char *template_name,
                        json_t *params, GPtrArray *variants) {
    g_autoptr(Variant) variant = generator_variant(rig->generator, shape, rig->target->device.json,
                                                   template_name, params, NULL);
    for (guint i = 0; variant && i < variants->len; i++)
        if (g_str_equal(((Variant *)variants->pdata[i])->hash, variant->hash))
            return;
    if (variant)
        g_ptr_array_add(variants, variant_ref(variant));
}

/* The target's stored winners for the format, and the first template's starting points. */
static gboolean list_candidates(const Rig *rig, Sweep *sweep, GError **error) {
    const Shape *shape = sweep->shape;
    g_autoptr(GPtrArray) winners = store_winners(rig->store, error);
    g_autoptr(GPtrArray) spaces =
        winners
            ? generator_spaces(rig->generator, shape, rig->target->device.json, NULL, FALSE, error)
            : NULL;
    if (!spaces)
        return FALSE;
    for (guint i = 0; i < winners->len && sweep->tuned->len < MAX_WINNERS; i++) {
        const StoreWinner *winner = winners->pdata[i];
        if (!g_str_equal(winner->target, rig->target->name) || !g_str_equal(winner->op, sweep->op))
            continue;
        g_autoptr(Shape) won = generator_shape(rig->generator, shape->op, winner->shape, NULL);
        if (won && g_str_equal(member_text(won->fields, "format"), sweep->format))
            add_variant(rig, shape, winner->template_name, winner->params, sweep->tuned);
    }
    const Space *space = spaces->pdata[0];
    for (size_t i = 0; i < MIN(json_array_size(space->starts), MAX_STARTS); i++)
        add_variant(rig, shape, space->template_name, json_array_get(space->starts, i),
                    sweep->tuned);
    json_auto_t *portable = json_pack("{ss}", "isa", "scalar");
    if (!rig->target->device.is_opencl)
        add_variant(rig, shape, space->template_name, portable, sweep->scalar);
    return TRUE;
}

/* A worker returns no outputs, so a reference compares the two and gives their distance as its
 * complaint. Outputs that agree to the bit draw none. */
static gboolean measure_drift(const Rig *rig, Sweep *sweep, GError **error) {
    const Op *op = sweep->shape->op;
    g_autoptr(Shape) shape = generator_shape(rig->generator, op, sweep->small_shape_text, error);
    json_auto_t *reference = shape ? generator_call(rig->generator, "roofline", "drift_reference",
                                                    json_pack("[s]", op->name), error)
                                   : NULL;
    if (!reference)
        return FALSE;
    WorkerProblem problem = request_problem(shape, 1);
    problem.op.reference = json_string_value(reference);
    const GPtrArray *sides[] = {sweep->scalar, sweep->tuned};
    for (int side = 0; side < 2; side++) {
        const WorkerVariant variant = request_variant(sides[side]->pdata[0]);
        g_auto(WorkerResult) result = {0};
        if (!worker_check(rig->worker, &problem, 1, &variant, &result, error))
            return FALSE;
        const char *said = result.verdict == VERDICT_WRONG ? strstr(result.log, "drift ") : NULL;
        if (side && (said || result.verdict == VERDICT_OK))
            sweep->drift = json_real(said ? g_ascii_strtod(said + strlen("drift "), NULL) : 0);
    }
    return TRUE;
}

/* GB/s, or 0 on failure. Leaves only the fastest of `variants`. */
static double time_fastest(const Rig *rig, const Shape *shape, GPtrArray *variants, int samples,
                           GError **error) {
    double time_ms;
    const int best =
        rig_fastest(rig, shape, variants, (WorkerEffort){.min_samples = samples}, &time_ms, error);
    if (best < 0)
        return 0;
    g_ptr_array_remove_range(variants, 0, (guint)best);
    g_ptr_array_set_size(variants, 1);
    return shape->bytes / time_ms / 1e6;
}

static json_t *real_or_null(double value) {
    return value > 0 ? json_real(value) : json_null();
}

/* `threads` is 0 on an OpenCL device. */
static json_t *time_row(const Rig *rig, Sweep *sweep, int threads, double bandwidth,
                        GError **error) {
    if (!worker_select(rig->worker, rig->target->device.json, threads, NULL, error))
        return NULL;
    const double rate = time_fastest(rig, sweep->shape, sweep->tuned, 5, error);
    if (!rate)
        return NULL;
    const double scalar = threads ? time_fastest(rig, sweep->shape, sweep->scalar, 1, error) : 0;
    if (threads && (!scalar || (!sweep->drift && !measure_drift(rig, sweep, error))))
        return NULL;
    sweep->best = MAX(sweep->best, rate), sweep->best_scalar = MAX(sweep->best_scalar, scalar);
    return json_pack("{sssososfsosfsO?sO}", "format", sweep->format, "threads",
                     threads ? json_integer(threads) : json_null(), "scalar_gb_per_s",
                     real_or_null(scalar), "gb_per_s", rate, "gain",
                     real_or_null(scalar ? rate / scalar : 0), "share", rate / bandwidth, "drift",
                     sweep->drift, "params", ((Variant *)sweep->tuned->pdata[0])->params);
}

static void project(const Sweep *sweep, json_t *models, double bandwidth, json_t *rows) {
    size_t index;
    json_t *model;
    json_array_foreach (models, index, model) {
        const double bytes = member_number(model, "weights") * sweep->weight_bytes;
        json_array_append_new(rows, json_pack("{sssssfsosfsf}", "model", member_text(model, "name"),
                                              "format", sweep->format, "bytes", bytes,
                                              "scalar_tokens_per_s",
                                              real_or_null(sweep->best_scalar * 1e9 / bytes),
                                              "tokens_per_s", sweep->best * 1e9 / bytes,
                                              "ceiling_tokens_per_s", bandwidth * 1e9 / bytes));
    }
}

/* All the threads come first, and choose the variant for the other counts. */
static gboolean sweep_format(const Rig *rig, Sweep *sweep, double bandwidth, json_t *rows,
                             GError **error) {
    sweep->tuned = g_ptr_array_new_with_free_func((GDestroyNotify)variant_unref);
    sweep->scalar = g_ptr_array_new_with_free_func((GDestroyNotify)variant_unref);
    sweep->shape = generator_op_shape(rig->generator, sweep->op, sweep->shape_text, error);
    if (!sweep->shape || !list_candidates(rig, sweep, error))
        return FALSE;
    const int counts[] = {rig->target->device.threads, 8, 6, 4, 2, 1};
    const size_t place = json_array_size(rows), all = G_N_ELEMENTS(counts);
    for (size_t i = 0; i < all; i++) {
        if (i > 0 && counts[i] >= counts[0])
            continue;
        g_autofree char *status = g_strconcat("sweeping ", sweep->shape->text, NULL);
        if (progress_due(rig->progress))
            progress_show(rig->progress, (place ? 0.65 : 0.3) + 0.35 * (double)i / (double)all,
                          status);
        if (json_array_insert_new(rows, place, time_row(rig, sweep, counts[i], bandwidth, error)))
            return FALSE;
    }
    return TRUE;
}

json_t *rig_sweep(const Rig *rig, gint64 bytes, double bandwidth, GError **error) {
    json_auto_t *plan = generator_call(rig->generator, "roofline", "sweep",
                                       json_pack("[I]", (json_int_t)bytes), error);
    json_auto_t *rows = json_array(), *models = json_array();
    size_t index;
    json_t *facts;
    json_array_foreach (json_object_get(plan, "formats"), index, facts) {
        g_auto(Sweep) sweep = {0};
        json_unpack(facts, "{ss ss ss ss sF}", "format", &sweep.format, "op", &sweep.op, "shape",
                    &sweep.shape_text, "small_shape", &sweep.small_shape_text, "weight_bytes",
                    &sweep.weight_bytes);
        if (!sweep_format(rig, &sweep, bandwidth, rows, error))
            return NULL;
        project(&sweep, json_object_get(plan, "models"), bandwidth, models);
    }
    return plan ? json_pack("{sOsO}", "sweep", rows, "models", models) : NULL;
}
