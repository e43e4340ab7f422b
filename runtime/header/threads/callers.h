/* Giving each calling thread a context of its own, and passing that on when the thread ends. */
#ifndef TUNED_CALLERS_H
#define TUNED_CALLERS_H

#include "runtime/header/os/context.h"

/* From the first until the second, a thread that ends gives up its part of the context. */
TUNED_PRIVATE void tuned_watch_callers(tuned_shared *shared);
TUNED_PRIVATE void tuned_unwatch_callers(tuned_shared *shared);

/* Gives the calling thread the context of one that has ended, or else a new one at the start of a
 * zeroed block of `bytes`. NULL if there is no memory for that. */
TUNED_PRIVATE tuned_ctx *tuned_add_caller(tuned_ctx *ctx, size_t bytes);

/* In a forked child, where all but one of the threads have ended. */
TUNED_PRIVATE void tuned_forget_callers(tuned_shared *shared);

#endif
