/* Times queued qgemv calls on device tensors through a baked header.
 *
 *   queued FORMAT ACT ROWS COLS BATCH
 *
 * FORMAT and ACT are numbers of the header's enums. Prints milliseconds, bytes and the variant. */
#define _POSIX_C_SOURCE 200809L
#include "tuned.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 100, ROUNDS = 9 };

static tuned_ctx *ctx;

static void require(int status) {
    if (status != TUNED_OK) {
        fprintf(stderr, "error: %s: %s\n", tuned_strerror(status), tuned_reason(ctx));
        exit(1);
    }
}

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e3 * (double)time.tv_sec + 1e-6 * (double)time.tv_nsec;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    static const int64_t values[] = {32, 32, 256, 256}, bytes[] = {34, 18, 144, 210};
    require(argc == 6 ? TUNED_OK : TUNED_ERROR_ARGUMENT);
    const int format = atoi(argv[1]) & 3;
    const int64_t rows = atol(argv[3]), cols = atol(argv[4]), batch = atol(argv[5]);
    const int64_t sizes[][2] = {
        {rows, cols / values[format] * bytes[format]}, {batch, cols}, {batch, rows}};
    const tuned_options options = {.target = "opencl"};
    require(tuned_open(&ctx, &options));
    tuned_tensor weights, host_x, x, y;
    require(tuned_uninitialized(ctx, &weights, TUNED_HOST, TUNED_U8, 2, sizes[0]));
    require(tuned_uninitialized(ctx, &host_x, TUNED_HOST, TUNED_F32, 2, sizes[1]));
    require(tuned_uninitialized(ctx, &y, TUNED_DEVICE, TUNED_F32, 2, sizes[2]));
    /* With this bit clear in every pair of bytes, all fp16 scales are finite. */
    for (int64_t i = 0; i < rows * sizes[0][1] / 2; i++)
        ((uint16_t *)weights.data)[i] = (uint16_t)((uint64_t)(i * i) * 2654435761u >> 20 & 0xbfff);
    for (int64_t i = 0; i < batch * cols; i++)
        ((float *)host_x.data)[i] = (float)(i * 7919 % 2001 - 1000) / 1000;
    require(tuned_clone(ctx, &x, TUNED_DEVICE, &host_x));
    tuned_qgemv *handle;
    require(tuned_qgemv_prepare(ctx, &handle, &weights, (tuned_format)format,
                                (tuned_act)atoi(argv[2]), NULL));
    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        const double start = now_ms();
        for (int call = 0; call < CALLS; call++)
            require(tuned_qgemv_run(handle, &x, &y));
        require(tuned_finish(ctx));
        times[round] = (now_ms() - start) / CALLS;
    }
    qsort(times, ROUNDS, sizeof *times, compare);
    printf("%g %zu %s\n", times[ROUNDS / 2], tuned_bytes(&weights), tuned_last_variant(ctx));
    tuned_qgemv_free(handle);
    tuned_release(&weights), tuned_release(&host_x), tuned_release(&x), tuned_release(&y);
    tuned_close(ctx);
    return 0;
}
