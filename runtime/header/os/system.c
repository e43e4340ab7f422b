/* Reads the processor's features and identity, the affinity mask and the CPU quota. */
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

#include <sys/auxv.h>

static const struct {
    const char *name;
    unsigned bit; /* of AT_HWCAP */
} tuned_features[] = {
#if defined(__aarch64__)
    {"neon", 1},
    {"dotprod", 20},
#endif
    {NULL, 0}};

static int tuned_feature_present(int index) {
    return (int)(getauxval(AT_HWCAP) >> tuned_features[index].bit & 1);
}

/* Each run of cores of one kind, such as "0xd05*4 0xd0b*4". */
void tuned_cpu_identity(char identity[TUNED_TEXT_SIZE]) {
    char line[TUNED_TEXT_SIZE], part[16], last[16] = "";
    size_t start = 0;
    int run = 0;
    identity[0] = '\0';
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && fgets(line, sizeof line, file)) {
        if (sscanf(line, "CPU part : %15s", part) != 1)
            continue;
        if (strcmp(part, last) != 0) {
            memcpy(last, part, sizeof last);
            start = strlen(identity);
            run = 0;
        }
        snprintf(identity + start, TUNED_TEXT_SIZE - start, "%s%s*%d", start ? " " : "", part,
                 ++run);
    }
    if (file)
        fclose(file);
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

void tuned_get_affinity(tuned_cpu_set *set) {
    memset(set, 0, sizeof *set);
    tuned_libc_getaffinity(0, sizeof *set, set);
}

void tuned_set_affinity(const tuned_cpu_set *set) {
    tuned_libc_setaffinity(0, sizeof *set, set);
}

#define TUNED_PATH_SIZE 4096

/* Reads up to two numbers; a missing file or a word such as "max" gives zeros. */
static void tuned_read_numbers(const char *folder, const char *name, long long numbers[2]) {
    char path[TUNED_PATH_SIZE + 32], line[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static int tuned_group_quota(const char *folder, int unified) {
    long long quota[2], period[2];
    tuned_read_numbers(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", quota);
    if (!unified) {
        tuned_read_numbers(folder, "cpu.cfs_period_us", period);
        quota[1] = period[0];
    }
    return quota[0] > 0 && quota[1] > 0 ? (int)tuned_div_up(quota[0], quota[1]) : 0;
}

static int tuned_tighter(int a, int b) {
    return !a || (b && b < a) ? b : a;
}

/* A limit on any group above this one applies too. In a container the path may name groups that
 * are not mounted, and the limit is then at the top. */
static int tuned_path_quota(const char *root, const char *group, int unified) {
    char folder[TUNED_PATH_SIZE];
    const int length =
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s", root, unified ? "" : "/cpu", group);
    if (length < 0 || length >= TUNED_PATH_SIZE)
        return 0;
    const char *top = folder + length - strlen(group);
    int quota = 0;
    for (char *end = folder + length; end && end >= top; end = strrchr(folder, '/')) {
        *end = '\0';
        quota = tuned_tighter(quota, tuned_group_quota(folder, unified));
    }
    return quota;
}

int tuned_cpu_quota(const char *root) {
    char line[TUNED_PATH_SIZE];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    if (!file)
        return 0;
    int quota = 0;
    while (fgets(line, sizeof line, file)) { /* id:controller,controller:/path */
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(controllers + 1, ':') : NULL;
        if (!group)
            continue;
        const int unified = group == controllers + 1;
        *controllers = *group = ',';
        const char *cpu = strstr(controllers, ",cpu,");
        if (unified || (cpu && cpu < group))
            quota = tuned_tighter(quota, tuned_path_quota(root, group + 1, unified));
    }
    fclose(file);
    return quota;
}

int tuned_cpu_threads(void) {
    tuned_cpu_set set;
    tuned_get_affinity(&set);
    int count = 0;
    for (size_t word = 0; word < sizeof set.words / sizeof *set.words; word++)
        count += __builtin_popcountll(set.words[word]);
    return tuned_tighter(count ? count : 1, tuned_cpu_quota(""));
}
