/* A context's OpenCL device: opening it, its buffers, its kernels and transfers to it. */
#ifndef TUNED_DEVICE_H
#define TUNED_DEVICE_H

#include "runtime/header/opencl/opencl.h"
#include "runtime/header/os/context.h"

/* A buffer that is replaced when a call needs a larger one. */
typedef struct tuned_cl_block {
    tuned_cl_mem buffer;
    size_t bytes;
} tuned_cl_block;

/* A kernel that has been built. */
typedef struct tuned_cl_kernel {
    struct tuned_cl_kernel *next;
    uint64_t program_id;
    const char *options, *name; /* these and the next are in the same block */
    const char *source_options; /* with the registers, which a build from a binary refuses */
    int registers, group_batch;
    int is_from_binary;
    tuned_cl_program_id program;
    tuned_cl_kernel_id kernel;
    uint64_t local_memory; /* what it declares, without its arguments */
} tuned_cl_kernel;

/* How bytes pass between host and device; transfer.c says when each is used. */
typedef enum tuned_cl_way {
    TUNED_WAY_UNKNOWN,
    TUNED_WAY_MAP,
    TUNED_WAY_COPY,
    TUNED_WAY_PINNED
} tuned_cl_way;

/* A read whose bytes go to `to` once the queue has finished. */
typedef struct tuned_cl_arrival {
    tuned_cl_way way;
    tuned_cl_mem buffer;
    size_t offset, bytes;
    void *to, *from; /* `from` is mapped or pinned memory */
} tuned_cl_arrival;

typedef struct tuned_cl {
    tuned_cl_api api;
    tuned_cl_device_id device;
    tuned_cl_context context;
    tuned_cl_queue queue; /* NULL until a device is attached */
    tuned_cl_limits limits;
    uint64_t scheduling; /* as tuned_cl_scheduling gives it */
    int queue_depth;     /* the launches that may wait on the queue, or 0 for any number */
    int queued;
    int64_t launches, deliveries; /* how many there have been */
    double unflushed_work;
    tuned_cl_kernel *kernels;
    tuned_cl_way write_way, read_way; /* where the two share memory */
    tuned_cl_block scratch, counter, staging[TUNED_MAX_TENSORS];
    int counter_is_zero; /* not after an error, which may have cut a launch short */
    struct tuned_cl_spare *spares;
    tuned_cl_mem pinned;
    void *pinned_data;
    size_t pinned_used;
    tuned_cl_arrival arrivals[TUNED_MAX_TENSORS];
    int arrival_count;
} tuned_cl;

/* Gives a context that has no device yet an OpenCL context and queue on this one. */
TUNED_PRIVATE int tuned_cl_attach(tuned_ctx *ctx, tuned_cl_device_id device);

TUNED_PRIVATE int tuned_cl_prepare_api(tuned_ctx *ctx);
TUNED_PRIVATE int tuned_cl_adopt(tuned_ctx *ctx, tuned_cl_queue queue);
TUNED_PRIVATE void tuned_cl_detach(tuned_ctx *ctx);

/* Lets go of the device without a word to its driver. */
TUNED_PRIVATE void tuned_cl_abandon(tuned_ctx *ctx);

/* Turns the error code of an OpenCL function into a status and a reason. */
TUNED_PRIVATE int tuned_cl_status(tuned_ctx *ctx, const char *function, int code);

/* Whether the buffer belongs to the context's device and has `bytes` at `offset`. */
TUNED_PRIVATE int tuned_cl_holds(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, size_t bytes);
TUNED_PRIVATE int tuned_cl_create_buffer(tuned_ctx *ctx, size_t bytes, int in_host_memory,
                                         tuned_cl_mem *buffer);
TUNED_PRIVATE int tuned_cl_grow(tuned_ctx *ctx, tuned_cl_block *block, size_t bytes);
TUNED_PRIVATE int tuned_cl_set_bytes(tuned_ctx *ctx, tuned_cl_mem buffer, size_t bytes,
                                     uint32_t word);
TUNED_PRIVATE void tuned_cl_drop_buffers(tuned_ctx *ctx);
TUNED_PRIVATE void tuned_cl_drop_spares(tuned_ctx *ctx);

/* Leaves the launch's kernel first in the list, where the next call finds it soonest. */
TUNED_PRIVATE int tuned_cl_fetch_kernel(tuned_ctx *ctx, const tuned_cl_launch *launch);
TUNED_PRIVATE void tuned_cl_drop_kernels(tuned_ctx *ctx);

/* A hash of all that a binary depends on: device, driver, source and options. */
TUNED_PRIVATE uint64_t tuned_cl_binary_key(const tuned_cl *cl, const tuned_cl_program *source,
                                           const char *options);

/* The built program, or NULL unless the cache folder has a sound binary that the driver takes. */
TUNED_PRIVATE tuned_cl_program_id tuned_cl_load_binary(tuned_ctx *ctx, uint64_t key,
                                                       const char *options);

/* Does nothing without a cache folder. One that cannot be written to only leaves a reason. */
TUNED_PRIVATE void tuned_cl_save_binary(tuned_ctx *ctx, uint64_t key, tuned_cl_program_id program);

/* `data` may change as soon as this returns. */
TUNED_PRIVATE int tuned_cl_write(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset,
                                 const void *data, size_t bytes);

/* The bytes have arrived after tuned_cl_wait, which must follow even if this fails. */
TUNED_PRIVATE int tuned_cl_read(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, void *data,
                                size_t bytes);
TUNED_PRIVATE int tuned_cl_wait(tuned_ctx *ctx);

TUNED_PRIVATE int tuned_cl_map(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, size_t bytes,
                               uint64_t access, void **data);

#endif
