/* Packed matrices, the place where each is kept, and the threads that multiply by them.
 * A function that fails has logged why. */
#ifndef MATRIX_H
#define MATRIX_H

#include "team.h"
#include "tuned.h"

#include <stdbool.h>

/* Comes before all else. */
bool matrix_start(void);

/* The format of that name, in any case, or -1 unless the header has kernels for it. */
int matrix_format(const char *name);

typedef struct {
    int format;
    int64_t rows, cols;
    size_t row_bytes;
} MatrixShape;

/* A slice of a matrix starts at a multiple of so many rows, and is meant for up to so many tokens.
 */
enum { SLICE_ROWS = 16, SLICE_TOKENS = 8 };

struct tuned_call;

typedef struct {
    MatrixShape shape;
    /* If the host's layout can be sliced: its start, the bytes of SLICE_ROWS rows, and the variant
     * for each number of tokens. */
    char *panels;
    size_t slice_bytes;
    int (*slicers[SLICE_TOKENS])(struct tuned_call *call);

    tuned_qgemv *on_host, *on_device; /* at least one */
    struct _cl_mem *buffer;           /* if `panels` are its mapping, in place of a second copy */
    unsigned device_batches;          /* bit k sends batches from 2^k up to the device */
} Matrix;

/* Says that matrices of so many bytes are about to be packed, which makes that quicker. */
void matrix_expect(size_t bytes);

/* Packs `count` dense matrices that follow one another in `bytes`: all of them, or none. */
bool matrix_pack(Matrix *matrices, int64_t count, const MatrixShape *shape, const void *bytes);
bool matrix_unpack(const Matrix *matrix, void *bytes);
void matrix_clear(Matrix *matrix);
bool matrix_prefers_device(const Matrix *matrix, int64_t batch);

/* Threads and working memory. Each may multiply by the same matrix at the same time. */
typedef struct Runner Runner;

/* It works on the calling thread alone, unless it has been given a team to lead. */
Runner *runner_new(void);
void runner_free(Runner *runner);
void runner_lead(Runner *runner, const Team *team);

/* While `shares` is set, products of the same `x` round it only once, so it must not change.
 * Each call forgets the roundings so far. */
void runner_share_roundings(Runner *runner, bool shares);

bool runner_multiply(Runner *runner, const Matrix *matrix, const tuned_tensor *x,
                     const tuned_tensor *y);

/* These take `rows` rows from `top` on, of a matrix that has `panels`. */
bool runner_multiply_slice(Runner *runner, const Matrix *matrix, int64_t top, int64_t rows,
                           const float *x, int64_t tokens, float *y);
bool runner_unpack_slice(Runner *runner, const Matrix *matrix, int64_t top, int64_t rows,
                         void *bytes);

/* Runs tasks 0 to count - 1, on as many threads as there are. `thread` tells those apart. */
void runner_parallel(Runner *runner, int64_t count,
                     void (*task)(void *job, int64_t task, int thread), void *job);

#endif
