/* Affinity, cgroups, membarrier, and what Linux says of an Arm processor. */
#include "runtime/header/os/platform.h"

#if defined(__linux__)

#include <sys/auxv.h>
#include <sys/syscall.h>

int tuned_libc_getaffinity(int thread, size_t size, void *set) TUNED_SYSTEMS(sched_getaffinity);
int tuned_libc_setaffinity(int thread, size_t size, const void *set)
    TUNED_SYSTEMS(sched_setaffinity);
int tuned_libc_getcpu(void) TUNED_SYSTEMS(sched_getcpu);
long tuned_libc_syscall(long number, ...) TUNED_SYSTEMS(syscall);

#if !defined(__x86_64__)
uint64_t tuned_hardware_capabilities(void) {
    return getauxval(AT_HWCAP);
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

void tuned_get_affinity(tuned_cpu_set *set) {
    memset(set, 0, sizeof *set);
    tuned_libc_getaffinity(0, sizeof *set, set);
}

void tuned_set_affinity(const tuned_cpu_set *set) {
    tuned_libc_setaffinity(0, sizeof *set, set);
}

int tuned_current_cpu(void) {
    return tuned_libc_getcpu();
}

/* From linux/membarrier.h, which musl systems often lack. */
enum { TUNED_BARRIER_QUERY = 0, TUNED_BARRIER_PROCESS = 1 << 3, TUNED_BARRIER_REGISTER = 1 << 4 };

static long tuned_membarrier(int command) {
    return tuned_libc_syscall(SYS_membarrier, command, 0, 0);
}

int tuned_has_process_barrier(void) {
    const long commands = tuned_membarrier(TUNED_BARRIER_QUERY);
    return commands > 0 && commands & TUNED_BARRIER_PROCESS;
}

int tuned_process_barrier(void) {
    return !tuned_membarrier(TUNED_BARRIER_REGISTER) && !tuned_membarrier(TUNED_BARRIER_PROCESS);
}

static int tuned_tighter(int a, int b) {
    return !a || (b && b < a) ? b : a;
}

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

#endif
