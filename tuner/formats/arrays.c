#include "tuner/formats/arrays.h"

#include "runtime/header/fragment.h"
#include "tuner/formats/npy.h"
#include "tuner/formats/npz.h"
#include "tuner/formats/output.h"
#include "tuner/formats/vecs.h"
#include "tuner/terminal/cli.h"

#include <errno.h>
#include <glib/gstdio.h>

const char *array_type_name(tuned_dtype type) {
    return element_types[type].name;
}

tuned_dtype array_type_named(const char *name) {
    for (size_t type = TUNED_F32; type < ELEMENT_TYPE_COUNT; type++)
        if (g_strcmp0(name, element_types[type].name) == 0)
            return (tuned_dtype)type;
    return 0;
}

void array_free(Array *array) {
    g_bytes_unref(array->bytes);
    g_bytes_unref(array->contents);
    g_free(array);
}

/* ---- Names ---- */

/* What follows "FILE.npz:", or NULL. */
static const char *member_in(const char *path) {
    const char *mark = strcasestr(path, ".npz:");
    return mark && !g_file_test(path, G_FILE_TEST_EXISTS) ? mark + strlen(".npz:") : NULL;
}

static gboolean has_suffix(const char *path, const char *suffix) {
    const char *dot = strrchr(path, '.');
    return dot && g_ascii_strcasecmp(dot, suffix) == 0;
}

gboolean array_names_archive(const char *path) {
    return has_suffix(path, ".npz");
}

gboolean array_names_file(const char *path) {
    return has_suffix(path, ".npy") || array_names_archive(path) || vecs_type(path) ||
           member_in(path);
}

/* ---- Reading ---- */

static tuned_dtype nearest_type(const Elements *elements) {
    if (elements->kind == 'f')
        return elements->size == 8 ? TUNED_F64 : elements->size == 2 ? TUNED_F16 : TUNED_F32;
    return elements->size > 1 ? TUNED_I64 : elements->kind == 'u' ? TUNED_U8 : TUNED_I8;
}

/* Returns the bytes that `elements` lie in. */
static GBytes *find_elements(GBytes *contents, const char *path, Elements *elements,
                             GError **error) {
    const char *member = member_in(path);
    const tuned_dtype vectors = member ? 0 : vecs_type(path);
    g_autoptr(GBytes) file = member || (!vectors && npz_is_archive(contents))
                                 ? npz_extract(contents, member, error)
                                 : g_bytes_ref(contents);
    if (!file)
        return NULL;
    gsize size;
    const guint8 *bytes = g_bytes_get_data(file, &size);
    const gboolean ok = vectors ? vecs_parse(bytes, size, vectors, elements, error)
                                : npy_parse(bytes, size, elements, error);
    return ok ? g_steal_pointer(&file) : NULL;
}

Array *array_parse(GBytes *contents, const char *path, tuned_dtype type, GError **error) {
    Elements elements = {0};
    g_autoptr(GBytes) file = find_elements(contents, path, &elements, error);
    type = type ? type : nearest_type(&elements);
    GBytes *data = file ? elements_as(&elements, file, type, error) : NULL;
    if (!data) {
        g_prefix_error(error, "cannot read %s: ", path);
        return NULL;
    }
    Array *array = g_new(Array, 1);
    array->bytes = data;
    array->contents = g_bytes_ref(contents);
    array->tensor = tuned_borrow(elements.count ? g_bytes_get_data(data, NULL) : NULL, type,
                                 elements.rank, elements.dims);
    array->tensor.flags = TUNED_READ_ONLY;
    return array;
}

static GBytes *read_contents(const char *path, GError **error) {
    GStatBuf file;
    if (g_stat(path, &file) != 0) {
        cli_failure(error, "cannot read %s: %s", path, g_strerror(errno));
        return NULL;
    }
    if (S_ISFIFO(file.st_mode)) {
        char *text;
        gsize size;
        return g_file_get_contents(path, &text, &size, error) ? g_bytes_new_take(text, size) : NULL;
    }
    if (!S_ISREG(file.st_mode)) {
        cli_failure(error, "cannot read %s: it is not a file", path);
        return NULL;
    }
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(path, FALSE, error);
    return mapped ? g_mapped_file_get_bytes(mapped) : NULL;
}

Array *array_read(const char *path, tuned_dtype type, GError **error) {
    const char *member = member_in(path);
    g_autofree char *file = member ? g_strndup(path, (gsize)(member - 1 - path)) : g_strdup(path);
    g_autoptr(GBytes) contents = read_contents(file, error);
    return contents ? array_parse(contents, path, type, error) : NULL;
}

/* ---- Writing ---- */

/* The archive of all the outputs that go to the file of the first. */
static GBytes *encode_archive(const ArrayOutput *outputs, size_t count, GError **error) {
    g_autofree const char **names = g_new(const char *, count);
    g_autofree const tuned_tensor **tensors = g_new(const tuned_tensor *, count);
    size_t members = 0;
    for (size_t i = 0; i < count; i++) {
        if (g_str_equal(outputs[i].path, outputs->path)) {
            names[members] = outputs[i].name;
            tensors[members++] = outputs[i].tensor;
        }
    }
    return npz_encode(names, tensors, members, error);
}

/* Describes the file of the first output, and returns the head that it borrows. */
static GBytes *encode(const ArrayOutput *outputs, size_t count, OutputFile *file, GError **error) {
    const char *path = outputs->path;
    const tuned_tensor *tensor = outputs->tensor;
    GBytes *head = NULL;
    *file = (OutputFile){.path = path};
    if (member_in(path)) {
        cli_usage_error(error, "an archive is written whole, so name only its file");
    } else if (array_names_archive(path)) {
        head = encode_archive(outputs, count, error);
    } else if (vecs_type(path)) {
        head = vecs_encode(tensor, vecs_type(path), error);
    } else {
        head = npy_header(tensor);
        file->body = tensor->data;
        file->body_size = tuned_bytes(tensor);
    }
    if (head)
        file->head = g_bytes_get_data(head, &file->head_size);
    else
        g_prefix_error(error, "cannot write %s: ", path);
    return head;
}

gboolean array_write_all(const ArrayOutput *outputs, size_t count, GError **error) {
    g_autoptr(GPtrArray) heads = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree OutputFile *files = g_new(OutputFile, count);
    for (size_t i = 0; i < count; i++) {
        if (array_names_archive(outputs[i].path) &&
            !g_hash_table_add(paths, (char *)outputs[i].path))
            continue;
        GBytes *head = encode(outputs + i, count - i, &files[heads->len], error);
        if (!head)
            return FALSE;
        g_ptr_array_add(heads, head);
    }
    return output_replace_all(files, heads->len, error);
}

gboolean array_write(const char *path, const tuned_tensor *tensor, GError **error) {
    return array_write_all(&(ArrayOutput){path, "arr_0", tensor}, 1, error);
}
