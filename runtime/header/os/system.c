/* Reads the processor's features and identity, and counts the threads that may run. */
#include "runtime/header/os/system.h"

#if defined(__x86_64__)

enum { TUNED_EAX, TUNED_EBX, TUNED_ECX, TUNED_EDX };
enum { TUNED_SAVES_YMM = 0x06, TUNED_SAVES_ZMM = 0xe6 };

static const struct {
    const char *name;
    unsigned leaf, subleaf, word, bit;
    unsigned saved; /* the registers that the kernel must save, as bits of XCR0 */
} tuned_features[] = {{"avx2", 7, 0, TUNED_EBX, 5, TUNED_SAVES_YMM},
                      {"fma", 1, 0, TUNED_ECX, 12, TUNED_SAVES_YMM},
                      {"f16c", 1, 0, TUNED_ECX, 29, TUNED_SAVES_YMM},
                      {"avxvnni", 7, 1, TUNED_EAX, 4, TUNED_SAVES_YMM},
                      {"avx512f", 7, 0, TUNED_EBX, 16, TUNED_SAVES_ZMM},
                      {"avx512bw", 7, 0, TUNED_EBX, 30, TUNED_SAVES_ZMM},
                      {"avx512dq", 7, 0, TUNED_EBX, 17, TUNED_SAVES_ZMM},
                      {"avx512vl", 7, 0, TUNED_EBX, 31, TUNED_SAVES_ZMM},
                      {"avx512vnni", 7, 0, TUNED_ECX, 11, TUNED_SAVES_ZMM},
                      {"avx512vbmi", 7, 0, TUNED_ECX, 1, TUNED_SAVES_ZMM},
                      {"avx512bf16", 7, 1, TUNED_EAX, 5, TUNED_SAVES_ZMM},
                      {"gfni", 7, 0, TUNED_ECX, 8, 0},
                      {NULL, 0, 0, 0, 0, 0}};

static unsigned tuned_cpuid(unsigned leaf, unsigned subleaf, unsigned word) {
    unsigned words[4];
    __asm__ volatile("cpuid"
                     : "=a"(words[0]), "=b"(words[1]), "=c"(words[2]), "=d"(words[3])
                     : "a"(leaf), "c"(subleaf));
    return words[word];
}

static unsigned tuned_saved_registers(void) {
    unsigned low = 0, high;
    if (tuned_cpuid(1, 0, TUNED_ECX) >> 27 & 1) /* OSXSAVE */
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static int tuned_feature_present(int index) {
    const unsigned leaf = tuned_features[index].leaf, saved = tuned_features[index].saved;
    if (leaf > tuned_cpuid(0, 0, TUNED_EAX) || (tuned_saved_registers() & saved) != saved)
        return 0;
    const unsigned word =
        tuned_cpuid(leaf, tuned_features[index].subleaf, tuned_features[index].word);
    return (int)(word >> tuned_features[index].bit & 1);
}

/* The vendor's first letters, then family and model without the stepping. */
void tuned_cpu_identity(char identity[TUNED_TEXT_SIZE]) {
    const unsigned vendor = tuned_cpuid(0, 0, TUNED_EBX);
    snprintf(identity, TUNED_TEXT_SIZE, "%.4s %x", (const char *)&vendor,
             tuned_cpuid(1, 0, TUNED_EAX) >> 4);
}

#else

static const struct {
    const char *name;
    unsigned bit; /* of Linux's AT_HWCAP */
} tuned_features[] = {
#if defined(__aarch64__)
    {"neon", 1},
    {"dotprod", 20},
#endif
    {NULL, 0}};

static int tuned_feature_present(int index) {
    return (int)(tuned_hardware_capabilities() >> tuned_features[index].bit & 1);
}

#endif

const char *tuned_cpu_feature(int index) {
    const int count = (int)(sizeof tuned_features / sizeof *tuned_features);
    return index >= 0 && index < count ? tuned_features[index].name : NULL;
}

uint64_t tuned_cpu_features(void) {
    uint64_t present = 0;
    for (int index = 0; tuned_cpu_feature(index); index++)
        present |= (uint64_t)tuned_feature_present(index) << index;
    return present;
}

int tuned_cpu_threads(void) {
    tuned_cpu_set set;
    tuned_get_affinity(&set);
    int count = 0;
    for (size_t word = 0; word < sizeof set.words / sizeof *set.words; word++)
        count += __builtin_popcountll(set.words[word]);
    const int quota = tuned_cpu_quota("");
    return (int)tuned_max(1, quota ? tuned_min(count, quota) : count);
}
