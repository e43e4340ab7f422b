/* Ceilings are the best times of small ops, which the worker verifies and times like any other. */
#include "tuner/roofline/rig.h"

#include "runtime/machine/json.h"
#include "tuner/terminal/cli.h"
#include "tuner/workload/requests.h"

#include <math.h>

/* Other load only ever slows a probe, so a ceiling is its best turn. */
enum { TURNS = 2, TURN_MS = 25 };

int rig_fastest(const Rig *rig, const Shape *shape, const GPtrArray *variants, WorkerEffort effort,
                double *time_ms, GError **error) {
    WorkerProblem problem = request_problem(shape, 1);
    problem.on_device = TRUE;
    problem.cold = g_str_equal(shape->op->cache, "cold");
    if (!worker_admit(rig->worker, &problem, error) ||
        !request_compile(rig->worker, variants, FALSE, error))
        return -1;
    int best = -1;
    g_autofree char *log = NULL;
    for (guint i = 0; i < variants->len; i++) {
        const WorkerVariant variant = request_variant(variants->pdata[i]);
        g_auto(WorkerResult) result = {0};
        if (!worker_measure(rig->worker, &problem, &variant, &effort, &result, error))
            return -1;
        if (result.verdict == VERDICT_OK && (best < 0 || result.time_ms < *time_ms))
            best = (int)i, *time_ms = result.time_ms;
        else if (result.verdict != VERDICT_OK && !log)
            log = g_strjoin(": ", verdict_name(result.verdict), result.log, NULL);
    }
    if (best < 0)
        cli_failure(error, "nothing could measure %s %s: %s", shape->op->name, shape->text, log);
    return best;
}

static GPtrArray *every_variant(const Rig *rig, const Shape *shape, GError **error) {
    json_t *device = rig->target->device;
    g_autoptr(GPtrArray) spaces =
        generator_spaces(rig->generator, shape, device, NULL, FALSE, error);
    if (!spaces)
        return NULL;
    g_autoptr(GPtrArray) variants = g_ptr_array_new_with_free_func((GDestroyNotify)variant_unref);
    const Space *space = spaces->pdata[0];
    for (size_t point = 0; point < space->point_count; point++) {
        json_auto_t *params = space_params(space, point);
        Variant *variant =
            generator_variant(rig->generator, shape, device, space->template_name, params, error);
        if (!variant)
            return NULL;
        g_ptr_array_add(variants, variant);
    }
    return g_steal_pointer(&variants);
}

static json_t *measure(const Rig *rig, json_t *probe, GError **error) {
    const Op *op = generator_op(rig->generator, member_text(probe, "op"), error);
    g_autoptr(Shape) shape =
        op ? generator_shape(rig->generator, op, member_text(probe, "shape"), error) : NULL;
    g_autoptr(GPtrArray) variants = shape ? every_variant(rig, shape, error) : NULL;
    if (!variants)
        return NULL;
    double least_ms = INFINITY;
    for (int turn = 0; turn < TURNS; turn++) {
        const WorkerEffort effort = {.budget_ms = TURN_MS};
        double time_ms;
        if (rig_fastest(rig, shape, variants, effort, &time_ms, error) < 0)
            return NULL;
        least_ms = fmin(least_ms, time_ms);
    }
    const char *kind = member_text(probe, "kind");
    json_t *level = json_object_get(probe, "level"), *capacity = json_object_get(probe, "capacity");
    const double rate = (g_str_equal(kind, "read") ? shape->bytes : shape->flops) / least_ms / 1e6;
    if (!store_ceiling(rig->store, rig->run, kind, json_string_value(level),
                       json_number_value(capacity), rate, error))
        return NULL;
    return json_pack("{sssO?sO?sf}", "kind", kind, "level", level, "capacity", capacity, "rate",
                     rate);
}

static json_t *list_probes(const Rig *rig, GError **error) {
    return generator_call(rig->generator, "roofline", "probes",
                          json_pack("[O]", rig->target->device), error);
}

json_t *rig_ceilings(const Rig *rig, GError **error) {
    json_auto_t *probes = list_probes(rig, error), *ceilings = json_array();
    size_t index;
    json_t *probe;
    json_array_foreach (probes, index, probe) {
        g_autofree char *status = g_strdup_printf("measuring %s %s", member_text(probe, "kind"),
                                                  member_text(probe, "level"));
        if (progress_due(rig->progress))
            progress_show(rig->progress, 0.3 * (double)index / (double)json_array_size(probes),
                          status);
        if (json_array_append_new(ceilings, measure(rig, probe, error)))
            return NULL;
    }
    return probes ? json_incref(ceilings) : NULL;
}

double rig_bandwidth(const Rig *rig, GError **error) {
    json_auto_t *stored = store_ceilings(rig->store, rig->run, error);
    size_t index;
    json_t *ceiling;
    json_array_foreach (stored, index, ceiling)
        if (g_str_equal(member_text(ceiling, "kind"), "read") && !*member_text(ceiling, "level"))
            return member_number(ceiling, "rate");
    json_auto_t *probes = stored ? list_probes(rig, error) : NULL;
    json_auto_t *measured = probes ? measure(rig, json_array_get(probes, 0), error) : NULL;
    return member_number(measured, "rate");
}
