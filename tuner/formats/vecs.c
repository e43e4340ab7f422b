#include "tuner/formats/vecs.h"

#include "runtime/header/fragment.h"
#include "tuner/terminal/cli.h"

#include <string.h>

enum { LENGTH_SIZE = sizeof(guint32) };

tuned_dtype vecs_type(const char *path) {
    g_autofree char *name = g_ascii_strdown(path, -1);
    return g_str_has_suffix(name, ".fvecs")   ? TUNED_F32
           : g_str_has_suffix(name, ".ivecs") ? TUNED_I32
           : g_str_has_suffix(name, ".bvecs") ? TUNED_U8
                                              : 0;
}

static size_t length_at(const guint8 *bytes) {
    guint32 length;
    memcpy(&length, bytes, sizeof length);
    return GUINT32_FROM_LE(length);
}

static Elements matrix_of(tuned_dtype type, size_t rows, size_t dim, size_t gap) {
    const size_t size = tuned_type_size(type);
    return (Elements){.kind = element_types[type].kind,
                      .size = size,
                      .rank = 2,
                      .dims = {(int64_t)rows, (int64_t)dim},
                      .strides = {gap + dim * size, size},
                      .start = gap,
                      .count = rows * dim};
}

gboolean vecs_parse(const guint8 *bytes, size_t size, tuned_dtype type, Elements *elements,
                    GError **error) {
    const size_t dim = size < LENGTH_SIZE ? 0 : length_at(bytes);
    const size_t row = LENGTH_SIZE + dim * tuned_type_size(type);
    if (!dim || row > size)
        return cli_failure(error, "it does not begin with a whole vector");
    for (size_t at = 0; at + LENGTH_SIZE <= size; at += row)
        if (length_at(bytes + at) != dim)
            return cli_failure(error, "vector %zu does not have the %zu elements of the first",
                               at / row, dim);
    if (size % row)
        return cli_failure(error, "it is truncated inside vector %zu", size / row);
    *elements = matrix_of(type, size / row, dim, LENGTH_SIZE);
    /* One vector serves as a tensor of one axis, and so also as a matrix of one row. */
    if (size == row) {
        elements->rank = 1;
        elements->dims[0] = elements->dims[1];
        elements->strides[0] = elements->strides[1];
    }
    return TRUE;
}

GBytes *vecs_encode(const tuned_tensor *tensor, tuned_dtype type, GError **error) {
    const size_t rows = tensor->rank == 2 ? (size_t)tensor->dims[0] : 1;
    const size_t dim = tensor->rank ? (size_t)tensor->dims[tensor->rank - 1] : 1;
    if (tensor->rank > 2 || dim < 1 || dim > G_MAXINT32) {
        cli_failure(error,
                    "the format has at most 2 dimensions, and from 1 to %d elements in a "
                    "vector; use .npy",
                    G_MAXINT32);
        return NULL;
    }
    if (!rows)
        return g_bytes_new(NULL, 0);
    const Elements elements = matrix_of(tensor->type, rows, dim, 0);
    g_autoptr(GBytes) given = g_bytes_new_static(tensor->data, tuned_bytes(tensor));
    g_autoptr(GBytes) converted = elements_as(&elements, given, type, error);
    if (!converted)
        return NULL;
    const guint32 length = GUINT32_TO_LE(dim);
    const size_t width = dim * tuned_type_size(type);
    const char *from = g_bytes_get_data(converted, NULL);
    GString *file = g_string_sized_new(rows * (LENGTH_SIZE + width));
    for (size_t row = 0; row < rows; row++) {
        g_string_append_len(file, (const char *)&length, LENGTH_SIZE);
        g_string_append_len(file, from + row * width, (gssize)width);
    }
    return g_string_free_to_bytes(file);
}
