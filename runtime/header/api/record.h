/* Writes the shapes that a context is called with as a workload file, if it was asked to. */
#ifndef TUNED_RECORD_H
#define TUNED_RECORD_H

#include "runtime/header/dispatch/catalog.h"
#include "runtime/header/os/context.h"

TUNED_PRIVATE int tuned_start_record(tuned_ctx *ctx, const char *path);

/* For a context that records, and a call that has passed its checks. */
TUNED_PRIVATE void tuned_record_call(tuned_ctx *ctx, const tuned_op *op, const int64_t *shape);

/* In a forked child, which leaves its parent's calls for the parent to write. */
TUNED_PRIVATE void tuned_forget_calls(tuned_ctx *ctx);

TUNED_PRIVATE void tuned_stop_record(tuned_ctx *ctx);

#endif
