/* Saving a handle to a file, and loading one. The functions that `bake` writes end in these. */
#ifndef TUNED_SAVED_H
#define TUNED_SAVED_H

#include "runtime/header/api/index.h"

TUNED_PRIVATE int tuned_handle_save(tuned_handle *handle, const char *path);
TUNED_PRIVATE int tuned_handle_load(tuned_handle **handle, tuned_ctx *ctx, int op, const char *path,
                                    const tuned_hints *hints);

/* The fields of a file's handle, without reading all of it. `op` need be in no catalog. */
TUNED_PRIVATE int tuned_saved_shape(tuned_ctx *ctx, const tuned_op *op, const char *path,
                                    int64_t shape[TUNED_MAX_FIELDS]);

#endif
