/* Times qgemv through a baked header beside ggml's mul_mat, in turns, and measures both errors.
 *
 *   beside_ggml THREADS FORMAT,ACT,ROWS,COLS,BATCH...
 *
 * Weights above 256 MiB are also read by the fastest of several plain loops. */
#define _GNU_SOURCE
#include "tuned.h"

#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-cpu.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 7, DISTINCT_ROWS = 256, SWEEP_BYTES = 256 << 20, HUGE_PAGE = 2 << 20, READERS = 6 };

typedef struct {
    enum ggml_type type;
    int64_t rows, cols, batch;
    size_t row_bytes, bytes;
    uint8_t *weights;
    float *x, *y;
    tuned_qgemv *handle;
    struct ggml_context *tensors[2];
    ggml_backend_buffer_t buffers[2];
    struct ggml_cgraph *graph;
    struct ggml_tensor *product;
    int reader;
} Case;

static int threads;
static tuned_ctx *ctx;
static ggml_backend_t backend;

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "error: %s\n", what);
        exit(1);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void *allocate(size_t bytes) {
    bytes = (bytes / HUGE_PAGE + 1) * HUGE_PAGE;
    void *block = aligned_alloc(HUGE_PAGE, bytes);
    require(block != NULL, "out of memory");
    madvise(block, bytes, MADV_HUGEPAGE);
    return block;
}

static void fill_normal(float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48()));
}

static void make_data(Case *c) {
    float *real = allocate(DISTINCT_ROWS * c->cols * sizeof(float));
    const int64_t distinct = c->rows < DISTINCT_ROWS ? c->rows : DISTINCT_ROWS;
    c->row_bytes = ggml_row_size(c->type, c->cols), c->bytes = c->rows * c->row_bytes;
    c->weights = allocate(c->bytes);
    c->x = allocate(c->batch * c->cols * sizeof(float));
    c->y = allocate(c->batch * c->rows * sizeof(float));
    fill_normal(real, distinct * c->cols);
    fill_normal(c->x, c->batch * c->cols);
    ggml_quantize_chunk(c->type, real, c->weights, 0, distinct, c->cols, NULL);
    for (int64_t row = distinct; row < c->rows; row++)
        memcpy(c->weights + row * c->row_bytes, c->weights + row % distinct * c->row_bytes,
               c->row_bytes);
    free(real);
}

/* As llama.cpp does, uses the repacking buffer type wherever it supports the product. */
static void prepare_ggml(Case *c) {
    const struct ggml_init_params params = {16 << 20, NULL, true};
    c->tensors[0] = ggml_init(params), c->tensors[1] = ggml_init(params);
    struct ggml_tensor *weights = ggml_new_tensor_2d(c->tensors[0], c->type, c->cols, c->rows);
    struct ggml_tensor *x = ggml_new_tensor_2d(c->tensors[1], GGML_TYPE_F32, c->cols, c->batch);
    c->product = ggml_mul_mat(c->tensors[1], weights, x);
    ggml_backend_dev_t device = ggml_backend_get_device(backend);
    const ggml_backend_dev_get_extra_bufts_t extras =
        (ggml_backend_dev_get_extra_bufts_t)ggml_backend_reg_get_proc_address(
            ggml_backend_dev_backend_reg(device), "ggml_backend_dev_get_extra_bufts");
    ggml_backend_buffer_type_t type = ggml_backend_cpu_buffer_type();
    for (ggml_backend_buffer_type_t *extra = extras(device); *extra; extra++) {
        weights->buffer = ggml_backend_buft_alloc_buffer(*extra, 0);
        if (ggml_backend_dev_supports_op(device, c->product))
            type = *extra;
        ggml_backend_buffer_free(weights->buffer);
        weights->buffer = NULL;
    }
    c->buffers[0] = ggml_backend_alloc_ctx_tensors_from_buft(c->tensors[0], type);
    c->buffers[1] = ggml_backend_alloc_ctx_tensors(c->tensors[1], backend);
    ggml_backend_tensor_set(weights, c->weights, 0, c->bytes);
    ggml_backend_tensor_set(x, c->x, 0, ggml_nbytes(x));
    c->graph = ggml_new_graph(c->tensors[1]);
    ggml_build_forward_expand(c->graph, c->product);
}

static void run_tuned(const Case *c) {
    const tuned_tensor x = tuned_matrix(c->x, TUNED_F32, c->batch, c->cols);
    const tuned_tensor y = tuned_matrix(c->y, TUNED_F32, c->batch, c->rows);
    require(tuned_qgemv_run(c->handle, &x, &y) == TUNED_OK, tuned_reason(ctx));
}

static void run_ggml(const Case *c) {
    require(ggml_backend_graph_compute(backend, c->graph) == GGML_STATUS_SUCCESS, "ggml failed");
}

typedef uint64_t Line __attribute__((vector_size(64)));

/* One, two or four streams for each thread, with or without prefetching. */
static void run_read(const Case *c) {
    const size_t streams = (size_t)1 << c->reader / 2, ahead = c->reader % 2 ? 32 : 0;
    const size_t length = c->bytes / sizeof(Line) / (threads * streams);
#pragma omp parallel for num_threads(threads)
    for (int thread = 0; thread < threads; thread++) {
        const Line *lines = (const Line *)c->weights + thread * streams * length;
        Line sum = {0};
        for (size_t at = 0; at + 2 <= length; at += 2) {
            for (const Line *line = lines + at; line < lines + streams * length; line += length) {
                if (ahead)
                    __builtin_prefetch(line + ahead), __builtin_prefetch(line + ahead + 1);
                sum ^= line[0] ^ line[1];
            }
        }
        __asm__ volatile("" : : "m"(sum));
    }
}

/* Waits for the other side's threads to stop spinning, warms up, and then times for as long. */
static double time_turn(void (*run)(const Case *), const Case *c) {
    usleep(10000);
    double each = 0;
    for (int pass = 0; pass < 2; pass++) {
        const double start = now();
        int calls = 0;
        do
            run(c), calls++;
        while (now() - start < 0.012);
        each = (now() - start) / calls;
    }
    return each;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values) {
    qsort(values, ROUNDS, sizeof *values, compare);
    return values[ROUNDS / 2];
}

/* Against float64 on ggml's own decoding, over the last rows of some tokens. */
static double relative_error(const Case *c, const float *y) {
    float *row = allocate(c->cols * sizeof(float));
    double error = 0, size = 0;
    for (int64_t r = c->rows - 1; r >= 0 && r >= c->rows - DISTINCT_ROWS; r--) {
        ggml_get_type_traits(c->type)->to_float(c->weights + r * c->row_bytes, row, c->cols);
        for (int64_t token = 0; token < c->batch; token += c->batch / 32 + 1) {
            double exact = 0;
            for (int64_t col = 0; col < c->cols; col++)
                exact += (double)row[col] * c->x[token * c->cols + col];
            error += pow(y[token * c->rows + r] - exact, 2), size += exact * exact;
        }
    }
    free(row);
    return sqrt(error / size);
}

static void choose_reader(Case *c) {
    double least = INFINITY;
    int best = 0;
    for (int turn = 0; turn < 3 * READERS; turn++) {
        c->reader = turn % READERS;
        const double seconds = time_turn(run_read, c);
        if (seconds < least)
            least = seconds, best = c->reader;
    }
    c->reader = best;
}

static void measure(Case *c, const char *name) {
    const int sweeps = c->bytes > SWEEP_BYTES;
    double ours[ROUNDS], theirs[ROUNDS], ratios[ROUNDS], shares[ROUNDS];
    if (sweeps)
        choose_reader(c);
    for (int round = 0; round < ROUNDS; round++) {
        theirs[round] = time_turn(run_ggml, c), ours[round] = time_turn(run_tuned, c);
        ratios[round] = theirs[round] / ours[round];
        shares[round] = sweeps ? time_turn(run_read, c) / ours[round] : 0;
    }
    const double work =
        1e-9 * (c->batch > 1 ? 2.0 * (double)(c->rows * c->cols * c->batch) : (double)c->bytes);
    printf("%-26s %7.1f %7.1f %-5s %6.2fx %9.2e %9.2e %-10s", name, work / median(ours),
           work / median(theirs), c->batch > 1 ? "GOP/s" : "GB/s", median(ratios),
           relative_error(c, c->y), relative_error(c, c->product->data),
           ggml_backend_buffer_name(c->buffers[0]));
    printf(sweeps ? " %.0f%% of plain reads\n" : "\n", 100 * median(shares));
}

static void run_case(const char *name) {
    static const enum ggml_type types[] = {GGML_TYPE_Q8_0, GGML_TYPE_Q4_0, GGML_TYPE_Q4_K,
                                           GGML_TYPE_Q6_K};
    Case c = {0};
    char format[8], act[8];
    require(sscanf(name, "%7[^,],%7[^,],%ld,%ld,%ld", format, act, &c.rows, &c.cols, &c.batch) == 5,
            "a case reads q4_0,q8,8192,2048,1");
    int index = 0;
    while (strcasecmp(format, ggml_type_name(types[index])) != 0)
        require(++index < 4, "unknown format");
    c.type = types[index];
    make_data(&c);
    prepare_ggml(&c);
    const tuned_tensor weights = tuned_matrix(c.weights, TUNED_U8, c.rows, (int64_t)c.row_bytes);
    require(tuned_qgemv_prepare(ctx, &c.handle, &weights, (tuned_format)index,
                                strcmp(act, "q8") ? TUNED_ACT_F32 : TUNED_ACT_Q8, NULL) == TUNED_OK,
            tuned_reason(ctx));
    measure(&c, name);
    tuned_qgemv_free(c.handle);
    for (int i = 0; i < 2; i++)
        ggml_backend_buffer_free(c.buffers[i]), ggml_free(c.tensors[i]);
    free(c.weights), free(c.x), free(c.y);
}

int main(int argc, char **argv) {
    require(argc > 2 && (threads = atoi(argv[1])) > 0, "usage: beside_ggml THREADS CASE...");
    const tuned_options options = {.target = "cpu", .threads = threads};
    require(tuned_open(&ctx, &options) == TUNED_OK, tuned_reason(NULL));
    backend = ggml_backend_cpu_init();
    struct ggml_threadpool_params pool_params = ggml_threadpool_params_default(threads);
    ggml_threadpool_t pool = ggml_threadpool_new(&pool_params);
    ggml_backend_cpu_set_n_threads(backend, threads);
    ggml_backend_cpu_set_threadpool(backend, pool);
    printf("%-26s %7s %7s %13s %9s %9s %s\n", "case", "tuned", "ggml", "ratio", "error", "ggml's",
           "buffer");
    for (int i = 2; i < argc; i++)
        run_case(argv[i]);
    ggml_backend_free(backend);
    ggml_threadpool_free(pool);
    tuned_close(ctx);
    return 0;
}
