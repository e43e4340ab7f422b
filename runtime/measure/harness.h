/* What the worker needs of a context beyond a header's own use. Never baked.
 *
 * Open a context with tuned_harness_open, give it a device with tuned_cl_attach, and run variants
 * with tuned_execute. tuned_uninitialized, tuned_copy and tuned_finish make device tensors and move
 * them as staging does. After a failure tuned_reason says why. */
#ifndef TUNED_HARNESS_H
#define TUNED_HARNESS_H

#include "runtime/header/dispatch/execute.h"
#include "runtime/header/opencl/opencl.h"
#include "runtime/header/os/system.h"

/* As tuned_open, with no baked kernels and no regard for $TUNED_*. `options` may be NULL. */
int tuned_harness_open(tuned_ctx **ctx, const tuned_options *options);

/* The context's OpenCL state. Once a device is attached, the caller may wrap entries of `api` and
 * change `limits`; launches and allocations beyond those fail. */
tuned_cl *tuned_harness_cl(tuned_ctx *ctx);

/* Frees scratch and staging memory, so that the next call gets new blocks of the exact size that
 * it asks for, with nothing of an earlier variant's results in them. */
void tuned_harness_drop_memory(tuned_ctx *ctx);

/* Releases the built programs and kernels. */
void tuned_harness_drop_programs(tuned_ctx *ctx);

#endif
