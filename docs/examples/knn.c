/* Finds the nearest neighbours of some vectors with a baked header, and checks the answers.
 *
 *   tune --target cpu knn && tune bake -o tuned.h
 *   cc -O2 -I. docs/examples/knn.c -o knn -lm -pthread && ./knn
 *
 * It compiles as C++ too. The number of rows may be given as an argument. */
#define TUNED_IMPLEMENTATION
#include "tuned.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { DIM = 128, QUERIES = 256, K = 32, CALLS = 10 };

static float scores[QUERIES][K];
static int64_t ids[QUERIES][K];

static float *random_unit_vectors(int64_t count) {
    float *vectors = (float *)malloc((size_t)count * DIM * sizeof(float));
    for (int64_t row = 0; vectors && row < count; row++) {
        float *vector = vectors + row * DIM, squares = 0;
        for (int i = 0; i < DIM; i++) {
            vector[i] = (float)rand() / (float)RAND_MAX - 0.5f;
            squares += vector[i] * vector[i];
        }
        for (int i = 0; i < DIM; i++)
            vector[i] /= sqrtf(squares);
    }
    return vectors;
}

static double milliseconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* The queries are the first rows of the database. */
static int search(tuned_ctx *ctx, const float *vectors, int64_t n, double *time_ms) {
    tuned_tensor db = tuned_matrix(vectors, TUNED_F32, n, DIM);
    tuned_tensor queries = tuned_matrix(vectors, TUNED_F32, QUERIES, DIM);
    tuned_tensor best_scores = tuned_matrix(scores, TUNED_F32, QUERIES, K);
    tuned_tensor best_ids = tuned_matrix(ids, TUNED_I64, QUERIES, K);

    tuned_knn *index;
    int status = tuned_knn_prepare(ctx, &index, &db, TUNED_METRIC_IP, NULL);
    for (int call = 0; call < CALLS && status == TUNED_OK; call++) {
        const double start = milliseconds();
        status = tuned_knn_run(index, &queries, &best_scores, &best_ids);
        *time_ms = fmin(*time_ms, milliseconds() - start);
    }
    tuned_knn_free(index);
    return status;
}

int main(int argc, char **argv) {
    const int64_t n = argc > 1 ? atoll(argv[1]) : 100000;
    float *vectors = n >= QUERIES && n <= INT32_MAX ? random_unit_vectors(n) : NULL;
    if (!vectors) {
        fprintf(stderr, "the rows must number at least %d, and fit in memory\n", QUERIES);
        return 2;
    }

    tuned_ctx *ctx;
    double time_ms = HUGE_VAL;
    int status = tuned_open(&ctx, NULL), found = 0;
    if (status == TUNED_OK)
        status = search(ctx, vectors, n, &time_ms);
    if (status == TUNED_OK) {
        for (int query = 0; query < QUERIES; query++)
            found += ids[query][0] == query;
        printf("%d queries, the best %d of %lld rows: %.2f ms\n", QUERIES, K, (long long)n,
               time_ms);
        printf("variant: %s\n", tuned_last_variant(ctx));
        printf("%d of %d queries found themselves first\n", found, QUERIES);
    } else {
        fprintf(stderr, "%s: %s\n", tuned_strerror(status), tuned_reason(ctx));
    }
    tuned_close(ctx);
    free(vectors);
    return found != QUERIES;
}
