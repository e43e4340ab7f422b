/* The numbers in an array's file, and their conversion to a tensor's type. */
#ifndef TUNER_FORMATS_ELEMENTS_H
#define TUNER_FORMATS_ELEMENTS_H

#include "runtime/header/tensor/tensor.h"

#include <glib.h>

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

typedef struct {
    const char *name, *numpy_name;
    char kind;
} ElementType;

/* By tuned_dtype, from TUNED_F32 on. */
enum { ELEMENT_TYPE_COUNT = TUNED_U64 + 1 };
extern const ElementType element_types[ELEMENT_TYPE_COUNT];

/* The elements in `contents` as `type`, row-major: a part of `contents` where they lie so already.
 * A float is rounded to a narrower float. Any other value must stay exactly what it is. */
GBytes *elements_as(const Elements *elements, GBytes *contents, tuned_dtype type, GError **error);

#endif
