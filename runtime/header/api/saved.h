/* Saving a handle to a file, and loading one. The functions that `bake` writes end in these. */
#ifndef TUNED_SAVED_H
#define TUNED_SAVED_H

#include "runtime/header/api/index.h"

TUNED_PRIVATE int tuned_handle_save(tuned_handle *handle, const char *path);
TUNED_PRIVATE int tuned_handle_load(tuned_handle **handle, tuned_ctx *ctx, int op, const char *path,
                                    const tuned_hints *hints);

#endif
