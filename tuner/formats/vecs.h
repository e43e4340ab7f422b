/* .fvecs, .ivecs and .bvecs: each vector is its length as 32 bits, and then that many elements. */
#ifndef TUNER_FORMATS_VECS_H
#define TUNER_FORMATS_VECS_H

#include "tuner/formats/elements.h"

/* The elements of a file with this name, or 0 if it is none of these. */
tuned_dtype vecs_type(const char *path);

gboolean vecs_parse(const guint8 *bytes, size_t size, tuned_dtype type, Elements *elements,
                    GError **error);

/* A file with a vector for each of the tensor's rows. */
GBytes *vecs_encode(const tuned_tensor *tensor, tuned_dtype type, GError **error);

#endif
