/* From a public call to a variant. The functions that `bake` writes end in these. */
#ifndef TUNED_DISPATCH_H
#define TUNED_DISPATCH_H

#include "catalog.h"

typedef struct tuned_handle tuned_handle;

typedef struct tuned_hints {
    int64_t shape[TUNED_MAX_FIELDS]; /* the expected sizes of later calls; 0 when unknown */
    int64_t calls;
    int keeps_input;
    tuned_place place;
} tuned_hints;

/* Takes `options` as they are, without looking at the environment. */
TUNED_PRIVATE int tuned_open_catalog(tuned_ctx **ctx, const tuned_options *options,
                                     const tuned_catalog *catalog);

/* tuned_open. */
TUNED_PRIVATE int tuned_open_baked(tuned_ctx **ctx, const tuned_options *options,
                                   const tuned_catalog *catalog);

/* In parts, since gcc clears the whole with a string instruction that is slow to start. */
TUNED_INLINE void tuned_begin_call(tuned_call *call) {
    call->ctx = NULL;
    memset(call->shape, 0, sizeof call->shape);
    memset(call->tensors, 0, sizeof call->tensors);
    memset(call->scalars, 0, sizeof call->scalars);
    call->prepared = NULL;
    call->may_borrow = 0;
}

/* Below, `call` has the caller's tensors, scalars and arguments, and zeros elsewhere. */

TUNED_PRIVATE int tuned_dispatch(tuned_call *call, int op);
TUNED_PRIVATE int tuned_handle_new(tuned_handle **handle, tuned_call *call, int op,
                                   const tuned_hints *hints);
TUNED_PRIVATE int tuned_handle_dispatch(tuned_handle *handle, tuned_call *call);
TUNED_PRIVATE void tuned_handle_delete(tuned_handle *handle);

#endif
