#include "runtime/measure/clock.h"

#include "runtime/measure/listing.h"
#include "runtime/measure/runner.h"

#include <math.h>

/* Governors look at the load every 50 or 100 ms. They count the time in which the GPU has any work,
 * so a few work-groups will do, and make little heat. */
enum { PATIENCE_MS = 1000, RESIGNED_MS = 60000, LAUNCH_MS = 5, SECONDS = 30 };
enum { GROUP = 64, ITEMS = 256, FIRST_TRIPS = 1 << 12, MAX_TRIPS = 1 << 24 };

double clock_read(void) {
    const double mhz =
        runner.device->is_gpu && runner.device->shared_memory ? sensors_gpu_mhz() : 0;
    return mhz > 0 ? mhz : 0;
}

/* Returns whether it could. */
static gboolean keep_busy(void) {
    static const char source[] =
        "__kernel void keep_busy(__global long *values) {\n"
        "    uint state = get_global_id(0);\n"
        "    for (int trips = values[get_global_id(0)]; trips > 0; trips--)\n"
        "        state = state * state + 1;\n"
        "    values[get_global_id(0)] = state;\n"
        "}\n";
    static int64_t trips = FIRST_TRIPS;
    const SmallKernel kernel = {source, 0, NULL, "keep_busy", GROUP};
    int64_t values[ITEMS];
    for (int i = 0; i < ITEMS; i++)
        values[i] = trips;
    enter_phase(PHASE_RUN, SECONDS);
    const double start = now_ms();
    if (run_small_kernel(runner.ctx, &kernel, values, ITEMS) != TUNED_OK) {
        forget_reason();
        return FALSE;
    }
    if (now_ms() - start < LAUNCH_MS)
        trips = MIN(2 * trips, MAX_TRIPS);
    return TRUE;
}

double clock_raise(void) {
    /* Under a governor such as `userspace` the clock never rises, so that is tried only seldom. */
    static double reached_mhz, resigned_until;
    double mhz = clock_read();
    const double build_ms = runner.build_ms, start = now_ms() - build_ms;
    while (mhz) {
        const double goal =
            fmin(sensors_gpu_allowed_mhz(), now_ms() < resigned_until ? reached_mhz : NAN);
        if (!(mhz < goal) || clocks_agree(mhz, goal))
            break;
        if (now_ms() - runner.build_ms - start > PATIENCE_MS || !keep_busy()) {
            reached_mhz = mhz;
            resigned_until = now_ms() + RESIGNED_MS;
            break;
        }
        mhz = clock_read();
    }
    runner.build_ms = build_ms; /* that build was not the variant's */
    return mhz;
}

double clock_best_case(double milliseconds, double began_mhz) {
    return began_mhz ? milliseconds * fmin(fmin(began_mhz, clock_read()) / sensors_gpu_top_mhz(), 1)
                     : milliseconds;
}
