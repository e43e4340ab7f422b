/* Plain reads of memory by all threads, as the ceiling of a sweep over weights. */
#include <stddef.h>
#include <stdint.h>

typedef uint64_t Line __attribute__((vector_size(64)));

/* `lines` is aligned. Each thread has `streams`, which it fetches `ahead` lines in advance. */
void read_lines(const Line *lines, size_t count, size_t threads, size_t streams, size_t ahead) {
    const size_t length = count / (threads * streams);
#pragma omp parallel for num_threads(threads)
    for (size_t thread = 0; thread < threads; thread++) {
        const Line *own = lines + thread * streams * length;
        Line sum = {0};
        for (size_t at = 0; at + 2 <= length; at += 2) {
            for (const Line *line = own + at; line < own + streams * length; line += length) {
                if (ahead)
                    __builtin_prefetch(line + ahead), __builtin_prefetch(line + ahead + 1);
                sum ^= line[0] ^ line[1];
            }
        }
        __asm__ volatile("" : : "m"(sum));
    }
}
