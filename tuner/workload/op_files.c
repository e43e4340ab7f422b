#include "tuner/workload/op_files.h"

#include "runtime/header/tensor/tensor.h"
#include "tuner/formats/arrays.h"
#include "tuner/terminal/cli.h"

static GBytes *read_bare(const char *path, const OpTensor *tensor, gint64 count, GError **error) {
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (!file)
        return NULL;
    const gsize wanted = (gsize)count * tuned_type_size(array_type_named(tensor->type));
    if (count < 0 || g_mapped_file_get_length(file) == wanted)
        return g_mapped_file_get_bytes(file);
    cli_failure(error, "%s has %zu bytes, but %s has %zu", path, g_mapped_file_get_length(file),
                tensor->name, wanted);
    return NULL;
}

/* A flat array may stand for any other, but a transposed one would only seem to. */
static gboolean has_dims(const tuned_tensor *found, const json_t *dims, gint64 count) {
    if (found->rank != (int)json_array_size(dims))
        return tuned_elements(found) == count;
    for (int axis = 0; axis < found->rank; axis++)
        if (found->dims[axis] != json_integer_value(json_array_get(dims, (size_t)axis)))
            return FALSE;
    return TRUE;
}

GBytes *op_file_read(const char *path, const OpTensor *tensor, const json_t *dims, GError **error) {
    gint64 count = dims ? 1 : -1;
    for (size_t axis = 0; axis < json_array_size(dims); axis++)
        count *= json_integer_value(json_array_get(dims, axis));
    if (g_regex_match_simple("\\.(bin|raw)$", path, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return read_bare(path, tensor, count, error);
    g_autoptr(Array) array = array_read(path, array_type_named(tensor->type), error);
    if (!array || !dims || has_dims(&array->tensor, dims, count))
        return array ? g_bytes_ref(array->bytes) : NULL;
    json_auto_t *found = json_array();
    for (int axis = 0; axis < array->tensor.rank; axis++)
        json_array_append_new(found, json_integer(array->tensor.dims[axis]));
    g_autofree char *has = json_dumps(found, 0), *wanted = json_dumps(dims, 0);
    cli_failure(error, "%s is %s, but the sizes in op.lua make %s %s", path, has, tensor->name,
                wanted);
    return NULL;
}
