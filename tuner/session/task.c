#include "tuner/session/task.h"

#include "runtime/machine/json.h"
#include "tuner/workload/requests.h"

#define ROUND_MS 5.0
#define LEAST_ROUND_MS 1.5

void task_free(Task *task) {
    g_free(task->title);
    g_clear_pointer(&task->probe_shape, shape_unref);
    g_clear_pointer(&task->spaces, g_ptr_array_unref);
    g_free(task);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Task, task_free)

Task *task_new(Site *site, const WorkItem *item, TaskKind kind, gboolean lists_spaces,
               GError **error) {
    const SessionOptions *options = site->shared.options;
    const Shape *shape = item->shape;
    const Op *op = shape->op;
    g_autoptr(Task) task = g_new(Task, 1);
    *task =
        (Task){.site = site,
               .kind = kind,
               .item = item,
               .shape = shape,
               .title = g_strchomp(g_strjoin(" ", site->setup.target, op->name, shape->text, NULL)),
               .problem = request_problem(shape, options->seed)};
    memcpy(task->problem.data, item->data, sizeof item->data);
    task->problem.cold = g_str_equal(options->cache ? options->cache : op->cache, "cold");
    task->problem.on_device =
        site->target->device.is_opencl &&
        g_str_equal(options->residence ? options->residence : op->residence, "device");
    if (!worker_admit(site->worker, &task->problem, error) ||
        !(task->probe_shape = generator_probe_shape(site->shared.generator, shape,
                                                    site->target->device.json, error)))
        return NULL;
    task->probe = request_problem(task->probe_shape, options->seed);

    if (task_is_searched(task) && (lists_spaces || options->narrow)) {
        if (!(task->spaces = task_spaces(task, error)))
            return NULL;
    } else if (kind != TASK_EARLIER) {
        g_autoptr(Variant) fallback = task_generate(task, NULL, NULL, error);
        if (!fallback)
            return NULL;
    }
    return g_steal_pointer(&task);
}

gboolean task_is_searched(const Task *task) {
    return task->kind == TASK_SEARCH || task->kind == TASK_DRAWN;
}

gboolean task_is_sibling(const Task *a, const Task *b) {
    return a->site == b->site && a->shape->op == b->shape->op;
}

GPtrArray *task_spaces(const Task *task, GError **error) {
    if (task->spaces)
        return g_ptr_array_ref(task->spaces);
    const Site *site = task->site;
    char *const *narrow = site->shared.options->narrow;
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)space_free);
    do {
        GPtrArray *spaces =
            generator_spaces(site->shared.generator, task->shape, site->target->device.json,
                             narrow ? *narrow : NULL, FALSE, error);
        if (!spaces)
            return NULL;
        g_ptr_array_extend_and_steal(all, spaces);
    } while (narrow && *++narrow);
    return g_steal_pointer(&all);
}

static gboolean space_has_values(const Space *space, json_t *params) {
    for (size_t i = 0; i < space->param_count; i++)
        if (!list_has(space->params[i].values, json_object_get(params, space->params[i].name)))
            return FALSE;
    return TRUE;
}

gboolean task_allows(const Task *task, const Variant *variant) {
    if (!task->site->shared.options->narrow || !task->spaces)
        return TRUE;
    for (guint i = 0; i < task->spaces->len; i++) {
        const Space *space = task->spaces->pdata[i];
        if (g_str_equal(space->template_name, variant->template_name) &&
            space_has_values(space, variant->params))
            return TRUE;
    }
    return FALSE;
}

Variant *task_generate(const Task *task, const char *template_name, json_t *params,
                       GError **error) {
    return generator_variant(task->site->shared.generator, task->shape,
                             task->site->target->device.json, template_name, params, error);
}

StoreProblem task_store_problem(const Task *task) {
    const Shape *shape = task->shape;
    return (StoreProblem){.op = shape->op->name,
                          .signature = shape->signature,
                          .shape = shape->text,
                          .fields = shape->fields,
                          .data = task->item->data_hash,
                          .cache = task->problem.cold ? "cold" : "hot",
                          .residence = task->problem.on_device ? "device" : "host",
                          .flops = shape->flops,
                          .bytes = shape->bytes,
                          .weight = task->item->weight,
                          .choices = shape->choices,
                          .is_drawn = task->item->range != NULL};
}

static int round_samples(double expected_ms) {
    return expected_ms < 4 * ROUND_MS ? 3 : 1;
}

gboolean task_time_round(const Task *task, const Variant *variant, double expected_ms,
                         WorkerResult *result, GError **error) {
    const WorkerEffort effort = {.budget_ms = CLAMP(100 * expected_ms, LEAST_ROUND_MS, ROUND_MS),
                                 .min_samples = round_samples(expected_ms),
                                 .retime = TRUE};
    return site_measure(task->site, &task->problem, variant, &effort, result, error);
}

double task_round_seconds(double expected_ms) {
    return (expected_ms + MAX(ROUND_MS, round_samples(expected_ms) * expected_ms)) / 1000;
}
