/* Windows, through MinGW's C library and POSIX threads. */
#include "runtime/header/os/platform.h"

#if defined(_WIN32)

#include <direct.h>
#include <malloc.h>

void *tuned_win_process(void) TUNED_SYSTEMS(GetCurrentProcess);
uint32_t tuned_win_thread_id(void) TUNED_SYSTEMS(GetCurrentThreadId);
int tuned_win_affinity(void *process, uint64_t *own, uint64_t *all)
    TUNED_SYSTEMS(GetProcessAffinityMask);
uint32_t tuned_win_cpus(uint16_t group) TUNED_SYSTEMS(GetActiveProcessorCount);
void tuned_win_barrier(void) TUNED_SYSTEMS(FlushProcessWriteBuffers);
int tuned_win_ticks(int64_t *ticks) TUNED_SYSTEMS(QueryPerformanceCounter);
int tuned_win_tick_rate(int64_t *rate) TUNED_SYSTEMS(QueryPerformanceFrequency);
void tuned_win_sleep(uint32_t milliseconds) TUNED_SYSTEMS(Sleep);
int tuned_win_move(const char *from, const char *to, uint32_t flags) TUNED_SYSTEMS(MoveFileExA);
void *tuned_win_load(const char *name, void *unused, uint32_t flags) TUNED_SYSTEMS(LoadLibraryExA);
void *tuned_win_function(void *library, const char *name) TUNED_SYSTEMS(GetProcAddress);

enum { TUNED_ALL_GROUPS = 0xffff, TUNED_REPLACE_EXISTING = 1, TUNED_SEARCH_DEFAULT_DIRS = 0x1000 };

/* A process whose threads lie in several groups of processors has no mask. */
void tuned_get_affinity(tuned_cpu_set *set) {
    uint64_t own = 0, all = 0;
    tuned_win_affinity(tuned_win_process(), &own, &all);
    tuned_first_cpus(set, own ? __builtin_popcountll(own) : (int)tuned_win_cpus(TUNED_ALL_GROUPS));
}

int tuned_start_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                       void *argument) {
    return pthread_create(thread, attributes, run, argument);
}

int tuned_has_process_barrier(void) {
    return 1;
}

int tuned_process_barrier(void) {
    tuned_win_barrier();
    return 1;
}

void tuned_on_fork(void (*enter_child)(void)) {
    (void)enter_child;
}

uint64_t tuned_nanoseconds(void) {
    int64_t ticks = 0, rate = 1;
    tuned_win_ticks(&ticks);
    tuned_win_tick_rate(&rate);
    return (uint64_t)(ticks / rate * 1000000000 + ticks % rate * 1000000000 / rate);
}

void tuned_nap(unsigned microseconds) {
    tuned_win_sleep((microseconds + 999) / 1000);
}

/* Huge pages take a privilege here, so a larger alignment would only waste addresses. */
void *tuned_aligned_block(size_t alignment, size_t bytes) {
    (void)alignment;
    return _aligned_malloc(bytes, TUNED_ALIGNMENT);
}

void tuned_free_block(void *block) {
    _aligned_free(block);
}

void tuned_make_folder(const char *path) {
    _mkdir(path);
}

/* No two threads of the system have one id at a time. */
FILE *tuned_open_draft(char *pattern) {
    snprintf(pattern + strlen(pattern) - 6, 7, "%06x",
             (unsigned)(tuned_win_thread_id() & 0xffffff));
    return fopen(pattern, "wb" TUNED_UNINHERITED);
}

int tuned_move_file(const char *from, const char *to) {
    return tuned_win_move(from, to, TUNED_REPLACE_EXISTING);
}

#ifndef TUNED_NO_OPENCL
/* One of that name that is loaded already is taken, and the working folder is not searched. */
void *tuned_opencl_function(const char *name) {
    void *library = tuned_win_load(TUNED_CL_LIBRARY, NULL, TUNED_SEARCH_DEFAULT_DIRS);
    return library ? tuned_win_function(library, name) : NULL;
}
#endif

#endif
