#include "tuner/workload/requests.h"

#include "tuner/terminal/table.h"

WorkerProblem request_problem(const Shape *shape, guint64 seed) {
    const Op *op = shape->op;
    WorkerProblem problem = {
        .op = {op->name, op->contract, op->located_reference, .tensor_count = op->tensor_count},
        .text = shape->text,
        .flops = shape->flops,
        .pattern = shape->pattern,
        .optional = shape->is_edge,
        .seed = seed};
    for (size_t i = 0; i < op->tensor_count; i++)
        problem.op.tensors[i] =
            (WorkerTensor){op->tensors[i].name, op->tensors[i].role, op->tensors[i].read_if,
                           op->tensors[i].input, op->tensors[i].answer};
    G_STATIC_ASSERT(sizeof problem.shares == sizeof shape->shares);
    memcpy(problem.shares, shape->shares, sizeof problem.shares);
    G_STATIC_ASSERT(sizeof problem.shape == sizeof shape->values);
    memcpy(problem.shape, shape->values, sizeof problem.shape);
    return problem;
}

WorkerVariant request_variant(const Variant *variant) {
    return (WorkerVariant){variant->hash, variant->located, variant->layout_hash,
                           variant->located_layout, variant->layout_extras};
}

gboolean request_compile(Worker *worker, const GPtrArray *variants, gboolean alone,
                         GError **error) {
    if (variants->len == 0)
        return TRUE;
    g_autofree WorkerVariant *requests = g_new(WorkerVariant, variants->len);
    for (guint i = 0; i < variants->len; i++)
        requests[i] = request_variant(variants->pdata[i]);
    return worker_compile(worker, requests, variants->len, alone, error);
}

static gboolean is_excused(const GPtrArray *shapes, const WorkerResult *result) {
    const Verdict verdict = result->verdict;
    return (verdict == VERDICT_CRASH || verdict == VERDICT_LAUNCH || verdict == VERDICT_TIMEOUT) &&
           (guint)result->failed < shapes->len &&
           ((const Shape *)shapes->pdata[result->failed])->is_tentative;
}

gboolean request_check(Worker *worker, const GPtrArray *shapes, guint64 seed,
                       const Variant *variant, WorkerResult *result, GError **error) {
    g_autofree WorkerProblem *problems = g_new(WorkerProblem, shapes->len);
    for (guint i = 0; i < shapes->len; i++)
        problems[i] = request_problem(shapes->pdata[i], seed);
    const WorkerVariant request = request_variant(variant);
    for (guint start = 0;; start = (guint)result->failed + 1) {
        worker_result_clear(result);
        if (!worker_check(worker, problems + start, shapes->len - start, &request, result, error))
            return FALSE;
        result->failed += (int)start;
        if (start > 0 && result->verdict == VERDICT_DECLINED)
            result->verdict = VERDICT_OK;
        if (!is_excused(shapes, result))
            break;
    }
    const gboolean ran = result->verdict != VERDICT_OK && result->verdict != VERDICT_COMPILE;
    if (ran && result->failed >= 0 && (guint)result->failed < shapes->len &&
        !(result->log && strstr(result->log, problems[result->failed].text))) {
        g_autofree char *cause = result->log;
        result->log =
            g_strdup_printf("at %s: %s", problems[result->failed].text, cause ? cause : "");
    }
    return TRUE;
}

char *request_params_text(const char *template_name, json_t *params) {
    GString *text = g_string_new("template=");
    g_string_append(text, template_name);
    const char *name;
    json_t *value;
    json_object_foreach (params, name, value) {
        g_autofree char *cell = table_cell(value, CELL_PLAIN);
        g_string_append_printf(text, ",%s=%s", name, cell);
    }
    return g_string_free(text, FALSE);
}

StoreVariant request_store_variant(const Variant *variant) {
    return (StoreVariant){.op = variant->op,
                          .template_name = variant->template_name,
                          .params = variant->params,
                          .text = variant->text,
                          .hash = variant->hash,
                          .layout_name = variant->layout_name,
                          .layout_text = variant->layout_text,
                          .arithmetic = variant->arithmetic,
                          .traffic = variant->traffic};
}

gboolean request_verify(Generator *generator, Worker *worker, const Shape *shape,
                        const Variant *variant, gboolean with_tiles, guint64 seed,
                        WorkerResult *result, GError **error) {
    g_autoptr(GPtrArray) edges = with_tiles
                                     ? generator_tile_edges(generator, shape, variant, error)
                                     : g_ptr_array_new_with_free_func((GDestroyNotify)shape_unref);
    GPtrArray *nearby = edges ? generator_shape_edges(generator, shape, variant, error) : NULL;
    if (!nearby)
        return FALSE;
    g_ptr_array_extend_and_steal(edges, nearby);
    return request_check(worker, edges, seed, variant, result, error);
}
