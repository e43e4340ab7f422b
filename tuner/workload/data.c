/* Shapes and inputs from the user's own files (--data). */
#include "tuner/workload/workload.h"

#include "runtime/header/fragment.h"
#include "runtime/machine/json.h"
#include "tuner/formats/arrays.h"
#include "tuner/terminal/cli.h"

typedef struct {
    int index; /* among the op's tensors */
    const OpTensor *tensor;
    json_t *dims;
    const char *path; /* NULL if no file is given */
    const Array *array;
} Input;

/* Converting a file copies it, so all shapes share what was read. */
static const Array *read_once(GHashTable *arrays, const char *path, tuned_dtype type,
                              GError **error) {
    g_autofree char *key = g_strdup_printf("%d %s", type, path);
    Array *array = g_hash_table_lookup(arrays, key);
    if (!array && (array = array_read(path, type, error)))
        g_hash_table_insert(arrays, g_steal_pointer(&key), array);
    return array;
}

static const OpField *find_field(const Op *op, const char *name) {
    for (size_t index = 0; index < op->field_count; index++)
        if (g_strcmp0(op->fields[index].name, name) == 0)
            return &op->fields[index];
    return NULL;
}

static const char *dim_name(const Input *input, size_t axis) {
    return json_string_value(json_array_get(input->dims, axis));
}

static size_t rank_of(const Input *input) {
    return json_array_size(input->dims);
}

/* The file's size along an axis of the tensor. A flat tensor takes any rank. */
static gint64 file_dim(const Input *input, size_t axis) {
    const tuned_tensor *file = &input->array->tensor;
    if (input->tensor->is_flat)
        return tuned_elements(file);
    return tuned_dim(file, (int)rank_of(input), (int)axis);
}

/* Reads an input's file, and sets the fields that it settles and the user has not. */
static gboolean read_input(const Op *op, Input *input, GHashTable *arrays, json_t *fields,
                           GError **error) {
    const char *type = input->tensor->type;
    const tuned_dtype fixed = array_type_named(type);
    input->array = read_once(arrays, input->path,
                             fixed ? fixed : array_type_named(member_text(fields, type)), error);
    if (!input->array)
        return FALSE;
    const OpField *field = fixed ? NULL : find_field(op, type);
    json_auto_t *own_type = json_string(array_type_name(input->array->tensor.type));
    if (field && !list_has(field->choices, own_type) &&
        !(input->array =
              read_once(arrays, input->path,
                        array_type_named(json_string_value(field->default_value)), error)))
        return FALSE;
    const tuned_tensor *file = &input->array->tensor;
    if (!fixed)
        json_object_set_new(fields, type, json_string(array_type_name(file->type)));
    if (input->tensor->optional)
        json_object_set_new(fields, input->tensor->optional, json_string("1"));
    if ((size_t)file->rank > rank_of(input) && !input->tensor->is_flat)
        return cli_failure(error, "%s has %d dimensions, and %s of %s has %zu", input->path,
                           file->rank, input->tensor->name, op->name, rank_of(input));
    if (tuned_elements(file) == 0)
        return cli_failure(error, "%s is empty", input->path);
    for (size_t axis = 0; axis < rank_of(input); axis++) {
        const char *size = dim_name(input, axis);
        if (find_field(op, size) && !json_object_get(fields, size))
            json_object_set_new(fields, size,
                                json_sprintf("%" G_GINT64_FORMAT, file_dim(input, axis)));
    }
    return TRUE;
}

/* The size that the shape gives an axis, or 0 where that takes the op's own arithmetic. */
static gint64 shape_dim(const Shape *shape, const Input *input, size_t axis) {
    const char *name = dim_name(input, axis);
    return name ? json_integer_value(json_object_get(shape->fields, name)) : 0;
}

/* The file's elements, or its first rows if the shape has fewer. */
static GBytes *take_rows(const Shape *shape, const Input *input, GError **error) {
    for (size_t axis = 0; axis < rank_of(input); axis++) {
        const gint64 wanted = shape_dim(shape, input, axis), found = file_dim(input, axis);
        if (wanted && (axis == 0 ? found < wanted : found != wanted)) {
            cli_failure(error,
                        "%s has %s=%" G_GINT64_FORMAT ", where %" G_GINT64_FORMAT " is needed",
                        input->path, dim_name(input, axis), found, wanted);
            return NULL;
        }
    }
    GBytes *all = input->array->bytes;
    const gint64 rows = shape_dim(shape, input, 0);
    return rows ? g_bytes_new_from_bytes(
                      all, 0, g_bytes_get_size(all) / (gsize)file_dim(input, 0) * (gsize)rows)
                : g_bytes_ref(all);
}

/* Rows spread over `source` for an input without a file, such as queries from a database, or NULL
 * if its rows are of another kind. Random ones would be unlike anything that the user asks. */
static GBytes *borrow_rows(const Shape *shape, const Input *input, const Input *source,
                           GHashTable *arrays) {
    const gboolean is_alike = g_str_equal(input->tensor->type, source->tensor->type);
    const gboolean may_convert =
        g_str_equal(input->tensor->type, "f32") && find_field(shape->op, source->tensor->type);
    if (rank_of(input) != 2 || rank_of(source) != 2 || !(is_alike || may_convert) ||
        g_strcmp0(dim_name(input, 1), dim_name(source, 1)) != 0)
        return NULL;
    const Array *array = is_alike || source->array->tensor.type == TUNED_F32
                             ? source->array
                             : read_once(arrays, source->path, TUNED_F32, NULL);
    const gsize rows = (gsize)shape_dim(shape, input, 0), available = (gsize)file_dim(source, 0);
    if (!array || rows == 0 || rows > available)
        return NULL;
    gsize size;
    const char *all = g_bytes_get_data(array->bytes, &size);
    const gsize width = size / available;
    char *taken = g_malloc_n(rows, width);
    for (gsize row = 0; row < rows; row++)
        memcpy(taken + row * width, all + (available - 1 - row * (available / rows)) * width,
               width);
    return g_bytes_new_take(taken, rows * width);
}

static gboolean attach_inputs(WorkItem *item, const GArray *inputs, GHashTable *arrays,
                              GError **error) {
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    for (guint i = 0; i < inputs->len; i++) {
        const Input *input = &g_array_index(inputs, Input, i);
        GBytes *bytes =
            input->path ? take_rows(item->shape, input, error)
                        : borrow_rows(item->shape, input, &g_array_index(inputs, Input, 0), arrays);
        if (!bytes && input->path)
            return FALSE;
        item->data[input->index] = bytes;
        if (bytes)
            g_checksum_update(sum, g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
    }
    item->data_hash = g_strndup(g_checksum_get_string(sum), 16);
    return TRUE;
}

static gboolean add_shape(GPtrArray *workload, Generator *generator, const Op *op,
                          char *const *paths, GHashTable *arrays, const char *text,
                          GError **error) {
    json_auto_t *written = generator_call(generator, "util", "parse_assignments",
                                          json_pack("[ss]", text, "shape"), error);
    json_auto_t *dims = written ? generator_call(generator, "shapes", "dims",
                                                 json_pack("[ss]", op->name, text), error)
                                : NULL;
    if (!dims)
        return FALSE;
    json_auto_t *fields = json_is_object(written) ? json_incref(written) : json_object();
    g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(Input));
    for (size_t index = 0; index < op->tensor_count; index++) {
        if (!op->tensors[index].is_input)
            continue;
        const Input input = {(int)index, &op->tensors[index], json_array_get(dims, index),
                             *paths ? *paths++ : NULL, NULL};
        g_array_append_val(inputs, input);
        if (input.path &&
            !read_input(op, &g_array_index(inputs, Input, inputs->len - 1), arrays, fields, error))
            return FALSE;
    }

    json_auto_t *whole =
        generator_call(generator, "util", "assignments", json_pack("[O]", fields), error);
    g_autoptr(Shape) shape =
        whole ? generator_shape(generator, op, json_string_value(whole), error) : NULL;
    if (!shape)
        return FALSE;
    WorkItem *item = workload_add(workload, shape, 0);
    return item->data_hash || attach_inputs(item, inputs, arrays, error);
}

gboolean workload_add_data(GPtrArray *workload, Generator *generator, const Op *op,
                           char *const *paths, char *const *shapes, GError **error) {
    if (op->has_files)
        return cli_usage_error(error, "%s takes no --data, as its op.lua names files", op->name);
    g_autoptr(GHashTable) arrays =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)array_free);
    guint inputs = 0;
    for (size_t index = 0; index < op->tensor_count; index++)
        inputs += op->tensors[index].is_input;
    if (g_strv_length((char **)paths) > inputs)
        return cli_usage_error(error, "--data %s is one too many: %s has %u inputs", paths[inputs],
                               op->name, inputs);
    if (!shapes)
        return add_shape(workload, generator, op, paths, arrays, "", error);
    for (; *shapes; shapes++)
        if (!add_shape(workload, generator, op, paths, arrays, *shapes, error))
            return FALSE;
    return TRUE;
}
