/* For search_repeat.py, which compiles this once against each run's header. */
#define _POSIX_C_SOURCE 200809L
#define TUNED_IMPLEMENTATION
#include "tuned.h"

#include <time.h>

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Prepares afresh, so that no winner keeps a lucky place in memory, and returns the best time of a
 * few calls, or a negative number on failure. `sizes` are n, dim, queries and k. */
double time_calls(const int64_t *sizes, const float *rows, const float *query_rows, float *scores,
                  int64_t *ids, int calls) {
    tuned_tensor db = tuned_matrix(rows, TUNED_F32, sizes[0], sizes[1]);
    tuned_tensor queries = tuned_matrix(query_rows, TUNED_F32, sizes[2], sizes[1]);
    tuned_tensor best_scores = tuned_matrix(scores, TUNED_F32, sizes[2], sizes[3]);
    tuned_tensor best_ids = tuned_matrix(ids, TUNED_I64, sizes[2], sizes[3]);
    tuned_ctx *ctx;
    tuned_knn *index = NULL;
    if (tuned_open(&ctx, NULL) != TUNED_OK)
        return -1;
    double best = HUGE_VAL;
    int status = tuned_knn_prepare(ctx, &index, &db, TUNED_METRIC_IP, NULL);
    for (int call = 0; call < calls && status == TUNED_OK; call++) {
        const double start = milliseconds();
        status = tuned_knn_run(index, &queries, &best_scores, &best_ids);
        best = fmin(best, milliseconds() - start);
    }
    tuned_knn_free(index);
    tuned_close(ctx);
    return status == TUNED_OK ? best : -1;
}
