/* From a public call to a variant. The functions that `bake` writes end in these. */
#ifndef TUNED_DISPATCH_H
#define TUNED_DISPATCH_H

#include "runtime/header/api/access.h"

/* Member by member, so that a call whose address goes nowhere else is kept in registers. */
TUNED_INLINE void tuned_copy_call(tuned_call *to, const tuned_call *from) {
    to->ctx = from->ctx;
    TUNED_UNROLLED for (int index = 0; index < TUNED_MAX_FIELDS; index++) {
        to->shape[index] = from->shape[index];
    }
    TUNED_UNROLLED for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        to->tensors[index] = from->tensors[index];
    }
    TUNED_UNROLLED for (int index = 0; index < TUNED_MAX_SCALARS; index++) {
        to->scalars[index] = from->scalars[index];
    }
    to->prepared = from->prepared;
    to->may_borrow = from->may_borrow;
    to->capacity = from->capacity, to->first_row = from->first_row, to->snapshot = from->snapshot;
}

/* In place of an optional tensor that is not given. */
TUNED_INLINE const tuned_tensor *tuned_absent_tensor(void) {
    static char nothing;
    static const tuned_tensor absent = {&nothing, NULL, 0, NULL, {0}, 1, TUNED_U8, TUNED_READ_ONLY};
    return &absent;
}

TUNED_INLINE void tuned_begin_call(tuned_call *call) {
    static const tuned_call empty = TUNED_DEFAULTS;
    tuned_copy_call(call, &empty);
}

/* `call` has the caller's tensors, scalars and arguments, and zeros elsewhere. */
TUNED_PRIVATE int tuned_dispatch(tuned_call *call, int op);
TUNED_PRIVATE int tuned_handle_dispatch(tuned_handle *handle, tuned_call *call);

#endif
