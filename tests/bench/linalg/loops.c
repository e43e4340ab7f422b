/* The machine's ceilings, built for the machine that they run on. */
#include <stdint.h>
#include <string.h>
#ifdef __AVX__
#include <immintrin.h>
#endif

enum { VECTOR_BYTES = 64, CHAINS = 12 };

typedef uint64_t Words __attribute__((vector_size(VECTOR_BYTES)));
typedef float Floats __attribute__((vector_size(VECTOR_BYTES)));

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
