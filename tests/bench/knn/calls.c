/* What compare.py loads: knn through the baked header, timed from C. */
#define TUNED_IMPLEMENTATION
#include "tuned.h"

#include <time.h>

static tuned_ctx *ctx;
static tuned_knn *handle;

static double milliseconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

const char *bench_reason(void) {
    return tuned_reason(ctx);
}

const char *bench_variant(void) {
    return tuned_last_variant(ctx);
}

void bench_free(void) {
    tuned_knn_free(handle);
    handle = NULL;
}

/* Returns the time taken, or -1. No target is forced, so the handle is as users get it. */
double bench_prepare(int on_device, int threads, const float *rows, int64_t n, int64_t dim,
                     int metric) {
    const tuned_options options = {.threads = threads};
    const tuned_knn_hints hints = {.place = on_device ? TUNED_DEVICE : TUNED_HOST};
    if (!ctx && tuned_open(&ctx, &options) != TUNED_OK)
        return -1;
    bench_free();
    const tuned_tensor db = tuned_matrix(rows, TUNED_F32, n, dim);
    const double start = milliseconds();
    const int status = tuned_knn_prepare(ctx, &handle, &db, (tuned_metric)metric, &hints);
    return status == TUNED_OK ? milliseconds() - start : -1;
}

/* Returns the time of one among `calls` calls and a finish, or -1. */
double bench_run(const float *queries, int64_t count, int64_t dim, int64_t k, float *scores,
                 int64_t *ids, int on_device, int calls) {
    const tuned_tensor host[] = {tuned_matrix(queries, TUNED_F32, count, dim),
                                 tuned_matrix(scores, TUNED_F32, count, k),
                                 tuned_matrix(ids, TUNED_I64, count, k)};
    tuned_tensor used[] = {host[0], host[1], host[2]};
    int failed = 0;
    for (int i = 0; i < 3 && on_device; i++)
        failed |= tuned_clone(ctx, &used[i], TUNED_DEVICE, &host[i]);
    failed |= tuned_finish(ctx);

    const double start = milliseconds();
    for (int call = 0; call < calls && !failed; call++)
        failed = tuned_knn_run(handle, &used[0], &used[1], &used[2]);
    failed |= tuned_finish(ctx);
    failed |= tuned_last_place(ctx) != (on_device ? TUNED_DEVICE : TUNED_HOST);
    const double time = (milliseconds() - start) / calls;

    for (int i = 0; i < 3 && on_device; i++) {
        failed |= i > 0 && tuned_copy(ctx, &host[i], &used[i]);
        tuned_release(&used[i]);
    }
    return failed ? -1 : time;
}
