/* What Linux and macOS have in common. */
#include "runtime/header/os/platform.h"

#if !defined(_WIN32)

#include <time.h>

int tuned_libc_sigmask(int how, const void *set, void *old) TUNED_SYSTEMS(pthread_sigmask);
int tuned_libc_memalign(void **block, size_t align, size_t bytes) TUNED_SYSTEMS(posix_memalign);
int tuned_libc_madvise(void *block, size_t bytes, int advice) TUNED_SYSTEMS(madvise);
int tuned_libc_mkdir(const char *path, unsigned mode) TUNED_SYSTEMS(mkdir);
int tuned_libc_mkstemp(char *pattern) TUNED_SYSTEMS(mkstemp);
FILE *tuned_libc_fdopen(int descriptor, const char *mode) TUNED_SYSTEMS(fdopen);
int tuned_libc_close(int descriptor) TUNED_SYSTEMS(close);
int tuned_libc_usleep(unsigned microseconds) TUNED_SYSTEMS(usleep);

#if defined(__APPLE__)
enum { TUNED_SIG_SETMASK = 3, TUNED_SIGBUS = 10, TUNED_MADV_HUGEPAGE = 0 };
#else
enum { TUNED_SIG_SETMASK = 2, TUNED_SIGBUS = 7, TUNED_MADV_HUGEPAGE = 14 };
#endif

int tuned_start_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                       void *argument) {
    /* SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV and SIGPROF concern the thread that gets them. */
    const uint64_t own = 1u << 4 | 1u << 5 | 1u << TUNED_SIGBUS | 1u << 8 | 1u << 11 | 1u << 27;
    const uint64_t blocked[16] = {~(own >> 1)};
    uint64_t previous[16];
    tuned_libc_sigmask(TUNED_SIG_SETMASK, blocked, previous);
    const int code = pthread_create(thread, attributes, run, argument);
    tuned_libc_sigmask(TUNED_SIG_SETMASK, previous, NULL);
    return code;
}

void tuned_on_fork(void (*enter_child)(void)) {
    pthread_atfork(NULL, NULL, enter_child);
}

uint64_t tuned_nanoseconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

void tuned_nap(unsigned microseconds) {
    tuned_libc_usleep(microseconds);
}

void *tuned_aligned_block(size_t alignment, size_t bytes) {
    void *block = NULL;
    if (tuned_libc_memalign(&block, alignment, bytes))
        return NULL;
    if (alignment > TUNED_ALIGNMENT)
        tuned_libc_madvise(block, bytes / alignment * alignment, TUNED_MADV_HUGEPAGE);
    return block;
}

void tuned_free_block(void *block) {
    free(block);
}

void tuned_make_folder(const char *path) {
    tuned_libc_mkdir(path, 0700);
}

FILE *tuned_open_draft(char *pattern) {
    const int descriptor = tuned_libc_mkstemp(pattern);
    FILE *file = descriptor < 0 ? NULL : tuned_libc_fdopen(descriptor, "wb");
    if (descriptor >= 0 && !file) {
        tuned_libc_close(descriptor);
        remove(pattern);
    }
    return file;
}

int tuned_move_file(const char *from, const char *to) {
    return !rename(from, to);
}

#ifndef TUNED_NO_OPENCL
#include <dlfcn.h>

void *tuned_opencl_function(const char *name) {
#if defined(__APPLE__)
    void *library = RTLD_DEFAULT;
#else
    void *library = NULL; /* RTLD_DEFAULT */
#endif
    if (!dlsym(library, "clGetPlatformIDs") && !(library = dlopen(TUNED_CL_LIBRARY, RTLD_NOW)))
        return NULL;
    return dlsym(library, name);
}
#endif

#endif
