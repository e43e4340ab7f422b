/* Packed matrices, the place where each is kept, and the threads that multiply by them.
 * A function that fails has logged why. */
#ifndef MATRIX_H
#define MATRIX_H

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

typedef struct {
    tuned_qgemv *on_host, *on_device; /* at least one */
    unsigned device_batches;          /* with both, bit k sends batches from 2^k up to the device */
} Matrix;

/* Packs `count` dense matrices that follow one another in `bytes`: all of them, or none. */
bool matrix_pack(Matrix *matrices, int64_t count, const MatrixShape *shape, const void *bytes);
bool matrix_unpack(const Matrix *matrix, void *bytes);
void matrix_clear(Matrix *matrix);

/* Threads and working memory. Each may multiply by the same matrix at the same time. */
typedef struct Runner Runner;

Runner *runner_new(int threads);
void runner_free(Runner *runner);
void runner_set_threads(Runner *runner, int threads);
int runner_threads(const Runner *runner);

/* While `shares` is set, products of the same `x` round it only once, so it must not change.
 * Each call forgets the roundings so far. */
void runner_share_roundings(Runner *runner, bool shares);

bool runner_multiply(Runner *runner, const Matrix *matrix, const tuned_tensor *x,
                     const tuned_tensor *y);

/* Runs tasks 0 to count - 1, on as many threads as there are. `thread` tells those apart. */
void runner_parallel(Runner *runner, int64_t count,
                     void (*task)(void *job, int64_t task, int thread), void *job);

#endif
