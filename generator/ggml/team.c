/* OpenMP is looked up, not linked, so that it is the very library that ggml was built with. GCC's,
 * LLVM's and Intel's all have GCC's entry point. */
#include "team.h"

#include "log.h"

#include <dlfcn.h>
#include <pthread.h>

static struct {
    void (*parallel)(void (*body)(void *), void *data, unsigned threads, unsigned flags);
    int (*thread_number)(void);
    int (*thread_count)(void);
} openmp;

static int find_in(void *library) {
    *(void **)&openmp.parallel = dlsym(library, "GOMP_parallel");
    *(void **)&openmp.thread_number = dlsym(library, "omp_get_thread_num");
    *(void **)&openmp.thread_count = dlsym(library, "omp_get_num_threads");
    return openmp.parallel && openmp.thread_number && openmp.thread_count;
}

static void find_openmp(void) {
    /* Where ggml's CPU back end is itself a plug-in, only that sees its OpenMP. */
    static const char *const names[] = {"libgomp.so.1", "libomp.so.5", "libomp.so", "libiomp5.so"};
    if (find_in(RTLD_DEFAULT))
        return;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        void *library = dlopen(names[i], RTLD_LAZY | RTLD_NOLOAD);
        if (library && find_in(library))
            return;
    }
    openmp.parallel = NULL;
    LOG_WARNING("this ggml has no OpenMP, so its threads cannot be shared. Pass --poll 0, or they "
                "will spin on the cores that the products need\n");
}

typedef struct {
    int count;
    void (*work)(void *job, int index);
    void *job;
} Region;

static void take_part(void *data) {
    const Region *region = data;
    for (int index = openmp.thread_number(); index < region->count; index += openmp.thread_count())
        region->work(region->job, index);
}

/* The team keeps its size however little work there is: a smaller one would end its spare threads,
 * and ggml would have to start them again. */
static void run_on_team(void *threads, int count, void (*work)(void *job, int index), void *job) {
    Region region = {count, work, job};
    openmp.parallel(take_part, &region, (unsigned)*(int *)threads, 0);
}

tuned_thread_pool team_pool(int *threads) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_openmp);
    return openmp.parallel ? (tuned_thread_pool){run_on_team, threads} : (tuned_thread_pool){0};
}
