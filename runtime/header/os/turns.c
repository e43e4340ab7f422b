/* Giving a context an owner, and taking that back. */
#include "runtime/header/os/turns.h"

#define TUNED_POLL_MICROSECONDS 100
#define TUNED_DRAIN_POLLS 100

void tuned_start_turns(tuned_turns *turns, int may_be_owned) {
    memset(turns, 0, sizeof *turns);
    pthread_mutex_init(&turns->door, NULL);
    pthread_mutex_init(&turns->mutex, NULL);
    turns->run = may_be_owned ? 0 : TUNED_CALLS_TO_OWN;
}

void tuned_stop_turns(tuned_turns *turns) {
    pthread_mutex_destroy(&turns->door);
    pthread_mutex_destroy(&turns->mutex);
}

/* A sandbox may start to refuse the barrier at any time. Waiting then does its work: a core drains
 * its stores in microseconds without being asked, and at once when its thread is interrupted. */
void tuned_await_stores(void) {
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

static void tuned_pass_door(tuned_turns *turns) {
    pthread_mutex_lock(&turns->door);
    __atomic_store_n(&turns->is_door_held, 1, __ATOMIC_RELAXED);
    pthread_mutex_lock(&turns->mutex);
    __atomic_store_n(&turns->is_door_held, 0, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&turns->door);
}

static void tuned_await_door(tuned_turns *turns) {
    if (__atomic_load_n(&turns->is_door_held, __ATOMIC_RELAXED)) {
        pthread_mutex_lock(&turns->door);
        pthread_mutex_unlock(&turns->door);
    }
    pthread_mutex_lock(&turns->mutex);
}

void tuned_lock_turn(tuned_turns *turns, int is_urgent) {
    const uintptr_t self = tuned_this_thread();
    if (is_urgent)
        tuned_pass_door(turns);
    else
        tuned_await_door(turns);
    const uintptr_t owner = __atomic_load_n(&turns->owner, __ATOMIC_RELAXED);
    if (owner && owner != self)
        tuned_disown(turns);
    if (turns->run == TUNED_CALLS_TO_OWN)
        return;
    turns->run = turns->latest == self ? turns->run + 1 : 1;
    turns->latest = self;
    if (turns->run == TUNED_CALLS_TO_OWN)
        __atomic_store_n(&turns->owner, self, __ATOMIC_RELAXED);
}
