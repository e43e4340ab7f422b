#include "tuner/bake/call.h"

#include "runtime/header/api/dispatch.h"
#include "runtime/header/api/saved.h"
#include "runtime/machine/statistics.h"
#include "runtime/machine/system.h"
#include "tuner/terminal/cli.h"

#include <time.h>

typedef struct {
    const Call *request;
    const tuned_op *op;
    tuned_call call;
    tuned_tensor tensors[TUNED_MAX_TENSORS];
    tuned_handle *handle;
} Run;

static void run_clear(Run *run) {
    tuned_handle_delete(run->handle);
    for (int index = 0; index < TUNED_MAX_TENSORS; index++)
        tuned_release(&run->tensors[index]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

/* The numbers that neither the files nor the user gave. */
static void append_defaults(GString *message, const Call *request) {
    for (size_t index = 0; index < request->op->field_count; index++) {
        const OpField *field = &request->op->fields[index];
        json_t *value = json_object_get(request->shape->fields, field->name);
        if (field->is_argument && json_is_integer(value) &&
            !json_object_get(request->given, field->name))
            g_string_append_printf(message,
                                   "\n  %s is %" G_GINT64_FORMAT ", unless --shape gives it",
                                   field->name, (gint64)json_integer_value(value));
    }
}

static gboolean check(const Run *run, int status, GError **error) {
    const char *reason = tuned_reason(run->call.ctx);
    if (status != TUNED_ERROR_SHAPE)
        return !status || cli_failure(error, "%s", *reason ? reason : tuned_strerror(status));
    g_autoptr(GString) message = g_string_new(reason);
    for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        const Array *input = run->request->inputs[index];
        if (!input)
            continue;
        g_string_append_printf(message, "\n  %s is [", run->op->tensor_names[index]);
        for (int axis = 0; axis < input->tensor.rank; axis++)
            g_string_append_printf(message, "%s%" G_GINT64_FORMAT, axis ? ", " : "",
                                   input->tensor.dims[axis]);
        g_string_append_c(message, ']');
    }
    append_defaults(message, run->request);
    return cli_failure(error, "%s", message->str);
}

static void describe_outputs(Run *run) {
    for (int index = 0; index < TUNED_MAX_TENSORS && run->op->roles[index]; index++) {
        if (run->request->inputs[index])
            run->tensors[index] = run->request->inputs[index]->tensor;
        else
            run->op->describe(run->call.shape, index, &run->tensors[index]);
        run->call.tensors[index] = &run->tensors[index];
    }
}

/* Binding takes the sizes from the files before it judges them, which the call does later. */
static void read_sizes(Run *run, tuned_stage stage) {
    const char *reason;
    describe_outputs(run);
    run->op->bind(&run->call, stage, &reason);
    describe_outputs(run);
}

/* Once there is a handle, it has the sizes of prepare. */
static void find_shape(Run *run) {
    const Call *request = run->request;
    int64_t prepared[TUNED_MAX_FIELDS] = {0};
    memcpy(run->call.shape, request->shape->values, sizeof run->call.shape);
    if (run->handle)
        tuned_handle_shape(run->handle, prepared);
    else if (request->op->prepared && !request->files->load)
        read_sizes(run, TUNED_STAGE_PREPARE);
    for (int field = 0; run->handle && field < TUNED_MAX_FIELDS; field++)
        if (run->op->prepare_fields >> field & 1)
            run->call.shape[field] = prepared[field];
    if (request->runs)
        read_sizes(run, TUNED_STAGE_RUN);
    for (size_t index = 0; index < json_array_size(request->scalars); index++) {
        const json_t *scalar = json_array_get(request->scalars, index);
        const json_t *bits = json_object_get(scalar, "bits");
        run->call.scalars[index] = bits ? tuned_pack_scalar((uint64_t)json_integer_value(bits))
                                        : json_number_value(scalar);
    }
}

static gboolean check_given(const Run *run, GError **error) {
    const Call *request = run->request;
    for (size_t field = 0; field < request->op->field_count; field++) {
        const char *name = request->op->fields[field].name;
        if (json_object_get(request->given, name) &&
            run->call.shape[field] != request->shape->values[field])
            return cli_usage_error(error,
                                   "--shape gives %s=%" G_GINT64_FORMAT
                                   ", but the files give %" G_GINT64_FORMAT,
                                   name, request->shape->values[field], run->call.shape[field]);
    }
    return TRUE;
}

static gboolean make_outputs(Run *run, GError **error) {
    /* Half is left for the inputs, and for the file's pages on their way to the disk. */
    double room = (double)system_memory() / 2;
    for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        const tuned_tensor shaped = run->tensors[index];
        if (!run->request->outputs[index])
            continue;
        const int status = tuned_uninitialized(run->call.ctx, &run->tensors[index], TUNED_HOST,
                                               shaped.type, shaped.rank, shaped.dims);
        room -= (double)tuned_bytes(&run->tensors[index]);
        if (status == TUNED_ERROR_MEMORY || room < 0)
            return cli_failure(error, "%s is too large for this machine's memory",
                               run->op->tensor_names[index]);
        if (!check(run, status, error))
            return FALSE;
    }
    return TRUE;
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static gboolean open_handle(Run *run, double *time_ms, GError **error) {
    const Call *request = run->request;
    const char *path = request->files->load;
    tuned_call call = run->call;
    tuned_hints hints = {.keeps_input = 1};
    for (size_t field = 0; field < request->op->field_count; field++)
        if (request->runs || json_object_get(request->given, request->op->fields[field].name))
            hints.shape[field] = call.shape[field];
    const double start = milliseconds();
    const int status = path ? tuned_handle_load(&run->handle, call.ctx, 0, path, &hints)
                            : tuned_handle_new(&run->handle, &call, 0, &hints);
    *time_ms = milliseconds() - start;
    find_shape(run);
    return check(run, status, error);
}

static gboolean check_change(const Run *run, int status, const char *path, GError **error) {
    return !status || cli_failure(error, "%s: %s", path, tuned_reason(run->call.ctx));
}

static gboolean change_rows(Run *run, gint64 *first_id, GError **error) {
    const Call *request = run->request;
    for (guint i = 0; i < request->added->len; i++) {
        const Array *rows = request->added->pdata[i];
        if (!check_change(run, tuned_index_add(run->handle, &rows->tensor, i ? NULL : first_id),
                          request->files->add[i], error))
            return FALSE;
    }
    for (guint i = 0; i < request->removed->len; i++) {
        const Array *ids = request->removed->pdata[i];
        if (!check_change(run, tuned_index_remove(run->handle, &ids->tensor),
                          request->files->remove[i], error))
            return FALSE;
    }
    find_shape(run);
    return TRUE;
}

static gboolean call_once(Run *run, double *time_ms, GError **error) {
    tuned_ctx *ctx = run->call.ctx;
    for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        const Array *initial = run->request->inputs[index];
        if (run->op->roles[index] == TUNED_ROLE_INOUT &&
            !check(run,
                   initial ? tuned_copy(ctx, &run->tensors[index], &initial->tensor)
                           : tuned_fill(ctx, &run->tensors[index], 0),
                   error))
            return FALSE;
    }
    tuned_call call = run->call;
    const double start = milliseconds();
    const int status =
        run->handle ? tuned_handle_dispatch(run->handle, &call) : tuned_dispatch(&call, 0);
    *time_ms = milliseconds() - start;
    return check(run, status, error);
}

static gboolean time_calls(Run *run, int repeat, double *median, GError **error) {
    if (!call_once(run, median, error))
        return FALSE;
    g_autofree double *times = g_new(double, repeat + 1);
    for (int call = 0; call < repeat; call++)
        if (!call_once(run, &times[call], error))
            return FALSE;
    if (repeat)
        *median = statistics_quantile(times, repeat, 0.5);
    return TRUE;
}

static gboolean write_outputs(const Run *run, GError **error) {
    ArrayOutput outputs[TUNED_MAX_TENSORS];
    size_t count = 0;
    for (int index = 0; index < TUNED_MAX_TENSORS; index++)
        if (run->request->outputs[index])
            outputs[count++] = (ArrayOutput){run->request->outputs[index],
                                             run->op->tensor_names[index], &run->tensors[index]};
    return array_write_all(outputs, count, error);
}

/* The handle is saved last, so that a command that fails can be given again. */
gboolean call_run(const Call *request, tuned_ctx *ctx, const tuned_op *op, int repeat,
                  CallReport *report, GError **error) {
    g_auto(Run) run = {.request = request, .op = op, .call.ctx = ctx};
    find_shape(&run);
    if ((request->op->prepared && !open_handle(&run, &report->prepare_ms, error)) ||
        !check_given(&run, error) || !change_rows(&run, &report->first_id, error))
        return FALSE;
    if (request->runs &&
        !(make_outputs(&run, error) && time_calls(&run, repeat, &report->time_ms, error) &&
          write_outputs(&run, error)))
        return FALSE;
    g_strlcpy(report->variant, tuned_last_variant(ctx), sizeof report->variant);
    memcpy(report->shape, run.call.shape, sizeof report->shape);
    const char *path = request->files->save;
    return !path || check(&run, tuned_handle_save(run.handle, path), error);
}
