/* A Gaussian process over the points of one space. */
#ifndef TUNER_SEARCH_GP_H
#define TUNER_SEARCH_GP_H

#include "tuner/search/gp_prior.h"

typedef struct {
    size_t point;
    double score;
} Observation;

/* Moves the prior a few steps towards the one that best explains the observations. */
void gp_prior_learn(GpPrior *prior, const Observation *observations, size_t count);

typedef struct {
    const GpPrior *prior;
    size_t count, capacity;
    const guint8 **rows;
    float (*hints)[MAX_HINTS];
    double *factor;   /* L, where L L^T is the covariance; the lower triangle, by rows */
    double *whitened; /* L^-1 (scores - prior means) */
} Gp;

static inline size_t triangle(size_t row) {
    return row * (row + 1) / 2;
}

/* The posterior, with room for `spare` calls of gp_expect. */
Gp *gp_new(const GpPrior *prior, const Observation *observations, size_t count, size_t spare);
void gp_free(Gp *gp);

/* Takes it that a point will score as predicted, which leaves less to learn near it. */
void gp_expect(Gp *gp, size_t point);

#endif
