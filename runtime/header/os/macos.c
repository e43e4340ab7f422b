/* macOS places threads by itself, and has no barrier across a process. */
#include "runtime/header/os/platform.h"

#if defined(__APPLE__)

int tuned_mac_setting(const char *name, void *value, size_t *size, void *replacement,
                      size_t replacement_size) TUNED_SYSTEMS(sysctlbyname);

#if !defined(__x86_64__)
/* Every Mac with an Arm processor has all the features that are known here. */
uint64_t tuned_hardware_capabilities(void) {
    return UINT64_MAX;
}

void tuned_cpu_identity(char identity[TUNED_TEXT_SIZE]) {
    size_t size = TUNED_TEXT_SIZE;
    if (tuned_mac_setting("machdep.cpu.brand_string", identity, &size, NULL, 0))
        identity[0] = '\0';
}
#endif

void tuned_get_affinity(tuned_cpu_set *set) {
    int count = 1;
    size_t size = sizeof count;
    tuned_mac_setting("hw.logicalcpu", &count, &size, NULL, 0);
    tuned_first_cpus(set, count);
}

int tuned_has_process_barrier(void) {
    return 0;
}

int tuned_process_barrier(void) {
    return 0;
}

#endif
