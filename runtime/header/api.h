/* The public declarations that every baked header opens with. */
#ifndef TUNED_API_H
#define TUNED_API_H

#include <stddef.h>
#include <stdint.h>

/* Goes before every public function. Define it to export them from a shared library. */
#ifndef TUNED_API
#define TUNED_API
#endif

/* Initialises options or hints to their defaults, in C and in C++. */
/* clang-format off */
#ifdef __cplusplus
#define TUNED_DEFAULTS {}
#else
#define TUNED_DEFAULTS {0}
#endif
/* clang-format on */

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Statuses: what every call that returns an int returns ---- */

typedef enum tuned_status {
    TUNED_OK = 0,
    TUNED_ERROR_ARGUMENT, /* a null pointer, an invalid tensor or an unknown option */
    TUNED_ERROR_TYPE,
    TUNED_ERROR_SHAPE,
    TUNED_ERROR_LIMIT, /* a size above what the op allows */
    TUNED_ERROR_OVERLAP,
    TUNED_ERROR_MEMORY,
    TUNED_ERROR_NO_TARGET,
    TUNED_ERROR_BUILD,
    TUNED_ERROR_LAUNCH,
    TUNED_ERROR_CHECK,
    TUNED_ERROR_FILE /* one that cannot be read, written or trusted */
} tuned_status;

TUNED_API const char *tuned_strerror(int status);

/* ---- Contexts: threads, working memory and the OpenCL device ---- */

typedef struct tuned_ctx tuned_ctx;
typedef enum tuned_place { TUNED_HOST, TUNED_DEVICE } tuned_place;
struct _cl_command_queue; /* cl_command_queue and cl_mem, without OpenCL's headers */
struct _cl_mem;

/* `allocate` returns a block aligned to 64 bytes, or NULL. Any thread may call either. */
typedef struct tuned_allocator {
    void *(*allocate)(void *user, size_t bytes);
    void (*release)(void *user, void *block);
    void *user;
} tuned_allocator;

/* `run` calls work(job, 0) to work(job, count - 1), at once or in any order, and waits for them. */
typedef struct tuned_thread_pool {
    void (*run)(void *user, int count, void (*work)(void *job, int index), void *job);
    void *user;
} tuned_thread_pool;

/* Zero is the default for every field. */
typedef struct tuned_options {
    /* "cpu", "opencl", a tuned target's name, or an instruction set to go no further than.
     * The default is $TUNED_TARGET, else whatever measured fastest. */
    const char *target;
    int threads; /* default: $TUNED_THREADS, else what the affinity mask and CPU quota allow */
    tuned_allocator allocator;
    tuned_thread_pool pool;
    struct _cl_command_queue *queue; /* an in-order queue for all OpenCL work; it is retained */
    const char *cache_folder;        /* where built OpenCL programs are kept for later processes */
    const char *record; /* a workload file, to which the shapes of the calls are added */
    /* Several threads may be in `allocator` and `pool` at once. Otherwise, if either is given,
     * the calls of different threads take turns. */
    int thread_safe;
} tuned_options;

/* `options` may be NULL. On failure *ctx is NULL, and tuned_reason(NULL) says why. */
TUNED_API int tuned_open(tuned_ctx **ctx, const tuned_options *options);

/* What the context holds is freed once its handles and owned tensors are too. NULL is ignored. */
TUNED_API void tuned_close(tuned_ctx *ctx);

/* Waits for calls whose outputs are on the device. */
TUNED_API int tuned_finish(tuned_ctx *ctx);

/* This and the next three speak of the calling thread's own calls on the context.
 * Why the latest failure or fall-back to the CPU happened, or "". The text lasts until the thread
 * asks again. */
TUNED_API const char *tuned_reason(const tuned_ctx *ctx);

/* The variant that the latest op ran, as "target template parameters", or "". */
TUNED_API const char *tuned_last_variant(const tuned_ctx *ctx);

/* Where the latest op ran, which is where its tensors are best kept. */
TUNED_API tuned_place tuned_last_place(const tuned_ctx *ctx);

/* The most threads that the latest op used at once on the host, the caller's among them, or 0. */
TUNED_API int tuned_last_threads(const tuned_ctx *ctx);

/* How many blocks of host or device memory the context has asked for so far. */
TUNED_API int64_t tuned_allocations(const tuned_ctx *ctx);

/* The queue that device tensors live on, which is opened on first use. */
TUNED_API int tuned_queue(tuned_ctx *ctx, struct _cl_command_queue **queue);

/* ---- Tensors ---- */

typedef enum tuned_dtype {
    TUNED_F32 = 1,
    TUNED_F64,
    TUNED_I64,
    TUNED_U8,
    TUNED_I8,
    TUNED_U16,
    TUNED_I16,
    TUNED_U32,
    TUNED_I32,
    TUNED_F16, /* IEEE half precision */
    TUNED_U64
} tuned_dtype;

#define TUNED_MAX_RANK 8
#define TUNED_READ_ONLY 1u /* a flag: calls refuse to write to the tensor or its views */

/* Dense and row-major, on the host (`data`) or on the OpenCL device (`buffer`, `offset`).
 * One that is all zeros is invalid, and every call refuses it. */
typedef struct tuned_tensor {
    void *data;
    struct _cl_mem *buffer;
    size_t offset;                 /* in bytes */
    struct tuned_storage *storage; /* NULL when borrowed */
    int64_t dims[TUNED_MAX_RANK];
    int rank;
    tuned_dtype type;
    unsigned flags;
} tuned_tensor;

/* These wrap the caller's memory without copying it. They give an invalid tensor for a pointer that
 * is not aligned to its type or is null with elements, a negative or overflowing size, or a buffer
 * that is too short or of another OpenCL context. */
TUNED_API tuned_tensor tuned_borrow(const void *data, tuned_dtype type, int rank,
                                    const int64_t *dims);
TUNED_API tuned_tensor tuned_vector(const void *data, tuned_dtype type, int64_t count);
TUNED_API tuned_tensor tuned_matrix(const void *data, tuned_dtype type, int64_t rows, int64_t cols);
TUNED_API tuned_tensor tuned_borrow_buffer(tuned_ctx *ctx, struct _cl_mem *buffer, size_t offset,
                                           tuned_dtype type, int rank, const int64_t *dims);

TUNED_API int tuned_is_valid(const tuned_tensor *tensor);

/* The number of elements and of bytes; 0 for an invalid tensor. */
TUNED_API int64_t tuned_count(const tuned_tensor *tensor);
TUNED_API size_t tuned_bytes(const tuned_tensor *tensor);

/* These make *out a new tensor that owns 64-byte aligned storage, or an invalid one on failure. */
TUNED_API int tuned_uninitialized(tuned_ctx *ctx, tuned_tensor *out, tuned_place place,
                                  tuned_dtype type, int rank, const int64_t *dims);
TUNED_API int tuned_zeros(tuned_ctx *ctx, tuned_tensor *out, tuned_place place, tuned_dtype type,
                          int rank, const int64_t *dims);
TUNED_API int tuned_clone(tuned_ctx *ctx, tuned_tensor *out, tuned_place place,
                          const tuned_tensor *source);

/* These share the storage of `source` and add a reference to it, unless `out` is `source`.
 * A view is `count` entries of the first axis. One of a reshape's dims may be -1, to be inferred.
 */
TUNED_API tuned_tensor tuned_retain(const tuned_tensor *source);
TUNED_API int tuned_view(tuned_tensor *out, const tuned_tensor *source, int64_t first,
                         int64_t count);
TUNED_API int tuned_reshape(tuned_tensor *out, const tuned_tensor *source, int rank,
                            const int64_t *dims);

/* Drops one reference, if the tensor has any, and leaves it invalid. */
TUNED_API void tuned_release(tuned_tensor *tensor);

/* Gives the tensor new dims. Storage that it alone owns is reused when large enough; otherwise it
 * moves to new storage. Either way its leading elements stay and any others are uninitialised. */
TUNED_API int tuned_resize(tuned_ctx *ctx, tuned_tensor *tensor, int rank, const int64_t *dims);

/* An integer tensor refuses a value that it cannot hold exactly. */
TUNED_API int tuned_fill(tuned_ctx *ctx, const tuned_tensor *tensor, double value);

/* Between any two places. Types and dims must agree. */
TUNED_API int tuned_copy(tuned_ctx *ctx, const tuned_tensor *to, const tuned_tensor *from);

/* Lets the host read and write any tensor, with no copy where the device shares its memory.
 * No call may use the tensor until it is unmapped. */
TUNED_API int tuned_map(tuned_ctx *ctx, const tuned_tensor *tensor, void **data);
TUNED_API int tuned_unmap(tuned_ctx *ctx, const tuned_tensor *tensor, void *data);

#ifdef __cplusplus
}
#endif

#endif
