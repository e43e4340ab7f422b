/* What the worker needs of a context beyond a header's own use. Never baked.
 *
 * Open a context with tuned_harness_open, give it a device with tuned_cl_attach, and run variants
 * with tuned_execute. tuned_uninitialized, tuned_copy and tuned_finish make device tensors and move
 * them as staging does. After a failure tuned_reason says why. */
#ifndef TUNED_HARNESS_H
#define TUNED_HARNESS_H

#include "execute.h"
#include "system.h"

/* The context keeps a pointer to this, so all but `limits` may change between calls. */
typedef struct tuned_harness {
    /* Read when the device is attached. A field above 0 lowers the device's own limit, and
     * launches and allocations beyond it fail. shared_memory above 0 forces mapping, and below 0
     * transfers through pinned memory. */
    tuned_cl_limits limits;
    /* Called with 1 before a program is built or a kernel created, and with 0 after. */
    void (*on_build)(void *user, int building);
    void *user;
    const char *prelude; /* OpenCL C to put before every program, or NULL */
    int poison;          /* whether new device buffers are filled with 0xff */
} tuned_harness;

/* As tuned_open, with no baked kernels and no regard for $TUNED_*. Either pointer may be NULL. */
int tuned_harness_open(tuned_ctx **ctx, const tuned_options *options, const tuned_harness *harness);

/* The whole log of the latest failed OpenCL build, or "". */
const char *tuned_harness_build_log(const tuned_ctx *ctx);

/* Frees scratch and staging memory, so that the next call gets new blocks of the exact size that
 * it asks for, with nothing of an earlier variant's results in them. */
void tuned_harness_drop_memory(tuned_ctx *ctx);

/* Releases the built programs and kernels. */
void tuned_harness_drop_programs(tuned_ctx *ctx);

#endif
