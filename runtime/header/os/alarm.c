#include "runtime/header/os/platform.h"

#if defined(__APPLE__)

void *tuned_mac_semaphore(intptr_t count) TUNED_SYSTEMS(dispatch_semaphore_create);
intptr_t tuned_mac_signal(void *semaphore) TUNED_SYSTEMS(dispatch_semaphore_signal);
intptr_t tuned_mac_wait(void *semaphore, uint64_t until) TUNED_SYSTEMS(dispatch_semaphore_wait);
void tuned_mac_release(void *object) TUNED_SYSTEMS(dispatch_release);

void tuned_make_alarm(tuned_alarm *alarm) {
    *alarm = tuned_mac_semaphore(0);
}

void tuned_ring_alarm(tuned_alarm *alarm) {
    tuned_mac_signal(*alarm);
}

void tuned_await_alarm(tuned_alarm *alarm) {
    tuned_mac_wait(*alarm, UINT64_MAX);
}

void tuned_drop_alarm(tuned_alarm *alarm) {
    tuned_mac_release(*alarm);
}

#else

void tuned_make_alarm(tuned_alarm *alarm) {
    sem_init(alarm, 0, 0);
}

void tuned_ring_alarm(tuned_alarm *alarm) {
    sem_post(alarm);
}

void tuned_await_alarm(tuned_alarm *alarm) {
    while (sem_wait(alarm)) {
    }
}

void tuned_drop_alarm(tuned_alarm *alarm) {
    sem_destroy(alarm);
}

#endif
