/* The GPU's clock, on a mock board in $MALI_TEST_BOARD, for a worker that preloads
 * libsimulated-time.so. Time passes only here, so load on the machine changes no result.
 *
 * A kernel's sixth argument is what a launch costs, in microseconds at 1000 MHz. The first launch
 * at each cost follows 2 s of idleness, as after a build. These are named in $MALI_TEST_FAULTS:
 *   ondemand   every 100 ms the clock goes to max_freq if the GPU was mostly busy, else to 300 MHz
 *   heat       the third cost that it meets leaves the GPU at 82 C, capped at 800 MHz */
#include "tests/driver/driver.h"

#include <dlfcn.h>

enum { COST_ARGUMENT = 5, USUAL_COST = 5000, POLL_MS = 100, BUILD_MS = 2000, IDLE_MHZ = 300 };
#define DEVFREQ "sys/class/devfreq/fb000000.gpu/"

static cl_icd_dispatch below;
static const char *board;
static double *now, polled, busy_ms;
static int mhz, next_cost = USUAL_COST;
static GHashTable *costs;

static void write_number(const char *name, long long number) {
    g_autofree char *path = g_build_filename(board, name, NULL);
    g_autofree char *text = g_strdup_printf("%lld\n", number);
    g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL);
}

/* Runs as near to that clock as max_freq allows. */
static void set_clock(int wanted) {
    g_autofree char *path = g_build_filename(board, DEVFREQ "max_freq", NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        g_error("the test driver cannot read %s", path);
    wanted = MIN(wanted, (int)(g_ascii_strtoll(text, NULL, 10) / 1000000));
    if (wanted != mhz)
        write_number(DEVFREQ "cur_freq", (mhz = wanted) * 1000000LL);
}

static void pass_time(double milliseconds, gboolean is_busy) {
    *now += milliseconds;
    busy_ms += is_busy ? milliseconds : 0;
    if (*now - polled < POLL_MS)
        return;
    if (fault_is_on("ondemand"))
        set_clock(busy_ms > (*now - polled) / 2 ? G_MAXINT : IDLE_MHZ);
    polled = *now;
    busy_ms = 0;
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    if (index == COST_ARGUMENT && size == sizeof next_cost)
        memcpy(&next_cost, value, size);
    return below.clSetKernelArg(kernel, index, size, value);
}

static void meet_new_cost(void) {
    pass_time(BUILD_MS, FALSE);
    if (fault_is_on("heat") && g_hash_table_size(costs) == 3) {
        write_number("sys/class/thermal/thermal_zone5/temp", 82000);
        write_number(DEVFREQ "max_freq", 800000000);
    }
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                     const size_t *size, const size_t *group, cl_uint wait_count,
                     const cl_event *waits, cl_event *event) {
    if (next_cost != USUAL_COST && g_hash_table_add(costs, GINT_TO_POINTER(next_cost)))
        meet_new_cost();
    set_clock(fault_is_on("ondemand") ? mhz : G_MAXINT);
    pass_time((double)next_cost / mhz, TRUE);
    next_cost = USUAL_COST;
    return below.clEnqueueNDRangeKernel(queue, kernel, rank, offset, size, group, wait_count, waits,
                                        event);
}

static cl_int finish(cl_command_queue queue) {
    pass_time(0.05, FALSE);
    return below.clFinish(queue);
}

void clock_install(cl_icd_dispatch *table) {
    board = g_getenv("MALI_TEST_BOARD");
    now = dlsym(RTLD_DEFAULT, "simulated_ms");
    if (!board || !now)
        return;
    below = *table;
    costs = g_hash_table_new(NULL, NULL);
    polled = *now;
    set_clock(fault_is_on("ondemand") ? IDLE_MHZ : G_MAXINT);
    table->clSetKernelArg = set_argument;
    table->clEnqueueNDRangeKernel = launch;
    table->clFinish = finish;
}
