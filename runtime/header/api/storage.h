/* Tensors that own their memory, and the calls that move or set elements. */
#ifndef TUNED_STORAGE_H
#define TUNED_STORAGE_H

#include "runtime/header/api/lifetime.h"
#include "runtime/header/tensor/tensor.h"

/* Whether a call on this context may read, or also write, the argument called `name`. For one on
 * the device it claims the turn. */
TUNED_PRIVATE int tuned_admit(tuned_ctx *ctx, const tuned_tensor *tensor, int written,
                              const char *name);

/* Copies the first bytes between admitted tensors, in any two places. */
TUNED_PRIVATE int tuned_transfer(tuned_ctx *ctx, const tuned_tensor *to, const tuned_tensor *from,
                                 size_t bytes);

/* tuned_clone of an admitted tensor, within a call that has begun. */
TUNED_PRIVATE int tuned_duplicate(tuned_ctx *ctx, tuned_tensor *out, tuned_place place,
                                  const tuned_tensor *source);

/* tuned_uninitialized for a tensor that has its type and dims, likewise. */
TUNED_PRIVATE int tuned_give_storage(tuned_ctx *ctx, tuned_tensor *tensor, tuned_place place);

#endif
