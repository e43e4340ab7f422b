/* Preloaded into a worker, this puts the clock that the runner times by in the test driver's hands.
 */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

double simulated_ms = 1000;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int clock_gettime(clockid_t clock, struct timespec *now) {
    if (clock != CLOCK_MONOTONIC_RAW)
        return (int)syscall(SYS_clock_gettime, clock, now);
    const long long nanoseconds = (long long)(simulated_ms * 1e6);
    *now = (struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000};
    return 0;
}
