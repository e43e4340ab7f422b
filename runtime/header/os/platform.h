/* All that differs between operating systems. The files that define it declare the system's
 * functions themselves: strict C11 hides some, a header cannot choose its includer's feature
 * macros, and windows.h would take common words as macros. */
#ifndef TUNED_PLATFORM_H
#define TUNED_PLATFORM_H

#include "runtime/header/fragment.h"

#include <pthread.h>

#define TUNED_ALIGNMENT 64
#define TUNED_OWN_LINE __attribute__((aligned(TUNED_ALIGNMENT)))
#define TUNED_TEXT_SIZE 256
#define TUNED_PATH_SIZE 4096

#if defined(__APPLE__)
#define TUNED_SYSTEMS(name) __asm__("_" #name)
#else
#define TUNED_SYSTEMS(name) __asm__(#name)
#endif

/* ---- Processors ---- */

typedef struct tuned_cpu_set {
    uint64_t words[64];
} tuned_cpu_set;

/* The calling thread's affinity mask. Only Linux lets it be set, and says where a thread is;
 * elsewhere that is -1. */
TUNED_PRIVATE void tuned_get_affinity(tuned_cpu_set *set);
TUNED_PRIVATE void tuned_set_affinity(const tuned_cpu_set *set);
TUNED_PRIVATE int tuned_current_cpu(void);
#if !defined(__linux__)
TUNED_PRIVATE void tuned_first_cpus(tuned_cpu_set *set, int count);
#endif

/* The tightest cgroup quota on this process in whole CPUs, or 0. `root` is "" outside tests. */
TUNED_PRIVATE int tuned_cpu_quota(const char *root);

/* Text that is the same on two machines only if they have the same model of processor. On x86-64
 * system.c defines it, and reads the features too. */
TUNED_PRIVATE void tuned_cpu_identity(char identity[TUNED_TEXT_SIZE]);
#if !defined(__x86_64__)
TUNED_PRIVATE uint64_t tuned_hardware_capabilities(void);
#endif

/* ---- Threads ---- */

/* As pthread_create, for a thread that leaves the program's signals to the program's own. */
TUNED_PRIVATE int tuned_start_thread(pthread_t *thread, const pthread_attr_t *attributes,
                                     void *(*run)(void *), void *argument);

/* Tells threads apart, where it can without a call that would spill every argument. */
TUNED_INLINE uintptr_t tuned_this_thread(void) {
    uintptr_t self;
#if defined(_WIN32)
    __asm__("mov{q %%gs:48, %0| %0, gs:48}" : "=r"(self));
#elif defined(__linux__) && defined(__x86_64__)
    __asm__("mov{q %%fs:0, %0| %0, fs:0}" : "=r"(self));
#elif defined(__linux__) && defined(__aarch64__)
    __asm__("mrs %0, tpidr_el0" : "=r"(self));
#else
    self = (uintptr_t)pthread_self();
#endif
    return self;
}

/* A memory barrier in every thread of the process. The second returns whether it took place. */
TUNED_PRIVATE int tuned_has_process_barrier(void);
TUNED_PRIVATE int tuned_process_barrier(void);

/* A semaphore that starts at zero. macOS has none of POSIX's without a name. */
#if defined(__APPLE__)
typedef void *tuned_alarm;
#else
#include <semaphore.h>
typedef sem_t tuned_alarm;
#endif
TUNED_PRIVATE void tuned_make_alarm(tuned_alarm *alarm);
TUNED_PRIVATE void tuned_ring_alarm(tuned_alarm *alarm);
TUNED_PRIVATE void tuned_await_alarm(tuned_alarm *alarm);
TUNED_PRIVATE void tuned_drop_alarm(tuned_alarm *alarm);

/* Has a forked child run that function. */
TUNED_PRIVATE void tuned_on_fork(void (*enter_child)(void));

TUNED_PRIVATE uint64_t tuned_nanoseconds(void);
TUNED_PRIVATE void tuned_nap(unsigned microseconds);

/* ---- Memory ---- */

/* NULL if there is none. Whole multiples of an alignment beyond a page's ask for huge pages. */
TUNED_PRIVATE void *tuned_aligned_block(size_t alignment, size_t bytes);
TUNED_PRIVATE void tuned_free_block(void *block);

/* ---- Files and libraries ---- */

/* The rules by which the compiler checks a format. */
#if defined(__MINGW_PRINTF_FORMAT)
#define TUNED_PRINTF __MINGW_PRINTF_FORMAT
#else
#define TUNED_PRINTF printf
#endif

/* The letter of fopen that keeps a file from the programs that this one starts. */
#if defined(_WIN32)
#define TUNED_UNINHERITED "N"
#else
#define TUNED_UNINHERITED "e"
#endif

TUNED_PRIVATE void tuned_make_folder(const char *path);

/* Opens a new file for writing, and puts the end of its name in place of the pattern's XXXXXX. */
TUNED_PRIVATE FILE *tuned_open_draft(char *pattern);

/* Replaces any file at `to` in one step. Returns whether it could. */
TUNED_PRIVATE int tuned_move_file(const char *from, const char *to);

#ifndef TUNED_NO_OPENCL
#if defined(_WIN32)
#define TUNED_CL_LIBRARY "OpenCL.dll"
#elif defined(__APPLE__)
#define TUNED_CL_LIBRARY "/System/Library/Frameworks/OpenCL.framework/OpenCL"
#else
#define TUNED_CL_LIBRARY "libOpenCL.so.1"
#endif

/* A function of OpenCL, or NULL. A library that the program links or preloads comes first, since
 * the caller's queue is its. One that is loaded stays so: drivers leave threads behind. */
TUNED_PRIVATE void *tuned_opencl_function(const char *name);
#endif

#endif
