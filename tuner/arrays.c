#include "tuner/arrays.h"

#include "runtime/support/fragment.h"
#include "tuner/cli.h"
#include "tuner/output.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

#define NPY_MAGIC "\x93NUMPY"
enum { STRIP = 64, HUGE_PAGE = 2 << 20 };
enum { MAGIC_SIZE = 6, MAX_HEADER = 1 << 16, NPY_ALIGNMENT = 64 };

/* How the elements lie in a file. */
typedef struct {
    char kind; /* 'f', 'i' or 'u' */
    size_t size;
    gboolean big_endian;
    int rank;
    int64_t dims[TUNED_MAX_RANK];
    size_t strides[TUNED_MAX_RANK]; /* in bytes */
    size_t start, count;
} Elements;

static const struct {
    const char *name, *numpy_name;
    char kind;
    size_t size;
} types[] = {[TUNED_F16] = {"f16", "float16", 'f', 2}, [TUNED_F32] = {"f32", "float32", 'f', 4},
             [TUNED_F64] = {"f64", "float64", 'f', 8}, [TUNED_I8] = {"i8", "int8", 'i', 1},
             [TUNED_I16] = {"i16", "int16", 'i', 2},   [TUNED_I32] = {"i32", "int32", 'i', 4},
             [TUNED_I64] = {"i64", "int64", 'i', 8},   [TUNED_U8] = {"u8", "uint8", 'u', 1},
             [TUNED_U16] = {"u16", "uint16", 'u', 2},  [TUNED_U32] = {"u32", "uint32", 'u', 4}};

const char *array_type_name(tuned_dtype type) {
    return types[type].name;
}

tuned_dtype array_type_named(const char *name) {
    for (size_t type = TUNED_F32; type < G_N_ELEMENTS(types); type++)
        if (g_strcmp0(name, types[type].name) == 0)
            return (tuned_dtype)type;
    return 0;
}

void array_free(Array *array) {
    g_bytes_unref(array->bytes);
    g_bytes_unref(array->contents);
    g_free(array);
}

/* The machine is little-endian. */
TUNED_INLINE guint64 read_unsigned(const guint8 *bytes, size_t size, gboolean big_endian) {
    guint64 value = 0;
    memcpy(&value, bytes, size);
    return big_endian ? GUINT64_SWAP_LE_BE(value) >> (64 - 8 * size) : value;
}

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

static gboolean parse_npy(const guint8 *bytes, size_t size, Elements *elements, GError **error) {
    if (size >= 2 && memcmp(bytes, "PK", 2) == 0)
        return cli_failure(error, "it is an .npz archive; save one array with numpy.save");
    if (size && memcmp(bytes, NPY_MAGIC, MIN(size, MAGIC_SIZE)) != 0)
        return cli_failure(error, "it is not a .npy file");
    if (size < MAGIC_SIZE + 6)
        return cli_failure(error, size ? "it is truncated inside its header" : "it is empty");
    const int version = bytes[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return cli_failure(error, "its format version, %d, is unknown", version);
    const size_t length_size = version == 1 ? 2 : 4, header_start = MAGIC_SIZE + 2 + length_size;
    const size_t length = read_unsigned(bytes + MAGIC_SIZE + 2, length_size, FALSE);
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

/* Each vector is its length as 32 bits, then that many floats. */
static gboolean parse_fvecs(const guint8 *bytes, size_t size, Elements *elements, GError **error) {
    const size_t dim = size < 4 ? 0 : read_unsigned(bytes, 4, FALSE), row = 4 * (dim + 1);
    if (!dim || row > size)
        return cli_failure(error, "it does not begin with a whole vector");
    for (size_t at = 0; at + 4 <= size; at += row)
        if (read_unsigned(bytes + at, 4, FALSE) != dim)
            return cli_failure(error, "vector %zu does not have the %zu elements of the first",
                               at / row, dim);
    if (size % row)
        return cli_failure(error, "it is truncated inside vector %zu", size / row);
    *elements = (Elements){.kind = 'f',
                           .size = 4,
                           .rank = 2,
                           .dims = {(int64_t)(size / row), (int64_t)dim},
                           .strides = {row, 4},
                           .start = 4,
                           .count = size / row * dim};
    return TRUE;
}

/* Returns whether `type` can hold the element. */
TUNED_INLINE gboolean convert_element(const Elements *elements, const guint8 *from,
                                      tuned_dtype type, void *to, size_t index) {
    union {
        guint64 bits;
        double f64;
        float f32;
    } raw = {read_unsigned(from, elements->size, elements->big_endian)};
    const int spare = 64 - 8 * (int)elements->size;
    gint64 whole = elements->kind == 'i' ? (gint64)(raw.bits << spare) >> spare : (gint64)raw.bits;
    const double real = elements->kind == 'i'   ? (double)whole
                        : elements->kind == 'u' ? (double)raw.bits
                        : elements->size == 8   ? raw.f64
                        : elements->size == 4   ? raw.f32
                                                : tuned_from_half((uint16_t)raw.bits);
    if (type == TUNED_F64) {
        ((double *)to)[index] = real;
        return TRUE;
    }
    if (type == TUNED_F32)
        return !isinf(((float *)to)[index] = (float)real) || isinf(real);
    if (type == TUNED_F16)
        return !isinf(tuned_from_half(((uint16_t *)to)[index] = tuned_to_half(real))) ||
               isinf(real);

    if (elements->kind == 'f') {
        if (!(real >= -0x1p63 && real < 0x1p63) || real != floor(real))
            return FALSE;
        whole = (gint64)real;
    }
    memcpy((char *)to + index * types[type].size, &whole, types[type].size);
    if (type == TUNED_I64)
        return whole >= 0 || real < 0;
    const gboolean is_signed = types[type].kind == 'i';
    const double end = ldexp(1, 8 * (int)types[type].size - is_signed);
    return real >= (is_signed ? -end : 0) && real < end;
}

/* Part of the last axis, which becomes the elements from `index` up to `end`. */
typedef struct {
    const guint8 *from;
    size_t stride, index, end;
} Stretch;

/* Returns the index of the first element that `type` cannot hold, or else the end. */
TUNED_INLINE size_t convert_each(const Elements *elements, Stretch at, tuned_dtype type, void *to) {
    while (at.index < at.end && convert_element(elements, at.from, type, to, at.index))
        at.index++, at.from += at.stride;
    return at.index;
}

/* The usual conversions each get a loop that is compiled for their types. */
static size_t convert_stretch(const Elements *elements, Stretch at, tuned_dtype type, void *to) {
#define IF_USUAL(KIND, SIZE, TYPE)                                                                 \
    if (elements->kind == (KIND) && elements->size == (SIZE) && type == (TYPE) &&                  \
        !elements->big_endian)                                                                     \
    return convert_each(&(const Elements){.kind = (KIND), .size = (SIZE)}, at, TYPE, to)
    IF_USUAL('f', 8, TUNED_F32);
    IF_USUAL('f', 4, TUNED_F32);
    IF_USUAL('f', 2, TUNED_F32);
    IF_USUAL('u', 1, TUNED_F32);
    IF_USUAL('f', 8, TUNED_F64);
    IF_USUAL('f', 4, TUNED_F64);
#undef IF_USUAL
    return convert_each(elements, at, type, to);
}

/* Where row `row` of the last axis starts. */
static size_t row_offset(const Elements *elements, size_t row) {
    size_t offset = elements->start;
    for (int axis = elements->rank - 2; axis > 0; row /= (size_t)elements->dims[axis--])
        offset += row % (size_t)elements->dims[axis] * elements->strides[axis];
    return offset + row * elements->strides[0];
}

/* Fortran order goes a strip of columns at a time, so each line of the file is fetched once. */
static gboolean convert_all(const Elements *elements, const guint8 *from, tuned_dtype type,
                            void *to, GError **error) {
    const int last = MAX(elements->rank - 1, 0);
    const size_t cols = elements->rank ? (size_t)elements->dims[last] : 1;
    const size_t stride = elements->strides[last], width = stride > elements->size ? STRIP : cols;
    for (size_t col = 0; col < cols && elements->count; col += width) {
        for (size_t row = 0, first = 0; first < elements->count; row++, first += cols) {
            const Stretch stretch = {from + row_offset(elements, row) + col * stride, stride,
                                     first + col, first + MIN(col + width, cols)};
            const size_t reached = convert_stretch(elements, stretch, type, to);
            if (reached < stretch.end)
                return cli_failure(error, "%s cannot hold its element %zu", types[type].numpy_name,
                                   reached);
        }
    }
    return TRUE;
}

static GBytes *convert(const Elements *elements, const guint8 *from, tuned_dtype type,
                       GError **error) {
    const size_t size = elements->count * types[type].size;
    g_autofree void *to = NULL;
    if (posix_memalign(&to, size < HUGE_PAGE ? NPY_ALIGNMENT : HUGE_PAGE, size + 1) != 0) {
        cli_failure(error, "it is too large for memory as %s", types[type].numpy_name);
        return NULL;
    }
    madvise(to, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return convert_all(elements, from, type, to, error)
               ? g_bytes_new_take(g_steal_pointer(&to), size)
               : NULL;
}

static gboolean is_usable_in_place(const Elements *elements, const guint8 *bytes,
                                   tuned_dtype type) {
    size_t stride = elements->size;
    for (int axis = elements->rank - 1; axis >= 0; stride *= (size_t)elements->dims[axis--])
        if (elements->dims[axis] > 1 && elements->strides[axis] != stride)
            return FALSE;
    return elements->kind == types[type].kind && elements->size == types[type].size &&
           !elements->big_endian && !((guintptr)(bytes + elements->start) & (elements->size - 1));
}

static tuned_dtype nearest_type(const Elements *elements) {
    if (elements->kind == 'f')
        return elements->size == 8 ? TUNED_F64 : TUNED_F32;
    return elements->kind == 'u' && elements->size == 1 ? TUNED_U8 : TUNED_I64;
}

Array *array_parse(GBytes *contents, const char *path, tuned_dtype type, GError **error) {
    gsize size;
    const guint8 *bytes = g_bytes_get_data(contents, &size);
    Elements elements = {0};
    GBytes *data = NULL;
    if ((g_str_has_suffix(path, ".fvecs") ? parse_fvecs : parse_npy)(bytes, size, &elements,
                                                                     error)) {
        type = type ? type : nearest_type(&elements);
        data =
            is_usable_in_place(&elements, bytes, type)
                ? g_bytes_new_from_bytes(contents, elements.start, elements.count * elements.size)
                : convert(&elements, bytes, type, error);
    }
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
    g_autoptr(GBytes) contents = read_contents(path, error);
    return contents ? array_parse(contents, path, type, error) : NULL;
}

gboolean array_write(const char *path, const tuned_tensor *tensor, GError **error) {
    g_autoptr(GString) header = g_string_new_len(NPY_MAGIC "\1\0\0\0", MAGIC_SIZE + 4);
    g_string_append_printf(header, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                           types[tensor->type].size == 1 ? '|' : '<', types[tensor->type].kind,
                           types[tensor->type].size);
    for (int axis = 0; axis < tensor->rank; axis++)
        g_string_append_printf(header, "%s%" G_GINT64_FORMAT, axis ? ", " : "", tensor->dims[axis]);
    g_string_append(header, tensor->rank == 1 ? ",), }" : "), }");
    while ((header->len + 1) % NPY_ALIGNMENT)
        g_string_append_c(header, ' ');
    g_string_append_c(header, '\n');
    const guint16 length = GUINT16_TO_LE(header->len - MAGIC_SIZE - 4);
    memcpy(header->str + MAGIC_SIZE + 2, &length, sizeof length);
    return output_replace(path, header->str, header->len, tensor->data, tuned_bytes(tensor), error);
}
