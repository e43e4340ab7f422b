/* Ceilings are the best times of small ops, which the worker verifies and times like any other. */
#include "tuner/roofline/rig.h"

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
    json_t *device = rig->target->device.json;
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

/* A ceiling, and what measures it. */
typedef struct {
    const char *kind, *op, *shape;
    const char *level; /* of a cache, or NULL */
    json_t *capacity;  /* likewise */
    gboolean is_read;
} Probe;

static json_t *list_probes(const Rig *rig, GError **error) {
    return generator_call(rig->generator, "roofline", "probes",
                          json_pack("[O]", rig->target->device.json), error);
}

static Probe probe_at(json_t *probes, size_t index) {
    Probe probe = {.kind = ""};
    json_unpack(json_array_get(probes, index), "{ss ss ss s?s s?o}", "kind", &probe.kind, "op",
                &probe.op, "shape", &probe.shape, "level", &probe.level, "capacity",
                &probe.capacity);
    probe.is_read = g_str_equal(probe.kind, "read");
    return probe;
}

/* Stores the rate and returns it, or fails with 0. */
static double measure(const Rig *rig, Probe probe, GError **error) {
    g_autoptr(Shape) shape = generator_op_shape(rig->generator, probe.op, probe.shape, error);
    g_autoptr(GPtrArray) variants = shape ? every_variant(rig, shape, error) : NULL;
    if (!variants)
        return 0;
    double least_ms = INFINITY;
    for (int turn = 0; turn < TURNS; turn++) {
        const WorkerEffort effort = {.budget_ms = TURN_MS};
        double time_ms;
        if (rig_fastest(rig, shape, variants, effort, &time_ms, error) < 0)
            return 0;
        least_ms = fmin(least_ms, time_ms);
    }
    const double rate = (probe.is_read ? shape->bytes : shape->flops) / least_ms / 1e6;
    const double capacity = json_number_value(probe.capacity);
    return store_ceiling(rig->store, rig->run, probe.kind, probe.level, capacity, rate, error)
               ? rate
               : 0;
}

json_t *rig_ceilings(const Rig *rig, double *bandwidth, GError **error) {
    json_auto_t *probes = list_probes(rig, error), *rows = json_array();
    const size_t count = json_array_size(probes);
    for (size_t i = 0; i < count; i++) {
        const Probe probe = probe_at(probes, i);
        g_autofree char *status = g_strjoin(" ", "measuring", probe.kind, probe.level, NULL);
        if (progress_due(rig->progress))
            progress_show(rig->progress, 0.3 * (double)i / (double)count, status);
        const double rate = measure(rig, probe, error);
        if (!rate)
            return NULL;
        if (i == 0)
            *bandwidth = rate;
        json_array_append_new(rows, json_pack("{ss ss? sO? sf ss}", "kind", probe.kind, "level",
                                              probe.level, "capacity", probe.capacity, "rate", rate,
                                              "unit", probe.is_read ? "GB/s" : "Gop/s"));
    }
    return probes ? json_incref(rows) : NULL;
}

double rig_bandwidth(const Rig *rig, GError **error) {
    double stored;
    if (!store_bandwidth(rig->store, rig->run, &stored, error) || stored)
        return stored;
    json_auto_t *probes = list_probes(rig, error);
    return probes ? measure(rig, probe_at(probes, 0), error) : 0;
}
