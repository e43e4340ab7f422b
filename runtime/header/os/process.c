#include "runtime/header/os/process.h"

static struct {
    unsigned forks;
    uintptr_t forking_thread;
    int has_driver, lost_driver;
    pthread_mutex_t mutexes[TUNED_SEARCHING + 1];
} tuned_process = {0,
                   0,
                   0,
                   0,
                   {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
                    PTHREAD_MUTEX_INITIALIZER}};

/* A fork waits for no call, so a child may find a context at any point of one. What a call changes
 * is therefore either valid after each store, like the scratch block, or is made anew on the
 * child's first use of the context. */
static void tuned_enter_child(void) {
    tuned_process.forks++;
    tuned_process.forking_thread = tuned_this_thread();
    tuned_process.lost_driver = tuned_process.has_driver;
    for (int purpose = 0; purpose <= TUNED_SEARCHING; purpose++)
        pthread_mutex_init(&tuned_process.mutexes[purpose], NULL);
}

static __attribute__((constructor)) void tuned_watch_forks(void) {
    tuned_on_fork(tuned_enter_child);
}

unsigned tuned_forks(void) {
    return tuned_process.forks;
}

uintptr_t tuned_forking_thread(void) {
    return tuned_process.forking_thread;
}

int tuned_claim_driver(void) {
    __atomic_store_n(&tuned_process.has_driver, 1, __ATOMIC_SEQ_CST);
    return !tuned_driver_is_lost();
}

int tuned_driver_is_lost(void) {
    return tuned_process.lost_driver;
}

pthread_mutex_t *tuned_mutex_for(tuned_mutex_purpose purpose) {
    return &tuned_process.mutexes[purpose];
}
