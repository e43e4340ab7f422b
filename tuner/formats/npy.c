#include "tuner/formats/npy.h"

#include "tuner/terminal/cli.h"

#include <string.h>

#define NPY_MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = 6, MAX_HEADER = NPY_MAX_START - MAGIC_SIZE - 6, NPY_ALIGNMENT = 64 };

/* The text of one entry of the header's Python dictionary, or NULL. */
static char *header_entry(const char *header, const char *key, const char *value_pattern) {
    g_autofree char *pattern = g_strdup_printf("['\"]%s['\"]\\s*:\\s*%s", key, value_pattern);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, header, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static gboolean parse_type(const char *header, Elements *elements, GError **error) {
    g_autofree char *descr = header_entry(header, "descr", "['\"]([ -&(-~]{1,32}?)['\"]");
    if (!descr || !g_regex_match_simple("^[<>|=]?(f[248]|[iu][1248]|b1)$", descr, 0, 0))
        return cli_failure(error, "its elements (%s) are not real numbers",
                           descr ? descr : "records, or not stated");
    const char *code = descr + strlen(descr) - 2;
    elements->kind = (char)(code[0] == 'b' ? 'u' : code[0]);
    elements->size = (size_t)(code[1] - '0');
    elements->big_endian = descr[0] == '>' && elements->size > 1;
    return TRUE;
}

static gboolean parse_shape(const char *header, Elements *elements, GError **error) {
    g_autofree char *tuple = header_entry(header, "shape", "\\(([-0-9L,\\s]*)\\)");
    g_autofree char *order = header_entry(header, "fortran_order", "(True|False)");
    if (!tuple || !order)
        return cli_failure(error, "its header gives no shape or order");
    g_auto(GStrv) sizes = g_strsplit(g_strdelimit(tuple, "L", ' '), ",", -1);
    for (char **size = sizes; *size && (*g_strstrip(*size) || size[1]); size++) {
        if (elements->rank == TUNED_MAX_RANK)
            return cli_failure(error, "it has more than %d dimensions", TUNED_MAX_RANK);
        if (!g_ascii_string_to_signed(*size, 10, 0, G_MAXINT64, &elements->dims[elements->rank++],
                                      NULL))
            return cli_failure(error, "'%.40s' in its shape is not a size", *size);
    }

    /* The widest type must fit too, for conversion. */
    guint64 stride = 1, bound = sizeof(double);
    for (int step = 0; step < elements->rank; step++) {
        const int axis = *order == 'T' ? step : elements->rank - 1 - step;
        elements->strides[axis] = stride * elements->size;
        stride *= (guint64)elements->dims[axis];
        if (!g_uint64_checked_mul(&bound, bound, (guint64)MAX(elements->dims[axis], 1)) ||
            bound > G_MAXINT64)
            return cli_failure(error, "its shape overflows");
    }
    elements->count = stride;
    return TRUE;
}

gboolean npy_parse(const guint8 *bytes, size_t size, Elements *elements, GError **error) {
    if (size && memcmp(bytes, NPY_MAGIC, MIN(size, MAGIC_SIZE)) != 0)
        return cli_failure(error, "it is not a .npy file");
    if (size < MAGIC_SIZE + 6)
        return cli_failure(error, size ? "it is truncated inside its header" : "it is empty");
    const int version = bytes[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return cli_failure(error, "its format version, %d, is unknown", version);
    const size_t length_size = version == 1 ? 2 : 4, header_start = MAGIC_SIZE + 2 + length_size;
    size_t length = 0;
    memcpy(&length, bytes + MAGIC_SIZE + 2, length_size);
    if (length > size - header_start)
        return cli_failure(error, "it is truncated inside its header");
    if (length > MAX_HEADER)
        return cli_failure(error, "its header is longer than %d bytes", MAX_HEADER);

    g_autofree char *header = g_strndup((const char *)bytes + header_start, length);
    if (!parse_type(header, elements, error) || !parse_shape(header, elements, error))
        return FALSE;
    elements->start = header_start + length;
    const size_t needed = elements->count * elements->size;
    return needed <= size - elements->start ||
           cli_failure(error, "it is truncated: its shape needs %zu bytes of data, and it has %zu",
                       needed, size - elements->start);
}

GBytes *npy_header(const tuned_tensor *tensor) {
    const ElementType *type = &element_types[tensor->type];
    const size_t size = tuned_type_size(tensor->type);
    GString *header = g_string_new_len(NPY_MAGIC "\1\0\0\0", MAGIC_SIZE + 4);
    g_string_append_printf(header, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                           size == 1 ? '|' : '<', type->kind, size);
    for (int axis = 0; axis < tensor->rank; axis++)
        g_string_append_printf(header, "%s%" G_GINT64_FORMAT, axis ? ", " : "", tensor->dims[axis]);
    g_string_append(header, tensor->rank == 1 ? ",), }" : "), }");
    while ((header->len + 1) % NPY_ALIGNMENT)
        g_string_append_c(header, ' ');
    g_string_append_c(header, '\n');
    const guint16 length = GUINT16_TO_LE(header->len - MAGIC_SIZE - 4);
    memcpy(header->str + MAGIC_SIZE + 2, &length, sizeof length);
    return g_string_free_to_bytes(header);
}
