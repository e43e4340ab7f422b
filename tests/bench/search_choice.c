/* Times the search's choices on a million points, as the number of results grows. */
#include "tests/support/spaces.h"

#include <stdio.h>

enum { REPEATS = 15, SOURCE_ROWS = 500 };

static double measure(const GPtrArray *spaces, SearchPoint point) {
    double noise = 1 + (double)(point.point * 2654435761U % 1000) / 1e4;
    return spaces_bowl(spaces->pdata[point.space], point.point, 1) * noise;
}

/* Asks for `count` points and tells their times. Returns the milliseconds that both took. */
static double step(Search *search, const GPtrArray *spaces, size_t count) {
    SearchPoint batch[SEARCH_MAX_BATCH];
    gint64 start = g_get_monotonic_time();
    count = search_ask(search, batch, count);
    for (size_t i = 0; i < count; i++)
        search_tell(search, batch[i], measure(spaces, batch[i]));
    return (double)(g_get_monotonic_time() - start) / 1e3;
}

static void warm_up(Search *search, const GPtrArray *spaces, unsigned sources) {
    for (unsigned source = 0; source < sources; source++) {
        g_autofree char *name = g_strdup_printf("%u", source);
        for (size_t row = 0; row < SOURCE_ROWS; row++) {
            const Space *space = spaces->pdata[row % spaces->len];
            size_t point = g_random_int() % space->point_count;
            json_auto_t *params = space_params(space, point);
            search_warm(search, name, space->template_name, params,
                        spaces_bowl(space, point, source));
        }
    }
}

static void run(size_t space_count, size_t params, size_t values, unsigned sources) {
    static const size_t STAGES[] = {20, 50, 100, 200, 1000, 5000};
    g_autoptr(GPtrArray) spaces = spaces_new();
    for (size_t i = 0; i < space_count; i++)
        spaces_add(spaces, (char[]){(char)('a' + i), 0}, params, values);
    g_autoptr(Search) search = search_new(spaces, SEARCH_MODEL, 1);
    size_t total = search_remaining(search);
    warm_up(search, spaces, sources);
    for (size_t stage = 0; stage < G_N_ELEMENTS(STAGES); stage++) {
        while (total - search_remaining(search) < STAGES[stage])
            step(search, spaces, search_batch_size(search));
        double sum = 0, worst = 0;
        for (int repeat = 0; repeat < REPEATS; repeat++) {
            double time = step(search, spaces, 1);
            sum += time;
            worst = MAX(worst, time);
        }
        size_t batch = search_batch_size(search);
        printf("%8zu %7zu %7zu %8u %8zu %9.2f %9.2f %11.2f\n", total, space_count, params, sources,
               STAGES[stage], sum / REPEATS, worst, step(search, spaces, batch) / (double)batch);
    }
}

int main(void) {
    g_random_set_seed(1);
    puts("                                           one at a time (ms)   batched (ms)\n"
         "  points  spaces  params  sources  results      mean     worst        each");
    run(1, 10, 4, 0);
    run(1, 10, 4, 12);
    run(4, 6, 8, 0);
    return 0;
}
