/* What a Gaussian process keeps from one choice to the next: how much each parameter matters, and
 * how noisy times are. */
#ifndef TUNER_SEARCH_GP_PRIOR_H
#define TUNER_SEARCH_GP_PRIOR_H

#include "tuner/search/metric.h"
#include "tuner/search/warm.h"

/* The hyperparameters: these three variances, then the weight of each term. */
enum { JOINT, SEPARATE, NOISE, FIRST_WEIGHT };

/* Hints predict a score up to an uncertain weight: each guess's handicaps, then each source. */
enum { MAX_HINTS = GUESS_COUNT + WARM_MAX_SOURCES };

static const double CONSTANT_VARIANCE = 1.0;
/* How much faster a parameter's own effect changes with its distance than the joint one does. */
static const double SEPARATE_REACH = 3;

typedef struct {
    const Grid *grid;
    const Warm *warm;
    GArray *terms;
    size_t axis_count; /* the parameters that have terms */
    size_t count;      /* of hyperparameters */
    double *usual;     /* their prior medians */
    double *shifts;    /* the logarithm of each over its median */
    double *settings;  /* their values */
} GpPrior;

GpPrior *gp_prior_new(const Grid *grid, const Warm *warm);
void gp_prior_free(GpPrior *prior);

static inline const MetricTerm *term_at(const GpPrior *prior, size_t index) {
    return &g_array_index(prior->terms, MetricTerm, index);
}

/* Whether a term is the last of its parameter. */
static inline gboolean ends_axis(const GpPrior *prior, size_t term) {
    return term + 1 == prior->terms->len ||
           term_at(prior, term + 1)->param != term_at(prior, term)->param;
}

static inline size_t hint_count(const GpPrior *prior) {
    return GUESS_COUNT + warm_source_count(prior->warm);
}

/* Writes a row's hints, scaled so that their products are covariances. Returns its prior mean. */
float gp_read_hints(const GpPrior *prior, const guint8 *row, float *hints);

#endif
