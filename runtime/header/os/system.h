/* The processor, and the share of it that this process may use. */
#ifndef TUNED_SYSTEM_H
#define TUNED_SYSTEM_H

#include "runtime/header/fragment.h"

#define TUNED_TEXT_SIZE 256

/* The name of a known feature, such as "avx512vnni" or "dotprod", or NULL past the last. */
TUNED_PRIVATE const char *tuned_cpu_feature(int index);

/* Bit i says whether the processor and the kernel allow feature i. */
TUNED_PRIVATE uint64_t tuned_cpu_features(void);

/* Text that is the same on two machines only if they have the same model of processor. */
TUNED_PRIVATE void tuned_cpu_identity(char identity[TUNED_TEXT_SIZE]);

/* How many threads the affinity mask and the container's CPU quota allow. */
TUNED_PRIVATE int tuned_cpu_threads(void);

/* The tightest cgroup quota on this process in whole CPUs, or 0. `root` is "" outside tests. */
TUNED_PRIVATE int tuned_cpu_quota(const char *root);

typedef struct tuned_cpu_set {
    uint64_t words[64];
} tuned_cpu_set;

/* The calling thread's affinity mask. */
TUNED_PRIVATE void tuned_get_affinity(tuned_cpu_set *set);
TUNED_PRIVATE void tuned_set_affinity(const tuned_cpu_set *set);

/* Strict C11 hides these declarations, and a header cannot choose its includer's feature macros. */
int tuned_libc_getaffinity(int thread, size_t size, void *set) __asm__("sched_getaffinity");
int tuned_libc_setaffinity(int thread, size_t size, const void *set) __asm__("sched_setaffinity");
int tuned_libc_getcpu(void) __asm__("sched_getcpu");
int tuned_libc_sigmask(int how, const void *set, void *old) __asm__("pthread_sigmask");
int tuned_libc_memalign(void **block, size_t alignment, size_t bytes) __asm__("posix_memalign");
int tuned_libc_mkdir(const char *path, unsigned mode) __asm__("mkdir");
int tuned_libc_mkstemp(char *pattern) __asm__("mkstemp");
long tuned_libc_write(int descriptor, const void *bytes, size_t count) __asm__("write");
int tuned_libc_close(int descriptor) __asm__("close");
int tuned_libc_usleep(unsigned microseconds) __asm__("usleep");
long tuned_libc_syscall(long number, ...) __asm__("syscall");
int tuned_libc_madvise(void *block, size_t bytes, int advice) __asm__("madvise");

#endif
