/* Times the baked example ops beside their plain loops, in alternation. examples.sh builds it. */
#define _POSIX_C_SOURCE 200809L
#define TUNED_IMPLEMENTATION
#include "tuned.h"

#include <time.h>

void plain_softmax(int64_t rows, int64_t cols, const float *x, float *y);
void plain_convolve(int rows, int cols, int size, const uint8_t *image, const float *weights,
                    uint8_t *filtered);

enum { ROUNDS = 21, ROWS = 512, COLS = 1000, HEIGHT = 1080, WIDTH = 1920, SIZE = 5 };

static float logits[ROWS * COLS], shares[ROWS * COLS], weights[SIZE * SIZE];
static uint8_t image[(HEIGHT + SIZE - 1) * (WIDTH + SIZE - 1)], filtered[HEIGHT * WIDTH];

/* Without a context, these run the plain loop. */
static int softmax(tuned_ctx *ctx) {
    const tuned_tensor x = tuned_matrix(logits, TUNED_F32, ROWS, COLS);
    const tuned_tensor y = tuned_matrix(shares, TUNED_F32, ROWS, COLS);
    if (ctx)
        return tuned_softmax(ctx, &x, &y);
    plain_softmax(ROWS, COLS, logits, shares);
    return TUNED_OK;
}

static int convolve(tuned_ctx *ctx) {
    const tuned_tensor in = tuned_matrix(image, TUNED_U8, HEIGHT + SIZE - 1, WIDTH + SIZE - 1);
    const tuned_tensor filter = tuned_matrix(weights, TUNED_F32, SIZE, SIZE);
    const tuned_tensor out = tuned_matrix(filtered, TUNED_U8, HEIGHT, WIDTH);
    if (ctx)
        return tuned_convolve(ctx, &in, &filter, &out);
    plain_convolve(HEIGHT, WIDTH, SIZE, image, weights, filtered);
    return TUNED_OK;
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int compare(tuned_ctx *ctx, const char *name, int (*call)(tuned_ctx *)) {
    double times[2][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        for (int tuned = 0; tuned < 2; tuned++) {
            const double start = now_ms();
            if (call(tuned ? ctx : NULL) != TUNED_OK)
                return fprintf(stderr, "%s: %s\n", name, tuned_reason(ctx)), 1;
            times[tuned][round] = now_ms() - start;
        }
    }
    qsort(times[0], ROUNDS, sizeof(double), ascending);
    qsort(times[1], ROUNDS, sizeof(double), ascending);
    const double plain = times[0][ROUNDS / 2], fast = times[1][ROUNDS / 2];
    printf("%-9s plain %.3f ms, tuned %.3f ms: %.1fx (%s)\n", name, plain, fast, plain / fast,
           tuned_last_variant(ctx));
    return 0;
}

int main(void) {
    uint64_t state = 1;
    for (size_t i = 0; i < sizeof logits / sizeof *logits; i++)
        logits[i] = (float)(10 * tuned_uniform(&state));
    for (size_t i = 0; i < sizeof weights / sizeof *weights; i++)
        weights[i] = (float)(0.04 + 0.02 * tuned_uniform(&state));
    for (size_t i = 0; i < sizeof image; i++)
        image[i] = (uint8_t)tuned_random(&state);

    tuned_ctx *ctx;
    if (tuned_open(&ctx, &(tuned_options){.threads = 1}) != TUNED_OK)
        return fprintf(stderr, "%s\n", tuned_reason(NULL)), 1;
    const int failed = compare(ctx, "softmax", softmax) || compare(ctx, "convolve", convolve);
    tuned_close(ctx);
    return failed;
}
