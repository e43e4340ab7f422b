#include "runtime/measure/growth.h"

#include "runtime/measure/guard.h"

typedef struct {
    const Problem *problem;
    tuned_call call;
    int index; /* of the rows among the tensors */
    tuned_tensor rows;
    size_t row_bytes;
} Growth;

/* Calls a layout's function with `count` rows at `data`, for a layout that then has `total`. */
static int call_with(Growth *growth, tuned_run_fn *function, int64_t total, int64_t first,
                     int64_t count, char *data) {
    const char *reason;
    growth->call.tensors[growth->index] = &growth->rows;
    growth->rows.dims[0] = total;
    growth->problem->op->bind(&growth->call, TUNED_STAGE_PREPARE, &reason);
    growth->rows.dims[0] = count, growth->rows.data = data;
    growth->call.first_row = first;
    return tuned_execute_prepare(&growth->call, function);
}

/* A third of the rows is prepared. The next is wrong at first, and is replaced after the rest. */
static int grow(Growth *growth, const VariantEntry *variant, char *rows, int64_t count) {
    const int64_t part = count / 3, rest = count - part - 1;
    char *const next = rows + (size_t)part * growth->row_bytes;
    growth->call.capacity = count;
    int status = call_with(growth, variant->prepare, part, 0, part, rows);
    if (status)
        growth->call.prepared = NULL;
    if (!status && count)
        status = call_with(growth, variant->update, part + 1, part, 1, rows);
    if (!status && rest > 0)
        status =
            call_with(growth, variant->update, count, part + 1, rest, next + growth->row_bytes);
    if (!status && count)
        status = call_with(growth, variant->update, count, part, 1, next);
    return status;
}

static gboolean gives_back(Growth *growth, const VariantEntry *variant, const char *rows,
                           int64_t count, GError **error) {
    const int64_t firsts[] = {0, count / 2, count};
    for (int piece = 0; piece < 2; piece++) {
        const int64_t first = firsts[piece], length = firsts[piece + 1] - first;
        const size_t bytes = (size_t)length * growth->row_bytes;
        char *back = guard_alloc(bytes, GUARD_AT_END, "the recovered rows");
        if (!back)
            return worker_fail(error, WORKER_ERROR_PROBLEM, "no memory for the recovered rows");
        const int status = call_with(growth, variant->recover, count, first, length, back);
        const gboolean is_same = memcmp(back, rows + (size_t)first * growth->row_bytes, bytes) == 0;
        guard_free(back);
        if (!accept_status(status, error))
            return FALSE;
        if (!is_same)
            return reject(error, VERDICT_WRONG, "the recovered rows are not those that were given");
    }
    return TRUE;
}

gboolean growth_prepare(const Operands *given, const Problem *problem, const VariantEntry *variant,
                        void **prepared, GError **error) {
    Growth growth = {.problem = problem, .call = operands_call(given, problem, NULL)};
    while (problem->roles[growth.index] != TUNED_ROLE_PREPARE)
        growth.index++;
    const tuned_tensor *all = &given->tensors[growth.index];
    growth.rows = *all;
    growth.rows.dims[0] = 1;
    growth.row_bytes = tuned_size(&growth.rows);
    enter_phase(PHASE_PREPARE, problem_seconds(problem, 0));
    forget_reason();
    const gboolean ok = accept_status(grow(&growth, variant, all->data, all->dims[0]), error) &&
                        gives_back(&growth, variant, all->data, all->dims[0], error);
    if (!ok && growth.call.prepared)
        variant->release(runner.ctx, growth.call.prepared);
    *prepared = ok ? growth.call.prepared : NULL;
    return ok;
}
