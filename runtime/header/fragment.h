/* All that a fragment may use: the one interface between generated code and its surroundings.
 *
 * A fragment names its symbols through a macro that whoever compiles it defines:
 *   op       TUNED_OP(x)  contract:  describe, validate, bind     reference:  fill, check
 *   layout   TUNED_L(x)   int prepare(tuned_call *), void release(tuned_ctx *, void *prepared)
 *   variant  TUNED_V(x)   int run(tuned_call *), int accepts(const int64_t *shape)
 * All are static. A variant follows its layout in the same file and may use its TUNED_L names.
 *
 * A layout may also define `int recover(tuned_call *)`, which fills the prepared tensors, on the
 * host, with values that give the same results as those it was made from. A handle on a device then
 * needs no copy of them to fall back on, and any handle can be saved. For an index, these are the
 * very values, and only as many rows as the tensor has, from `first_row` on.
 *
 * An index's layout may define `int update(tuned_call *)`, which takes in the tensor's rows: one in
 * place of `first_row`, or any number after its last. The shape has the count afterwards, which is
 * within `capacity`. On failure nothing changes.
 *
 * A layout on the host may define `int snapshot(tuned_call *)`, which points to what `prepare` has
 * derived, so that it is saved too. A later `prepare` may be given that, and may borrow it. */
#ifndef TUNED_FRAGMENT_H
#define TUNED_FRAGMENT_H

#include "api.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef TUNED_MAX_FIELDS /* a baked header has only the room that its ops need */
#define TUNED_MAX_FIELDS 16
#define TUNED_MAX_TENSORS 24
#define TUNED_MAX_SCALARS 32
#endif

/* A baked header makes the support functions static; `tune` exports them to loaded variants. */
#ifndef TUNED_PRIVATE
#define TUNED_PRIVATE
#endif
#define TUNED_HELPER static inline __attribute__((unused))
#define TUNED_INLINE static inline __attribute__((always_inline, unused))

#define TUNED_MAX_PIECES 8

/* The pieces of a layout, aligned to 64 bytes. They come back from a file, so `prepare` refuses
 * with TUNED_ERROR_FILE any that could lead it outside its memory. */
typedef struct tuned_snapshot {
    const void *data[TUNED_MAX_PIECES];
    int64_t bytes[TUNED_MAX_PIECES];
} tuned_snapshot;

/* One call of an op. Arrays are in the order of op.lua, and a named choice is its index.
 * `prepare` sees the prepared tensors, on the host, and the fields known at prepare. `run` sees
 * the other tensors: all on the host for a SIMD variant, all on the device for an OpenCL one.
 * It is not called when every output is empty. An optional tensor that is not given is empty. */
typedef struct tuned_call {
    tuned_ctx *ctx;
    int64_t shape[TUNED_MAX_FIELDS];
    const tuned_tensor *tensors[TUNED_MAX_TENSORS];
    double scalars[TUNED_MAX_SCALARS];
    void *prepared; /* set by `prepare`, which leaves nothing behind when it fails */
    /* The prepared tensors' `data` outlives `prepared`, and nobody else changes it. `prepare` may
     * clear this, if it has kept no pointer to them. */
    int may_borrow;
    /* For `prepare`: the rows that `update` may bring it to, or 0. What it borrows has that room.
     */
    int64_t capacity;
    int64_t first_row;
    tuned_snapshot *snapshot; /* or NULL */
} tuned_call;

/* ---- The op's contract and reference ---- */

typedef enum tuned_stage { TUNED_STAGE_PREPARE, TUNED_STAGE_RUN } tuned_stage;

/* Sets the type, rank and dims that tensor `index` has at a valid `shape`. */
typedef void tuned_describe_fn(const int64_t *shape, int index, tuned_tensor *tensor);

/* Checks the fields known by `stage` against the op's limits. *reason is a static string. */
typedef int tuned_validate_fn(const int64_t *shape, tuned_stage stage, const char **reason);

/* Takes the sizes in call->shape from the valid, non-null tensors of `stage`, validates them, and
 * checks those tensors' types, dims and overlap. The caller has set the fields that are its
 * arguments, and for a prepared op at TUNED_STAGE_RUN those found at prepare. */
typedef int tuned_bind_fn(tuned_call *call, tuned_stage stage, const char **reason);

/* A call with every tensor on the host, for the reference to fill and then to judge. */
typedef struct tuned_trial {
    tuned_call call;
    const tuned_tensor *initial[TUNED_MAX_TENSORS]; /* in-out tensors as they were filled */
    uint64_t seed;
    int pattern; /* 0 is the op's usual data; the others are its awkward kinds */
    void *memo;  /* one tuned_alloc block that `check` may keep while the inputs stay the same */
    char message[256];                      /* the first wrong element, expected and got */
    int is_users_data;                      /* some inputs came from --data, not from `fill` */
    const void *answers[TUNED_MAX_TENSORS]; /* the outputs, where the op has them in files */
} tuned_trial;

/* Fills the inputs, the in-out tensors and the scalars. */
typedef void tuned_fill_fn(tuned_trial *trial);

/* Returns TUNED_OK, TUNED_ERROR_CHECK with the message set, or TUNED_ERROR_MEMORY. For a user's
 * data that cannot tell right from wrong it returns TUNED_ERROR_ARGUMENT, with the message set,
 * and TUNED_ERROR_NO_TARGET likewise if it could not work out the answers. */
typedef int tuned_check_fn(tuned_trial *trial);

/* The status of a check that found nothing wrong, after it has compared this many finite results.
 * Without any it says little, since even an output that was never written reads as NaN. */
TUNED_HELPER int tuned_passed(tuned_trial *trial, int64_t finite_results) {
    if (finite_results > 0 || !trial->is_users_data)
        return TUNED_OK;
    snprintf(trial->message, sizeof trial->message,
             "every result is NaN, infinite or may overflow");
    return TUNED_ERROR_ARGUMENT;
}

/* Whether two tensors share a byte. */
TUNED_PRIVATE int tuned_overlap(const tuned_tensor *a, const tuned_tensor *b);

/* Dimension `axis` of a tensor taken as having `rank`: a lower rank has leading ones. */
TUNED_HELPER int64_t tuned_dim(const tuned_tensor *tensor, int rank, int axis) {
    const int own = axis - (rank - tensor->rank);
    return own < 0 ? 1 : tensor->dims[own];
}

TUNED_HELPER int64_t tuned_elements(const tuned_tensor *tensor) {
    uint64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= (uint64_t)tensor->dims[axis];
    return (int64_t)count;
}

/* A scalar of 64 bits would lose some as a double, so it travels as the double with those bits. */
TUNED_HELPER double tuned_pack_scalar(uint64_t bits) {
    double slot;
    memcpy(&slot, &bits, sizeof slot);
    return slot;
}

TUNED_HELPER uint64_t tuned_unpack_scalar(double slot) {
    uint64_t bits;
    memcpy(&bits, &slot, sizeof bits);
    return bits;
}

/* SplitMix64. */
TUNED_HELPER uint64_t tuned_random(uint64_t *state) {
    uint64_t bits = (*state += 0x9e3779b97f4a7c15u);
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebu;
    return bits ^ (bits >> 31);
}

/* Uniform in [-1, 1). */
TUNED_HELPER double tuned_uniform(uint64_t *state) {
    return (double)(tuned_random(state) >> 11) / 4503599627370496.0 - 1.0;
}

/* ---- Half precision, as bits ---- */

TUNED_HELPER float tuned_from_half(uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float steps = (float)fraction / 16777216; /* of the least positive half */
    const float size = exponent == 31  ? (fraction ? NAN : INFINITY)
                       : exponent == 0 ? steps
                                       : (steps + 1.0f / 16384) * (float)(1 << (exponent - 1));
    return bits >> 15 ? -size : size;
}

/* Rounds to the nearest, and a tie to the even one. */
TUNED_HELPER uint16_t tuned_to_half(double value) {
    const int sign = signbit(value) ? 0x8000 : 0;
    const double size = fabs(value);
    if (!(size < 65520))
        return (uint16_t)(sign | (isnan(value) ? 0x7e00 : 0x7c00));
    const int exponent = size < 1.0 / 16384 ? -14 : ilogb(size);
    return (uint16_t)(sign | ((exponent + 14) * 1024 + (int)lrint(ldexp(size, 10 - exponent))));
}

/* ---- Sizes ---- */

TUNED_HELPER int64_t tuned_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

TUNED_HELPER int64_t tuned_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

TUNED_HELPER int64_t tuned_div_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

TUNED_HELPER int64_t tuned_round_up(int64_t a, int64_t b) {
    return tuned_div_up(a, b) * b;
}

/* ---- Host memory: 64-byte aligned and uninitialised; NULL only when there is none left ---- */

TUNED_PRIVATE void *tuned_alloc(tuned_ctx *ctx, size_t bytes);
TUNED_PRIVATE void tuned_dealloc(tuned_ctx *ctx, void *block);

/* The calling thread's one working block, valid until the next request. It only ever grows. */
TUNED_PRIVATE void *tuned_scratch(tuned_ctx *ctx, size_t bytes);

/* Memory for what the call derives from the input at `source`, in the way that `form` names. Later
 * calls find it there, and then *is_filled is set. It is NULL unless the context's user has
 * promised that the input stays the same. */
TUNED_PRIVATE void *tuned_derived(tuned_ctx *ctx, const void *source, const char *form,
                                  size_t bytes, int *is_filled);

/* ---- Threads ---- */

/* Keeps the current call on the CPUs in `mask` (bit i is CPU i), if the process may use any. */
TUNED_PRIVATE void tuned_use_cores(tuned_ctx *ctx, uint64_t mask);

/* How many threads the current call may use. */
TUNED_PRIVATE int tuned_threads(const tuned_ctx *ctx);

/* Whether that many threads would start at once. If not, some will be late for an equal share. */
TUNED_PRIVATE int tuned_are_awake(const tuned_ctx *ctx, int threads);

/* For a job of a few microseconds, in which the time that news takes between cores counts. Lowers
 * *threads to those worth having, and returns how much of the `work`, in float32 multiply-adds, the
 * tasks after the first should share in the next tuned_parallel. */
TUNED_PRIVATE int64_t tuned_helpers_share(tuned_ctx *ctx, int *threads, int64_t work);

typedef void tuned_task_fn(void *job, int64_t task, int thread);

/* Runs tasks 0 to count - 1, and returns when all are done. They are handed out in order; with one
 * for each thread, a task tends to meet the same thread, and its cache, in every call. `thread` is
 * below `threads` and unique among tasks that run at once. One thread may end up running them all,
 * so a task never waits for another. */
TUNED_PRIVATE void tuned_parallel(tuned_ctx *ctx, int threads, int64_t count, tuned_task_fn *task,
                                  void *job);

/* ---- OpenCL: one in-order queue. Failures are statuses, and the context keeps the reason ---- */

typedef struct tuned_cl_limits {
    int64_t compute_units;
    int64_t max_group;    /* work-items */
    int64_t local_memory; /* bytes */
    int64_t max_alloc;    /* bytes in one buffer */
    double launch_work;   /* the multiply-adds that stay well under the driver's job limit */
    int shared_memory;    /* whether host and device use the same memory */
} tuned_cl_limits;

TUNED_PRIVATE const tuned_cl_limits *tuned_cl_device(const tuned_ctx *ctx);

typedef struct tuned_cl_program {
    uint64_t id; /* a hash of the text; builds are cached by it and their options */
    const char *const *lines;
    int line_count;
} tuned_cl_program;

/* Arm's scheduling controls. 0 leaves one to the driver, and a driver without it is not told. */
typedef struct tuned_cl_schedule {
    int registers;   /* for each work-item; each distinct number is built on first use */
    int group_batch; /* the work-groups that a compute unit is handed at once */
} tuned_cl_schedule;

typedef struct tuned_cl_launch {
    const tuned_cl_program *program;
    const char *options; /* for the compiler; each distinct text is built on first use */
    const char *kernel;
    size_t groups[3];     /* work-groups along each axis; none at all is a no-op */
    size_t group_size[3]; /* without the third, there are two axes */
    /* Its multiply-adds, or 0. Above launch_work it goes out in slices with global offsets, so
     * such a kernel finds its group from get_global_id and never asks for the launch's size. */
    double work;
    tuned_cl_schedule schedule; /* may be left out */
} tuned_cl_launch;

/* As for clSetKernelArg: a null value is that much local memory. */
typedef struct tuned_cl_arg {
    size_t size;
    const void *value;
} tuned_cl_arg;

TUNED_PRIVATE int tuned_cl_run(tuned_ctx *ctx, const tuned_cl_launch *launch,
                               const tuned_cl_arg *args, int count);

TUNED_PRIVATE int tuned_cl_alloc(tuned_ctx *ctx, size_t bytes, struct _cl_mem **buffer);
TUNED_PRIVATE void tuned_cl_dealloc(tuned_ctx *ctx, struct _cl_mem *buffer);

/* A 2D image over the start of a buffer, in pixels of four uints, for kernels to read. NULL where
 * the device cannot make it. Give it to tuned_cl_dealloc, at the earliest after its last launch. */
TUNED_PRIVATE struct _cl_mem *tuned_cl_image(tuned_ctx *ctx, struct _cl_mem *buffer, int64_t width,
                                             int64_t height);

/* The context's one working buffer, like tuned_scratch. */
TUNED_PRIVATE int tuned_cl_scratch(tuned_ctx *ctx, size_t bytes, struct _cl_mem **buffer);

/* A uint that is zero, by which work-groups can learn which of them ends last. That one must set it
 * to zero again. */
TUNED_PRIVATE int tuned_cl_counter(tuned_ctx *ctx, struct _cl_mem **buffer);

/* An image's shape, in the numbers of CL/cl.h. */
typedef struct tuned_cl_pixels {
    uint64_t type; /* a cl_mem_object_type, or 0 for a buffer */
    uint32_t format[2];
    size_t size[3];
} tuned_cl_pixels;

/* A buffer or image of a kernel that takes no offsets. */
typedef struct tuned_cl_array {
    const tuned_tensor *tensor; /* on the device, or NULL for working memory */
    size_t bytes;
    int is_read, is_written, is_zeroed;
    tuned_cl_pixels pixels;
} tuned_cl_array;

/* Finds an object for each array: its tensor's own buffer where that will do, else one of the
 * context's, with a copy. Closing brings back what was written to those. */
TUNED_PRIVATE int tuned_cl_open_arrays(tuned_ctx *ctx, const tuned_cl_array *arrays, int count,
                                       struct _cl_mem **objects);
TUNED_PRIVATE int tuned_cl_close_arrays(tuned_ctx *ctx, const tuned_cl_array *arrays, int count,
                                        struct _cl_mem *const *objects);

/* As clCreateSampler, but the context owns the result. */
struct _cl_sampler;
TUNED_PRIVATE int tuned_cl_sampler(tuned_ctx *ctx, int is_normalized, uint32_t addressing,
                                   uint32_t filter, struct _cl_sampler **sampler);

/* Calls `run` on device copies of `count` host tensors, and brings back those in the mask. */
TUNED_PRIVATE int tuned_cl_run_staged(tuned_call *call, int (*run)(tuned_call *call), int count,
                                      unsigned written);

/* Lets the host overwrite part of a buffer, until tuned_cl_unmap. */
TUNED_PRIVATE int tuned_cl_map_to_write(tuned_ctx *ctx, struct _cl_mem *buffer, size_t offset,
                                        size_t bytes, void **data);
TUNED_PRIVATE int tuned_cl_unmap(tuned_ctx *ctx, struct _cl_mem *buffer, void *data);

/* Writes or reads `count` units of a buffer from unit `first` on, whose bytes are at `data`. */
typedef void tuned_units_fn(void *job, int64_t first, int64_t count, void *data, int thread);

typedef struct tuned_cl_units {
    struct _cl_mem *buffer;
    int64_t count, bytes; /* how many units there are, and the size of one */
    tuned_units_fn *visit;
    void *job;
    int64_t offset; /* where they start in the buffer, in bytes; may be left out */
} tuned_cl_units;

/* These visit every unit once, on tuned_threads threads, through little memory of the host's. */
TUNED_PRIVATE int tuned_cl_write_units(tuned_ctx *ctx, const tuned_cl_units *units);
TUNED_PRIVATE int tuned_cl_read_units(tuned_ctx *ctx, const tuned_cl_units *units);

#endif
