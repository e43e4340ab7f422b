/* How threads take turns at a context's device, or at all of its calls. A mutex costs as much as a
 * tiny kernel, so a thread that makes a long run of calls may become the owner and go without it.
 * The first other thread to call ends that for good, and pays for both sides with a barrier across
 * the process. */
#ifndef TUNED_TURNS_H
#define TUNED_TURNS_H

#include "runtime/header/os/process.h"

#define TUNED_CALLS_TO_OWN 4096

typedef struct tuned_turns {
    uintptr_t owner; /* 0 for none */
    int owner_is_inside;
    pthread_mutex_t door; /* held by a thread that is to have the next turn */
    int is_door_held;
    pthread_mutex_t mutex; /* guards what follows */
    uintptr_t latest;
    int run; /* the calls that `latest` has made in a row; TUNED_CALLS_TO_OWN is final */
} tuned_turns;

typedef enum tuned_turn { TUNED_NO_TURN, TUNED_LOCKED_TURN, TUNED_OWNERS_TURN } tuned_turn;

/* Leaves no thread inside. */
TUNED_PRIVATE void tuned_start_turns(tuned_turns *turns, int may_be_owned);
TUNED_PRIVATE void tuned_stop_turns(tuned_turns *turns);

/* Takes the mutex, and waits for an owner other than this thread. A mutex alone would let a thread
 * that keeps calling pass those that wait, which it cannot do to an urgent one. */
TUNED_PRIVATE void tuned_lock_turn(tuned_turns *turns, int is_urgent) __attribute__((noinline));

TUNED_INLINE tuned_turn tuned_take_turn(tuned_turns *turns, int is_urgent) {
    const uintptr_t self = tuned_this_thread();
    if (__builtin_expect(__atomic_load_n(&turns->owner, __ATOMIC_RELAXED) == self, 1)) {
        __atomic_store_n(&turns->owner_is_inside, 1, __ATOMIC_RELAXED);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        if (__builtin_expect(__atomic_load_n(&turns->owner, __ATOMIC_ACQUIRE) == self, 1))
            return TUNED_OWNERS_TURN;
        __atomic_store_n(&turns->owner_is_inside, 0, __ATOMIC_RELEASE);
    }
    tuned_lock_turn(turns, is_urgent);
    return TUNED_LOCKED_TURN;
}

TUNED_INLINE void tuned_end_turn(tuned_turns *turns, tuned_turn turn) {
    if (turn == TUNED_OWNERS_TURN)
        __atomic_store_n(&turns->owner_is_inside, 0, __ATOMIC_RELEASE);
    else
        pthread_mutex_unlock(&turns->mutex);
}

/* Returns once every other thread's earlier stores can be seen. */
TUNED_PRIVATE void tuned_await_stores(void);

#endif
