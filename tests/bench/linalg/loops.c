/* What the linear algebra benchmarks cannot do from Python: loops around calls that take
 * nanoseconds, and the machine's ceilings. They build it for the machine that they run on. */
#include "../../../runtime/support/api.h"

#include <string.h>
#ifdef __AVX__
#include <immintrin.h>
#endif

enum { ROW_MAJOR = 101, PLAIN = 111, VECTOR_BYTES = 64, CHAINS = 12 };

typedef uint64_t Words __attribute__((vector_size(VECTOR_BYTES)));
typedef float Floats __attribute__((vector_size(VECTOR_BYTES)));

typedef int Gemm(tuned_ctx *, int, int, double, double, const tuned_tensor *, const tuned_tensor *,
                 const tuned_tensor *);
typedef void Sgemm(int, int, int, int, int, int, float, const float *, int, const float *, int,
                   float, float *, int);
typedef void Dgemm(int, int, int, int, int, int, double, const double *, int, const double *, int,
                   double, double *, int);

int repeat_gemm(int64_t calls, Gemm *gemm, tuned_ctx *ctx, const tuned_tensor *a,
                const tuned_tensor *b, const tuned_tensor *c, int ta, int tb) {
    int status = 0;
    while (calls--)
        status |= gemm(ctx, ta, tb, 1, 0, a, b, c);
    return status;
}

int repeat_blas(int64_t calls, void (*gemm)(void), const tuned_tensor *a, const tuned_tensor *b,
                const tuned_tensor *c, int ta, int tb) {
    const int m = (int)c->dims[0], n = (int)c->dims[1], k = (int)a->dims[!ta];
    const int lda = (int)a->dims[1], ldb = (int)b->dims[1];
    while (calls--) {
        if (c->type == TUNED_F32)
            ((Sgemm *)gemm)(ROW_MAJOR, PLAIN + ta, PLAIN + tb, m, n, k, 1, a->data, lda, b->data,
                            ldb, 0, c->data, n);
        else
            ((Dgemm *)gemm)(ROW_MAJOR, PLAIN + ta, PLAIN + tb, m, n, k, 1, a->data, lda, b->data,
                            ldb, 0, c->data, n);
    }
    return 0;
}

uint64_t read_memory(int64_t calls, const char *from, int64_t bytes, int64_t streams) {
    const int64_t length = bytes / streams / VECTOR_BYTES * VECTOR_BYTES;
    Words all = {0}, next;
    while (calls--) {
        for (int64_t at = 0; at < length; at += VECTOR_BYTES) {
            for (int64_t stream = 0; stream < streams; stream++) {
                memcpy(&next, from + stream * length + at, sizeof next);
                all += next;
            }
        }
    }
    uint64_t sum = 0;
    for (size_t lane = 0; lane < sizeof all / sizeof sum; lane++)
        sum += all[lane];
    return sum;
}

void copy_memory(int64_t calls, char *to, const char *from, int64_t bytes, int64_t bypasses_cache) {
    while (calls--) {
        int64_t at = 0;
#ifdef __AVX__
        for (; bypasses_cache && at + 32 <= bytes; at += 32)
            _mm256_stream_si256((void *)(to + at), _mm256_loadu_si256((const void *)(from + at)));
#endif
        (void)bypasses_cache;
        memcpy(to + at, from + at, (size_t)(bytes - at));
    }
}

float multiply_add(int64_t flops, float factor) {
    Floats sums[CHAINS];
    for (int chain = 0; chain < CHAINS; chain++)
        sums[chain] = (Floats){0} + (float)chain;
    for (; flops > 0; flops -= 2 * CHAINS * VECTOR_BYTES / 4) {
#pragma GCC unroll 12
        for (int chain = 0; chain < CHAINS; chain++)
            sums[chain] = sums[chain] * factor + factor;
    }
    for (int chain = 1; chain < CHAINS; chain++)
        sums[0] += sums[chain];
    return sums[0][0];
}
