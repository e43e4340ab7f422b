/* The systems on which the header leaves it to the scheduler where threads run. */
#include "runtime/header/os/platform.h"

#if !defined(__linux__)

void tuned_first_cpus(tuned_cpu_set *set, int count) {
    memset(set, 0, sizeof *set);
    for (int cpu = 0; cpu < tuned_min(count, 8 * sizeof *set); cpu++)
        set->words[cpu / 64] |= (uint64_t)1 << cpu % 64;
}

void tuned_set_affinity(const tuned_cpu_set *set) {
    (void)set;
}

int tuned_current_cpu(void) {
    return -1;
}

int tuned_cpu_quota(const char *root) {
    (void)root;
    return 0;
}

#endif
