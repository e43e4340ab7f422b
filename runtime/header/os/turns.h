/* How the threads that call on one context take turns. A mutex costs as much as a tiny kernel, so a
 * thread that makes a long run of calls becomes the owner and goes without it. The first other
 * thread to call ends that for good, and pays for both sides with a barrier across the process. */
#ifndef TUNED_TURNS_H
#define TUNED_TURNS_H

#include "runtime/header/os/process.h"

#define TUNED_CALLS_TO_OWN 4096

typedef struct tuned_turns {
    unsigned forks;  /* tuned_forks() in the process that all of this is true of */
    uintptr_t owner; /* 0 for none */
    int owner_is_inside;
    pthread_mutex_t mutex; /* guards what follows */
    uintptr_t latest;
    int run; /* the calls that `latest` has made in a row; TUNED_CALLS_TO_OWN is final */
} tuned_turns;

/* Whether the turns are still as a parent process left them, perhaps with a thread inside. */
TUNED_INLINE int tuned_is_inherited(const tuned_turns *turns) {
    return __atomic_load_n(&turns->forks, __ATOMIC_ACQUIRE) != tuned_forks();
}

/* Makes the turns this process's, with no thread inside. */
TUNED_PRIVATE void tuned_start_turns(tuned_turns *turns);

/* Takes the mutex, and waits for an owner other than this thread. */
TUNED_PRIVATE void tuned_take_turn(tuned_turns *turns);

/* Takes a turn if that needs no mutex, and returns whether it did. */
TUNED_INLINE int tuned_take_owners_turn(tuned_turns *turns) {
    const uintptr_t self = tuned_this_thread();
    if (__builtin_expect(tuned_is_inherited(turns), 0))
        return 0;
    if (__builtin_expect(__atomic_load_n(&turns->owner, __ATOMIC_RELAXED) == self, 1)) {
        __atomic_store_n(&turns->owner_is_inside, 1, __ATOMIC_RELAXED);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        if (__builtin_expect(__atomic_load_n(&turns->owner, __ATOMIC_ACQUIRE) == self, 1))
            return 1;
        __atomic_store_n(&turns->owner_is_inside, 0, __ATOMIC_RELEASE);
    }
    return 0;
}

TUNED_INLINE void tuned_end_turn(tuned_turns *turns, int is_owner) {
    if (is_owner)
        __atomic_store_n(&turns->owner_is_inside, 0, __ATOMIC_RELEASE);
    else
        pthread_mutex_unlock(&turns->mutex);
}

#endif
