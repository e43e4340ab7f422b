/* XXH64, which reads about as fast as memory in portable C. */
#ifndef TUNED_CHECKSUM_H
#define TUNED_CHECKSUM_H

#include "runtime/header/fragment.h"

#define TUNED_PRIME_1 0x9e3779b185ebca87u
#define TUNED_PRIME_2 0xc2b2ae3d27d4eb4fu
#define TUNED_PRIME_3 0x165667b19e3779f9u
#define TUNED_PRIME_4 0x85ebca77c2b2ae63u

TUNED_INLINE uint64_t tuned_xxh_rotate(uint64_t word, int bits) {
    return word << bits | word >> (64 - bits);
}

TUNED_INLINE uint64_t tuned_xxh_round(uint64_t lane, const void *word) {
    uint64_t value;
    memcpy(&value, word, sizeof value);
    return tuned_xxh_rotate(lane + value * TUNED_PRIME_2, 31) * TUNED_PRIME_1;
}

/* Of a multiple of 32 bytes, from 32 up, which is all that a saved file has. */
TUNED_HELPER uint64_t tuned_xxh64(const char *data, int64_t bytes, uint64_t seed) {
    uint64_t a = seed + TUNED_PRIME_1 + TUNED_PRIME_2, b = seed + TUNED_PRIME_2, c = seed;
    uint64_t d = seed - TUNED_PRIME_1;
    for (const char *at = data; at < data + bytes; at += 32) {
        __builtin_prefetch((const void *)((uintptr_t)at + 4096));
        a = tuned_xxh_round(a, at), b = tuned_xxh_round(b, at + 8);
        c = tuned_xxh_round(c, at + 16), d = tuned_xxh_round(d, at + 24);
    }
    const uint64_t lanes[] = {a, b, c, d};
    uint64_t sum = tuned_xxh_rotate(a, 1) + tuned_xxh_rotate(b, 7) + tuned_xxh_rotate(c, 12) +
                   tuned_xxh_rotate(d, 18);
    for (int lane = 0; lane < 4; lane++)
        sum = (sum ^ tuned_xxh_round(0, &lanes[lane])) * TUNED_PRIME_1 + TUNED_PRIME_4;
    sum += (uint64_t)bytes;
    sum = (sum ^ sum >> 33) * TUNED_PRIME_2;
    sum = (sum ^ sum >> 29) * TUNED_PRIME_3;
    return sum ^ sum >> 32;
}

#endif
