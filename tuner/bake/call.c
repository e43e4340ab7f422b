#include "tuner/bake/call.h"

#include "runtime/header/api/dispatch.h"
#include "runtime/machine/statistics.h"
#include "runtime/machine/system.h"
#include "tuner/formats/output.h"
#include "tuner/terminal/cli.h"

#include <time.h>

void call_clear(Call *request) {
    g_clear_pointer(&request->shape, shape_unref);
    json_decref(request->given);
    json_decref(request->scalars);
    for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        g_clear_pointer(&request->inputs[index], array_free);
        g_free(request->outputs[index]);
    }
}

/* ---- Loading ---- */

static gboolean wrong_files(const Op *op, GError **error) {
    g_autoptr(GString) usage = g_string_new(NULL);
    for (size_t index = 0; index < op->tensor_count; index++)
        if (op->tensors[index].is_input)
            g_string_append_printf(usage,
                                   op->tensors[index].is_output || op->tensors[index].optional
                                       ? " [%s.npy]"
                                       : " %s.npy",
                                   op->tensors[index].name);
    for (size_t index = 0; index < op->tensor_count; index++)
        if (op->tensors[index].is_output)
            g_string_append_printf(usage, " -o %s.npy", op->tensors[index].name);
    return cli_usage_error(error, "wrong number of files; the usage is: tune run %s%s", op->name,
                           usage->str);
}

/* Outputs can share only an archive, which they must then call by one name. */
static gboolean assign_output(Call *request, size_t index, const char *path, GError **error) {
    for (size_t other = 0; other < index; other++) {
        if (!request->outputs[other] || !output_is_same_file(path, request->outputs[other]))
            continue;
        if (!array_names_archive(path) || !array_names_archive(request->outputs[other]))
            return cli_usage_error(error, "%s is given for two outputs", path);
        path = request->outputs[other];
    }
    request->outputs[index] = g_strdup(path);
    return TRUE;
}

/* An archive that is named last takes the rest of the outputs. Files that follow the last output
 * are inputs, as in `-o out.npy in.npy`. An in-out tensor that has no input file starts as zeros.
 */
static gboolean assign_files(Call *request, char **inputs, char **outputs, const char **paths,
                             GError **error) {
    const Op *op = request->op;
    const char *path = "";
    for (size_t index = 0; index < op->tensor_count; index++) {
        if (!op->tensors[index].is_output)
            continue;
        if (*outputs)
            path = *outputs++;
        else if (!array_names_archive(path))
            return wrong_files(op, error);
        if (!assign_output(request, index, path, error))
            return FALSE;
    }
    if (*inputs && *outputs)
        return wrong_files(op, error);
    inputs = *inputs ? inputs : outputs;
    for (size_t index = 0; index < op->tensor_count; index++) {
        if (op->tensors[index].is_input && *inputs)
            paths[index] = *inputs++;
        else if (!op->tensors[index].is_output && !op->tensors[index].optional)
            return wrong_files(op, error);
    }
    return !*inputs || wrong_files(op, error);
}

/* Reads each file as its tensor's type, or as its own where a field is to say which that is. */
static gboolean read_inputs(Call *request, const char **paths, json_t *fields, GError **error) {
    for (size_t index = 0; index < TUNED_MAX_TENSORS; index++) {
        if (!paths[index])
            continue;
        const char *name = request->op->tensors[index].type;
        const char *chosen = json_string_value(json_object_get(fields, name));
        const tuned_dtype type = array_type_named(chosen ? chosen : name);
        if (request->inputs[index] && request->inputs[index]->tensor.type == type)
            continue;
        g_autoptr(Array) own = g_steal_pointer(&request->inputs[index]);
        request->inputs[index] = own ? array_parse(own->contents, paths[index], type, error)
                                     : array_read(paths[index], type, error);
        if (!request->inputs[index])
            return FALSE;
    }
    return TRUE;
}

gboolean call_load(Call *request, Generator *generator, const Op *op, const char *text,
                   char **inputs, char **outputs, GError **error) {
    const char *paths[TUNED_MAX_TENSORS] = {NULL};
    request->op = op;
    if (!assign_files(request, inputs, outputs, paths, error) ||
        !read_inputs(request, paths, NULL, error))
        return FALSE;

    json_t *types = json_object();
    for (size_t index = 0; index < TUNED_MAX_TENSORS; index++)
        if (request->inputs[index])
            json_object_set_new(types, op->tensors[index].name,
                                json_string(array_type_name(request->inputs[index]->tensor.type)));
    json_auto_t *parsed = generator_call(generator, "call", "parse",
                                         json_pack("[ss?o]", op->name, text, types), error);
    if (!parsed)
        return FALSE;
    request->given = json_incref(json_object_get(parsed, "given"));
    request->scalars = json_incref(json_object_get(parsed, "scalars"));
    request->shape =
        generator_shape(generator, op, json_string_value(json_object_get(parsed, "shape")), error);
    return request->shape && read_inputs(request, paths, request->shape->fields, error);
}

/* ---- Running ---- */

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
static gboolean find_shape(Run *run, GError **error) {
    const Call *request = run->request;
    const char *reason;
    memcpy(run->call.shape, request->shape->values, sizeof run->call.shape);
    for (tuned_stage stage = request->op->prepared ? TUNED_STAGE_PREPARE : TUNED_STAGE_RUN;
         stage <= TUNED_STAGE_RUN; stage++) {
        describe_outputs(run);
        run->op->bind(&run->call, stage, &reason);
    }
    describe_outputs(run);

    for (size_t field = 0; field < request->op->field_count; field++) {
        const char *name = request->op->fields[field].name;
        if (json_object_get(request->given, name) &&
            run->call.shape[field] != request->shape->values[field])
            return cli_usage_error(error,
                                   "--shape gives %s=%" G_GINT64_FORMAT
                                   ", but the files give %" G_GINT64_FORMAT,
                                   name, request->shape->values[field], run->call.shape[field]);
    }
    for (size_t index = 0; index < json_array_size(request->scalars); index++) {
        const json_t *scalar = json_array_get(request->scalars, index);
        const json_t *bits = json_object_get(scalar, "bits");
        run->call.scalars[index] = bits ? tuned_pack_scalar((uint64_t)json_integer_value(bits))
                                        : json_number_value(scalar);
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

static gboolean prepare(Run *run, double *time_ms, GError **error) {
    tuned_call call = run->call;
    tuned_hints hints = {.keeps_input = 1};
    memcpy(hints.shape, call.shape, sizeof hints.shape);
    const double start = milliseconds();
    const int status = tuned_handle_new(&run->handle, &call, 0, &hints);
    *time_ms = milliseconds() - start;
    return check(run, status, error);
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

gboolean call_run(const Call *request, tuned_ctx *ctx, const tuned_op *op, int repeat,
                  CallReport *report, GError **error) {
    g_auto(Run) run = {.request = request, .op = op, .call.ctx = ctx};
    if (!find_shape(&run, error) || !make_outputs(&run, error) ||
        (request->op->prepared && !prepare(&run, &report->prepare_ms, error)) ||
        !time_calls(&run, repeat, &report->time_ms, error))
        return FALSE;
    g_strlcpy(report->variant, tuned_last_variant(ctx), sizeof report->variant);
    memcpy(report->shape, run.call.shape, sizeof report->shape);
    ArrayOutput outputs[TUNED_MAX_TENSORS];
    size_t count = 0;
    for (int index = 0; index < TUNED_MAX_TENSORS; index++)
        if (request->outputs[index])
            outputs[count++] = (ArrayOutput){request->outputs[index], op->tensor_names[index],
                                             &run.tensors[index]};
    return array_write_all(outputs, count, error);
}
