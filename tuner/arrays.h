/* Arrays in files: NumPy's .npy, and .fvecs for reading. */
#ifndef TUNER_ARRAYS_H
#define TUNER_ARRAYS_H

#include "runtime/support/api.h"

#include <glib.h>

typedef struct {
    tuned_tensor tensor; /* borrows `bytes`: row-major, in this machine's byte order, read-only */
    GBytes *bytes;
    GBytes *contents; /* of the file, which a pipe gives only once */
} Array;

void array_free(Array *array);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Array, array_free)

/* A type's name in op.lua, such as "f32", and the type of a name, which is 0 for any other. */
const char *array_type_name(tuned_dtype type);
tuned_dtype array_type_named(const char *name);

/* Reads a .npy file (any version, order, byte order and real number type), or a .fvecs file by its
 * name, as elements of `type`. Floats are rounded to a float type; an integer type refuses values
 * that it cannot hold. With a `type` of 0 it is f32, f64, i64 or u8, whichever is nearest to the
 * file's own. A file that needs no conversion is mapped, not copied. Errors name the file and the
 * cause. */
Array *array_read(const char *path, tuned_dtype type, GError **error);

/* The same for the contents of a file, which the result may keep a reference to. */
Array *array_parse(GBytes *contents, const char *path, tuned_dtype type, GError **error);

/* Writes a host tensor as .npy, replacing `path` only once it is complete. */
gboolean array_write(const char *path, const tuned_tensor *tensor, GError **error);

#endif
