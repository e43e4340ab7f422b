/* The inside of a context, and what the parts of the support code ask of one another. */
#ifndef TUNED_CONTEXT_H
#define TUNED_CONTEXT_H

#include "runtime/header/opencl/opencl.h"
#include "runtime/header/os/system.h"
#include "runtime/header/threads/turns.h"

#define TUNED_ALIGNMENT 64
#define TUNED_MAX_THREADS 1024
#define TUNED_REASON_SIZE 1024

struct tuned_ctx {
    int references; /* its opener, its handles and its owned storage */
    tuned_turns turns;
    tuned_allocator allocator;
    int64_t allocations;
    char *scratch;
    size_t scratch_start, scratch_bytes;

    int threads;
    tuned_thread_pool callers_pool;
    struct tuned_pool *pool;
    uint64_t cores;    /* the CPUs that the current call keeps to, or 0 for all */
    int ignores_cores; /* the current variant's core set was tuned for another processor */
    int moved_caller;  /* the calling thread gets `callers_cpus` back when the call ends */

    struct tuned_router *router;        /* dispatch's state, one block */
    int (*open_device)(tuned_ctx *ctx); /* attaches the device that suits the baked targets */
    void (*reroute)(tuned_ctx *ctx);    /* makes the router fit for a forked child */
    const char *last_variant;
    tuned_place last_place;
    tuned_cl cl;
    tuned_cpu_set allowed_cpus, callers_cpus;
    char reason[TUNED_REASON_SIZE];
};

typedef struct tuned_storage {
    tuned_ctx *ctx;
    int references;
    size_t capacity;
    void *data;
    tuned_cl_mem buffer;
} tuned_storage;

/* ---- context.c ---- */

TUNED_PRIVATE int tuned_create(tuned_ctx **result, const tuned_options *options);
TUNED_PRIVATE void tuned_hold(tuned_ctx *ctx);
TUNED_PRIVATE void tuned_let_go(tuned_ctx *ctx);
TUNED_PRIVATE void tuned_drop_scratch(tuned_ctx *ctx);

/* Records the reason, for the calling thread if `ctx` is NULL. */
TUNED_PRIVATE void tuned_explain(tuned_ctx *ctx, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define TUNED_FAIL(ctx, status, ...) (tuned_explain(ctx, __VA_ARGS__), (status))

/* Notes that this process is about to use an OpenCL driver, and returns whether it may. A driver's
 * threads and locks do not survive a fork, so it may not if a parent process has used one. */
TUNED_PRIVATE int tuned_claim_driver(void);
TUNED_PRIVATE int tuned_driver_is_lost(void);
#define TUNED_DRIVER_LOST "OpenCL was in use before this process was forked"

/* Held by a search for devices. */
TUNED_PRIVATE pthread_mutex_t *tuned_search_mutex(void);

/* For the length of a public call. */
TUNED_PRIVATE void tuned_lock(tuned_ctx *ctx) __attribute__((noinline));

TUNED_INLINE int tuned_unlock(tuned_ctx *ctx, int status) {
    pthread_mutex_unlock(&ctx->turns.mutex);
    return status;
}

/* ---- pool.c ---- */

TUNED_PRIVATE void tuned_stop_pool(tuned_ctx *ctx);

/* In a forked child, which has none of the threads. It starts its own when it needs them. */
TUNED_PRIVATE void tuned_forget_threads(tuned_ctx *ctx);

TUNED_PRIVATE void tuned_leave_cores(tuned_ctx *ctx);

/* Runs a fragment's function, and undoes any tuned_use_cores. */
TUNED_INLINE int tuned_run_in_place(tuned_call *call, int (*run)(tuned_call *call)) {
    const int status = run(call);
    if (call->ctx->cores)
        tuned_leave_cores(call->ctx);
    return status;
}

/* memcpy, on several threads when that pays. */
TUNED_PRIVATE void tuned_copy_bytes(tuned_ctx *ctx, void *to, const void *from, size_t bytes);

/* ---- device.c and launch.c ---- */

TUNED_PRIVATE int tuned_cl_prepare_api(tuned_ctx *ctx);
TUNED_PRIVATE int tuned_cl_adopt(tuned_ctx *ctx, tuned_cl_queue queue);
TUNED_PRIVATE void tuned_cl_detach(tuned_ctx *ctx);

/* Lets go of the device without a word to its driver. */
TUNED_PRIVATE void tuned_cl_abandon(tuned_ctx *ctx);

/* Opens the device unless that has been done. */
TUNED_PRIVATE int tuned_cl_require(tuned_ctx *ctx);

/* Turns the error code of an OpenCL function into a status and a reason. */
TUNED_PRIVATE int tuned_cl_status(tuned_ctx *ctx, const char *function, int code);

/* Numbers of 32 and 64 bits alike, on a little-endian host; 0 where the driver has no answer. */
TUNED_PRIVATE uint64_t tuned_cl_number(const tuned_cl_api *api, tuned_cl_device_id device,
                                       uint32_t name);

TUNED_PRIVATE int tuned_cl_is_processor(const tuned_cl_api *api, tuned_cl_device_id device);

/* Both give "" where the driver has no answer. */
TUNED_PRIVATE void tuned_cl_device_text(const tuned_cl_api *api, tuned_cl_device_id device,
                                        uint32_t name, char text[TUNED_TEXT_SIZE]);
TUNED_PRIVATE void tuned_cl_platform_name(const tuned_cl_api *api, tuned_cl_device_id device,
                                          char text[TUNED_TEXT_SIZE]);

/* Whether the buffer belongs to the context's device and has `bytes` at `offset`. */
TUNED_PRIVATE int tuned_cl_holds(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, size_t bytes);
TUNED_PRIVATE int tuned_cl_create_buffer(tuned_ctx *ctx, size_t bytes, int in_host_memory,
                                         tuned_cl_mem *buffer);
TUNED_PRIVATE int tuned_cl_grow(tuned_ctx *ctx, tuned_cl_block *block, size_t bytes);
TUNED_PRIVATE void tuned_cl_drop_buffers(tuned_ctx *ctx);
TUNED_PRIVATE void tuned_cl_drop_kernels(tuned_ctx *ctx);

/* ---- transfer.c ---- */

/* `data` may change as soon as this returns. */
TUNED_PRIVATE int tuned_cl_write(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset,
                                 const void *data, size_t bytes);

/* The bytes have arrived after tuned_cl_wait, which must follow even if this fails. */
TUNED_PRIVATE int tuned_cl_read(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, void *data,
                                size_t bytes);
TUNED_PRIVATE int tuned_cl_wait(tuned_ctx *ctx);

TUNED_PRIVATE int tuned_cl_map(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, size_t bytes,
                               uint64_t access, void **data);

/* ---- tensor.c and storage.c ---- */

TUNED_INLINE size_t tuned_type_size(tuned_dtype type) {
    static const unsigned char sizes[] = {0, 4, 8, 8, 1, 1, 2, 2, 4, 4, 2};
    return sizes[type];
}

/* The bytes of a tensor that is known to be valid. */
TUNED_INLINE size_t tuned_size(const tuned_tensor *tensor) {
    return (size_t)tuned_elements(tensor) * tuned_type_size(tensor->type);
}

/* Gives `tensor` this type and these dims and no memory, or says what is wrong with them. */
TUNED_PRIVATE int tuned_shape_tensor(tuned_tensor *tensor, tuned_dtype type, int rank,
                                     const int64_t *dims);

/* Whether a call on this context may read, or also write, the argument called `name`. */
TUNED_PRIVATE int tuned_admit(tuned_ctx *ctx, const tuned_tensor *tensor, int written,
                              const char *name);

/* tuned_clone of an admitted tensor, for a caller that holds the lock. */
TUNED_PRIVATE int tuned_duplicate(tuned_ctx *ctx, tuned_tensor *out, tuned_place place,
                                  const tuned_tensor *source);

/* tuned_uninitialized for a tensor that has its type and dims, likewise. */
TUNED_PRIVATE int tuned_give_storage(tuned_ctx *ctx, tuned_tensor *tensor, tuned_place place);

#endif
