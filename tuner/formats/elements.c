#include "tuner/formats/elements.h"

#include "runtime/header/fragment.h"
#include "tuner/terminal/cli.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>

enum { STRIP = 64, CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

const ElementType element_types[ELEMENT_TYPE_COUNT] = {
    [TUNED_F16] = {"f16", "float16", 'f'}, [TUNED_F32] = {"f32", "float32", 'f'},
    [TUNED_F64] = {"f64", "float64", 'f'}, [TUNED_I8] = {"i8", "int8", 'i'},
    [TUNED_I16] = {"i16", "int16", 'i'},   [TUNED_I32] = {"i32", "int32", 'i'},
    [TUNED_I64] = {"i64", "int64", 'i'},   [TUNED_U8] = {"u8", "uint8", 'u'},
    [TUNED_U16] = {"u16", "uint16", 'u'},  [TUNED_U32] = {"u32", "uint32", 'u'},
    [TUNED_U64] = {"u64", "uint64", 'u'}};

/* An element's value. The machine is little-endian. */
typedef struct {
    gint64 whole; /* of an integer; an unsigned one may have wrapped */
    double real;  /* the nearest */
} Number;

TUNED_INLINE Number read_number(const Elements *elements, const guint8 *from) {
    union {
        guint64 bits;
        double f64;
        float f32;
    } raw = {0};
    const int spare = 64 - 8 * (int)elements->size;
    memcpy(&raw, from, elements->size);
    if (elements->big_endian)
        raw.bits = GUINT64_SWAP_LE_BE(raw.bits) >> spare;
    const gint64 whole =
        elements->kind == 'i' ? (gint64)(raw.bits << spare) >> spare : (gint64)raw.bits;
    return (Number){whole, elements->kind == 'i'   ? (double)whole
                           : elements->kind == 'u' ? (double)raw.bits
                           : elements->size == 8   ? raw.f64
                           : elements->size == 4   ? raw.f32
                                                   : tuned_from_half((uint16_t)raw.bits)};
}

/* Whether a float that was made from the number will do for it. */
TUNED_INLINE gboolean stands_for(double stored, Number number, const Elements *elements) {
    if (elements->kind == 'f')
        return !isinf(stored) || isinf(number.real);
    if (elements->size < 8)
        return stored == number.real;
    return elements->kind == 'i'
               ? fabs(stored) <= 0x1p63 && stored != 0x1p63 && (gint64)stored == number.whole
               : stored < 0x1p64 && (guint64)stored == (guint64)number.whole;
}

/* Returns whether `type` can hold the element. */
TUNED_INLINE gboolean convert_element(const Elements *elements, const guint8 *from,
                                      tuned_dtype type, void *to, size_t index) {
    const Number number = read_number(elements, from);
    const double real = number.real;
    if (type == TUNED_F64)
        return stands_for(((double *)to)[index] = real, number, elements);
    if (type == TUNED_F32)
        return stands_for(((float *)to)[index] = (float)real, number, elements);
    if (type == TUNED_F16)
        return stands_for(tuned_from_half(((uint16_t *)to)[index] = tuned_to_half(real)), number,
                          elements);

    gint64 whole = number.whole;
    if (elements->kind == 'f') {
        if (!(real >= -0x1p63 && real < 0x1p64) || real != floor(real))
            return FALSE;
        whole = real < 0 ? (gint64)real : (gint64)(guint64)real;
    }
    memcpy((char *)to + index * tuned_type_size(type), &whole, tuned_type_size(type));
    if (type == TUNED_I64)
        return whole >= 0 || real < 0;
    if (type == TUNED_U64)
        return real >= 0;
    const gboolean is_signed = element_types[type].kind == 'i';
    const double end = ldexp(1, 8 * (int)tuned_type_size(type) - is_signed);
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

static gboolean refuse_element(const Elements *elements, const guint8 *from, size_t index,
                               tuned_dtype type, GError **error) {
    const Number number = read_number(elements, from);
    char value[G_ASCII_DTOSTR_BUF_SIZE];
    if (elements->kind == 'i')
        g_snprintf(value, sizeof value, "%" G_GINT64_FORMAT, number.whole);
    else if (elements->kind == 'u')
        g_snprintf(value, sizeof value, "%" G_GUINT64_FORMAT, (guint64)number.whole);
    else if (g_ascii_strtod(g_ascii_formatd(value, sizeof value, "%.15g", number.real), NULL) !=
             number.real)
        g_ascii_dtostr(value, sizeof value, number.real);
    return cli_failure(error, "%s cannot hold its element %zu, which is %s",
                       element_types[type].numpy_name, index, value);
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
                return refuse_element(elements, stretch.from + (reached - stretch.index) * stride,
                                      reached, type, error);
        }
    }
    return TRUE;
}

static GBytes *convert(const Elements *elements, const guint8 *from, tuned_dtype type,
                       GError **error) {
    const size_t size = elements->count * tuned_type_size(type);
    g_autofree void *to = NULL;
    if (posix_memalign(&to, size < HUGE_PAGE ? CACHE_LINE : HUGE_PAGE, size + 1) != 0) {
        cli_failure(error, "it is too large for memory as %s", element_types[type].numpy_name);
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
    return elements->kind == element_types[type].kind && elements->size == tuned_type_size(type) &&
           !elements->big_endian && !((guintptr)(bytes + elements->start) & (elements->size - 1));
}

GBytes *elements_as(const Elements *elements, GBytes *contents, tuned_dtype type, GError **error) {
    const guint8 *bytes = g_bytes_get_data(contents, NULL);
    return is_usable_in_place(elements, bytes, type)
               ? g_bytes_new_from_bytes(contents, elements->start, elements->count * elements->size)
               : convert(elements, bytes, type, error);
}
