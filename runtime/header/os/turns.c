/* Giving a context an owner, and taking that back. */
#include "runtime/header/os/turns.h"

#define TUNED_POLL_MICROSECONDS 100
#define TUNED_DRAIN_POLLS 100

void tuned_start_turns(tuned_turns *turns) {
    pthread_mutex_init(&turns->mutex, NULL);
    turns->owner = turns->latest = 0;
    turns->owner_is_inside = turns->run = 0;
    __atomic_store_n(&turns->forks, tuned_forks(), __ATOMIC_RELEASE);
}

/* Returns once every other thread's earlier stores can be seen. A sandbox may start to refuse the
 * barrier at any time. Waiting then does its work: a core drains its stores in microseconds without
 * being asked, and at once when its thread is interrupted. */
static void tuned_await_stores(void) {
    if (tuned_process_barrier())
        return;
    for (int poll = 0; poll < TUNED_DRAIN_POLLS; poll++)
        tuned_nap(TUNED_POLL_MICROSECONDS);
}

/* The owner either comes to show as inside, or will see that it is the owner no more. */
static void tuned_disown(tuned_turns *turns) {
    __atomic_store_n(&turns->owner, 0, __ATOMIC_SEQ_CST);
    tuned_await_stores();
    while (__atomic_load_n(&turns->owner_is_inside, __ATOMIC_ACQUIRE))
        tuned_nap(TUNED_POLL_MICROSECONDS);
}

void tuned_take_turn(tuned_turns *turns) {
    const uintptr_t self = tuned_this_thread();
    pthread_mutex_lock(&turns->mutex);
    const uintptr_t owner = __atomic_load_n(&turns->owner, __ATOMIC_RELAXED);
    if (owner && owner != self)
        tuned_disown(turns);
    if (turns->run == TUNED_CALLS_TO_OWN)
        return;
    turns->run = turns->latest == self ? turns->run + 1 : 1;
    turns->latest = self;
    if (turns->run < TUNED_CALLS_TO_OWN)
        return;
    if (tuned_has_process_barrier())
        __atomic_store_n(&turns->owner, self, __ATOMIC_RELAXED);
}
