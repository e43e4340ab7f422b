#include "tuner/bake/request.h"

#include "runtime/header/api/archive.h"
#include "runtime/header/api/lifetime.h"
#include "tuner/formats/output.h"
#include "tuner/terminal/cli.h"

void call_clear(Call *request) {
    g_clear_pointer(&request->shape, shape_unref);
    json_decref(request->given);
    json_decref(request->scalars);
    g_clear_pointer(&request->added, g_ptr_array_unref);
    g_clear_pointer(&request->removed, g_ptr_array_unref);
    for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        g_clear_pointer(&request->inputs[index], array_free);
        g_free(request->outputs[index]);
    }
}

/* ---- Which file is which tensor's ---- */

static gboolean is_prepared(const OpTensor *tensor) {
    return g_str_equal(tensor->role, "prepare");
}

static gboolean takes_file(const Call *request, const OpTensor *tensor) {
    return tensor->is_input && (is_prepared(tensor) ? !request->files->load : request->runs);
}

static gboolean needs_file(const OpTensor *tensor) {
    return !tensor->is_output && !tensor->optional;
}

static gboolean wrong_files(const Call *request, GError **error) {
    const Op *op = request->op;
    g_autoptr(GString) usage = g_string_new(request->files->load ? " --load FILE" : NULL);
    for (const OpTensor *tensor = op->tensors; tensor < op->tensors + op->tensor_count; tensor++)
        if (tensor->is_input && !(is_prepared(tensor) && request->files->load))
            g_string_append_printf(usage, needs_file(tensor) ? " %s.npy" : " [%s.npy]",
                                   tensor->name);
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

/* Files beyond those that are needed go to the other inputs, in their order. An in-out tensor that
 * gets none starts as zeros. */
static gboolean assign_inputs(const Call *request, char **inputs, const char **paths) {
    const Op *op = request->op;
    int spare = (int)g_strv_length(inputs);
    for (size_t index = 0; index < op->tensor_count; index++)
        spare -= takes_file(request, &op->tensors[index]) && needs_file(&op->tensors[index]);
    for (size_t index = 0; index < op->tensor_count && spare >= 0; index++) {
        const OpTensor *tensor = &op->tensors[index];
        if (takes_file(request, tensor) && (needs_file(tensor) || spare > 0)) {
            spare -= !needs_file(tensor);
            paths[index] = *inputs++;
        }
    }
    return spare == 0;
}

/* An archive that is named last takes the rest of the outputs. Files that follow the last output
 * are inputs, as in `-o out.npy in.npy`. */
static gboolean assign_files(Call *request, const char **paths, GError **error) {
    static char *none[] = {NULL};
    const Op *op = request->op;
    char **inputs = request->files->inputs;
    char **outputs = request->files->outputs ? request->files->outputs : none;
    const char *path = "";
    for (size_t index = 0; request->runs && index < op->tensor_count; index++) {
        if (!op->tensors[index].is_output)
            continue;
        if (*outputs)
            path = *outputs++;
        else if (!array_names_archive(path))
            return wrong_files(request, error);
        if (!assign_output(request, index, path, error))
            return FALSE;
    }
    return (!(*inputs && *outputs) && assign_inputs(request, *inputs ? inputs : outputs, paths)) ||
           wrong_files(request, error);
}

/* A handle's file must not take the place of an array, nor an array that of a handle. */
static gboolean check_handle_files(const Call *request, const char **paths, GError **error) {
    const CallFiles *files = request->files;
    if (!request->op->prepared && (files->load || files->save))
        return cli_usage_error(error, "%s prepares nothing, so it has no --load or --save",
                               request->op->name);
    if ((files->add || files->remove) && !request->op->is_index)
        return cli_usage_error(error, "%s is no index, so it has no --add or --remove",
                               request->op->name);
    if (!request->runs && !files->save && (files->add || files->remove))
        return cli_usage_error(
            error, "the changes would be lost; give --save, which may name the file of --load");
    for (size_t index = 0; index < request->op->tensor_count; index++) {
        const char *output = request->outputs[index], *array = output ? output : paths[index];
        if (array && files->save && output_is_same_file(array, files->save))
            return cli_usage_error(error, "%s is given for %s and for --save", array,
                                   request->op->tensors[index].name);
        if (output && files->load && output_is_same_file(output, files->load))
            return cli_usage_error(error, "%s is given for an output and for --load", output);
    }
    return TRUE;
}

/* ---- Reading ---- */

static tuned_dtype type_of(const OpTensor *tensor, json_t *fields) {
    const char *chosen = json_string_value(json_object_get(fields, tensor->type));
    return array_type_named(chosen ? chosen : tensor->type);
}

/* Reads each file as its tensor's type, or as its own where a field is to say which that is. */
static gboolean read_inputs(Call *request, const char **paths, json_t *fields, GError **error) {
    for (size_t index = 0; index < TUNED_MAX_TENSORS; index++) {
        if (!paths[index])
            continue;
        const tuned_dtype type = type_of(&request->op->tensors[index], fields);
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

static gboolean read_list(char **paths, tuned_dtype type, GPtrArray **arrays, GError **error) {
    *arrays = g_ptr_array_new_with_free_func((GDestroyNotify)array_free);
    for (; paths && *paths; paths++) {
        Array *array = array_read(*paths, type, error);
        if (!array)
            return FALSE;
        g_ptr_array_add(*arrays, array);
    }
    return TRUE;
}

static gboolean read_changes(Call *request, GError **error) {
    const OpTensor *rows = request->op->tensors;
    while (request->op->is_index && !is_prepared(rows))
        rows++;
    return read_list(request->files->add, type_of(rows, request->shape->fields), &request->added,
                     error) &&
           read_list(request->files->remove, TUNED_I64, &request->removed, error);
}

/* NULL unless the entry is a name or a number. Loading says what is wrong with any other. */
static json_t *word_of(tuned_tensor entry) {
    const char *text = entry.data;
    const size_t length = entry.type == TUNED_U8 ? tuned_bytes(&entry) : 0;
    for (size_t at = 0; at < length; at++)
        if (!g_ascii_isalnum(text[at]) && text[at] != '_' && text[at] != '-')
            return NULL;
    return length ? json_stringn(text, length) : NULL;
}

/* The choices in a saved handle say which kernels to build, before any code can load it. */
static gboolean read_saved(const Op *op, const char *path, json_t *types, json_t *fields,
                           GError **error) {
    tuned_ctx *ctx;
    tuned_mapped_file archive;
    if (tuned_create(&ctx, &(tuned_options){.threads = 1}))
        return cli_failure(error, "%s", tuned_reason(NULL));
    const gboolean is_open =
        !tuned_open_archive(ctx, path, 1, &archive) || cli_failure(error, "%s", tuned_reason(ctx));
    tuned_close(ctx);
    if (!is_open)
        return FALSE;
    json_auto_t *name = word_of(tuned_find_entry(&archive, "", "op"));
    const gboolean is_of_op = g_strcmp0(json_string_value(name), op->name) == 0;
    for (size_t index = 0; index < op->field_count; index++) {
        const char *field = op->fields[index].name;
        json_t *word = word_of(tuned_find_entry(&archive, "field/", field));
        if (word)
            json_object_set_new(fields, field, word);
    }
    for (size_t index = 0; index < op->tensor_count; index++) {
        const tuned_dtype type = tuned_find_entry(&archive, "input/", op->tensors[index].name).type;
        if (type)
            json_object_set_new(types, op->tensors[index].name, json_string(array_type_name(type)));
    }
    tuned_unmap_file(&archive);
    return is_of_op || cli_failure(error, "%s has a handle of %s, not of %s", path,
                                   name ? json_string_value(name) : "another op", op->name);
}

gboolean call_load(Call *request, Generator *generator, const Op *op, const char *text,
                   const CallFiles *files, GError **error) {
    const char *paths[TUNED_MAX_TENSORS] = {NULL};
    json_auto_t *types = json_object(), *saved = files->load ? json_object() : NULL;
    request->op = op;
    request->files = files;
    request->runs = files->outputs || !op->prepared || !(files->load || files->save);
    if (!assign_files(request, paths, error) || !check_handle_files(request, paths, error) ||
        !read_inputs(request, paths, NULL, error) ||
        (files->load && !read_saved(op, files->load, types, saved, error)))
        return FALSE;

    for (size_t index = 0; index < TUNED_MAX_TENSORS; index++)
        if (request->inputs[index])
            json_object_set_new(types, op->tensors[index].name,
                                json_string(array_type_name(request->inputs[index]->tensor.type)));
    json_auto_t *parsed = generator_call(
        generator, "call", "parse", json_pack("[ss?OO?]", op->name, text, types, saved), error);
    if (!parsed)
        return FALSE;
    request->given = json_incref(json_object_get(parsed, "given"));
    request->scalars = json_incref(json_object_get(parsed, "scalars"));
    request->shape =
        generator_shape(generator, op, json_string_value(json_object_get(parsed, "shape")), error);
    return request->shape && read_inputs(request, paths, request->shape->fields, error) &&
           read_changes(request, error);
}
