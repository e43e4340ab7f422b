/* What fitting a process (gp.c) and predicting from it (gp_predict.c) share. */
#ifndef TUNER_SEARCH_GP_STATE_H
#define TUNER_SEARCH_GP_STATE_H

#include "tuner/search/gp.h"
#include "tuner/search/metric.h"

/* The hyperparameters: these three variances, then the weight of each term. */
enum { JOINT, SEPARATE, NOISE, FIRST_WEIGHT };

/* Hints predict a score up to an uncertain weight: each guess's handicaps, then each source. */
enum { MAX_HINTS = GUESS_COUNT + WARM_MAX_SOURCES };

static const double CONSTANT_VARIANCE = 1.0;
/* How much faster a parameter's own effect changes with its distance than the joint one does. */
static const double SEPARATE_REACH = 3;

struct GpPrior {
    const Grid *grid;
    const Warm *warm;
    GArray *terms;
    size_t axis_count; /* the parameters that have terms */
    size_t count;      /* of hyperparameters */
    double *usual;     /* their prior medians */
    double *shifts;    /* the logarithm of each over its median */
    double *settings;  /* their values */
};

struct Gp {
    const GpPrior *prior;
    size_t count, capacity;
    const guint8 **rows;
    float (*hints)[MAX_HINTS];
    double *factor;   /* L, where L L^T is the covariance; the lower triangle, by rows */
    double *whitened; /* L^-1 (scores - prior means) */
};

static inline size_t triangle(size_t row) {
    return row * (row + 1) / 2;
}

static inline const MetricTerm *term_at(const GpPrior *prior, size_t index) {
    return &g_array_index(prior->terms, MetricTerm, index);
}

static inline size_t hint_count(const GpPrior *prior) {
    return GUESS_COUNT + warm_source_count(prior->warm);
}

/* Writes a row's hints, scaled so that their products are covariances. Returns its prior mean. */
float gp_read_hints(const GpPrior *prior, const guint8 *row, float *hints);

#endif
