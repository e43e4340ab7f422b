/* NumPy's .npy: a header, and then one array's elements. */
#ifndef TUNER_FORMATS_NPY_H
#define TUNER_FORMATS_NPY_H

#include "tuner/formats/elements.h"

enum { NPY_MAX_START = (1 << 16) + 12 };

/* Fills zeroed `elements`. Of the file's `size` bytes it reads only the first NPY_MAX_START. */
gboolean npy_parse(const guint8 *bytes, size_t size, Elements *elements, GError **error);

/* What goes before the tensor's bytes. */
GBytes *npy_header(const tuned_tensor *tensor);

#endif
