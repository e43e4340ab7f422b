/* The public declarations that every baked header opens with. */
#ifndef TUNED_API_H
#define TUNED_API_H

#include <stddef.h>
#include <stdint.h>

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
    TUNED_ERROR_CHECK
} tuned_status;

typedef enum tuned_dtype { TUNED_F32 = 1, TUNED_F64, TUNED_I64, TUNED_U8 } tuned_dtype;

#define TUNED_MAX_RANK 8

typedef struct tuned_ctx tuned_ctx;
struct _cl_mem;

/* Dense and row-major, on the host (`data`) or on the OpenCL device (`buffer`, `offset`). */
typedef struct tuned_tensor {
    void *data;
    struct _cl_mem *buffer;
    size_t offset; /* in bytes */
    struct tuned_storage *storage;
    int64_t dims[TUNED_MAX_RANK];
    int rank;
    tuned_dtype type;
    unsigned flags;
} tuned_tensor;

#endif
