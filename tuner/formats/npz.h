/* NumPy's .npz: a zip archive with a member NAME.npy for each array. */
#ifndef TUNER_FORMATS_NPZ_H
#define TUNER_FORMATS_NPZ_H

#include "tuner/formats/elements.h"

gboolean npz_is_archive(GBytes *contents);

/* The .npy file of the array `name`, or with NULL of the only one. It may take half the memory. */
GBytes *npz_extract(GBytes *contents, const char *name, GError **error);

/* An archive of the tensors, uncompressed as numpy.savez writes it. */
GBytes *npz_encode(const char *const *names, const tuned_tensor *const *tensors, size_t count,
                   GError **error);

#endif
