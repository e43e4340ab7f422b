/* Fills databases with made-up results. Every call fails the test if the store does. */
#ifndef TESTS_SUPPORT_SAMPLE_STORE_H
#define TESTS_SUPPORT_SAMPLE_STORE_H

#include "db/store.h"

/* A run in progress, on the op "scale", whose variants differ in `unroll` and `block`. */
typedef struct {
    Store *store;
    StoreId run, problem;
    const char *signature; /* for the next sample_problem; NULL is "v1" */
    const char *data;
} Sample;

/* Starts a run, with the problem n=1000. Members of `setup` that are left out get usual values. */
Sample sample_start(const char *path, StoreSetup setup);
void sample_stop(Sample *sample);

StoreSetup sample_setup(StoreSetup setup);

/* Moves on to another problem, of 2n flops and 8n bytes. */
void sample_problem(Sample *sample, int n);

/* Variant `number` has unroll = number % 10 and block = 16 << number / 10. It lives for ever. */
const StoreVariant *sample_variant(int number);

/* An ok result has a spread of 1%; any other has a log. */
void sample_record(Sample *sample, int number, const char *status, double time_ms);

/* Records an ok result, and crowns it or makes it the default. */
void sample_win(Sample *sample, int number, double time_ms);
void sample_default(Sample *sample, int number, double time_ms);

/* What a query gives as CSV, without the titles, and with a space between rows. */
const char *sample_query(const char *path, const char *sql);

#endif
