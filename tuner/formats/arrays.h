/* Arrays in files: NumPy's .npy and .npz, and .fvecs, .ivecs and .bvecs. */
#ifndef TUNER_FORMATS_ARRAYS_H
#define TUNER_FORMATS_ARRAYS_H

#include "runtime/header/api.h"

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

/* Whether the name is that of a .npz file, and whether it is of any of the formats. */
gboolean array_names_archive(const char *path);
gboolean array_names_file(const char *path);

/* Reads a file as elements of `type`. FILE.npz:NAME is one array of an archive, and the vector
 * formats are known by their names. Floats are rounded to a float type; any other value that `type`
 * cannot hold exactly is refused. With a `type` of 0 it is f16, f32, f64, i8, i64 or u8, whichever
 * is nearest to the file's own. A .npy file that needs no conversion is mapped, not copied. Errors
 * name the file and the cause. */
Array *array_read(const char *path, tuned_dtype type, GError **error);

/* The same for the contents of a file, which the result may keep a reference to. */
Array *array_parse(GBytes *contents, const char *path, tuned_dtype type, GError **error);

typedef struct {
    const char *path; /* several outputs may have that of one .npz file */
    const char *name; /* in such a file */
    const tuned_tensor *tensor;
} ArrayOutput;

/* Writes host tensors in the formats that their paths name, or else as .npy: all, or none. */
gboolean array_write_all(const ArrayOutput *outputs, size_t count, GError **error);

/* The same for one. */
gboolean array_write(const char *path, const tuned_tensor *tensor, GError **error);

#endif
