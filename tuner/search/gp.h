/* A Gaussian process over the points of one space. */
#ifndef TUNER_SEARCH_GP_H
#define TUNER_SEARCH_GP_H

#include "tuner/search/warm.h"

typedef struct {
    size_t point;
    double score;
} Observation;

typedef struct {
    float mean;
    float deviation;
} Prediction;

/* What lasts from one choice to the next: how much each parameter matters, and how noisy times
 * are. It is small. */
typedef struct GpPrior GpPrior;

GpPrior *gp_prior_new(const Grid *grid, const Warm *warm);
void gp_prior_free(GpPrior *prior);

/* Moves the prior a few steps towards the one that best explains the observations. */
void gp_prior_learn(GpPrior *prior, const Observation *observations, size_t count);

typedef struct Gp Gp;

/* The posterior, with room for `spare` calls of gp_expect. */
Gp *gp_new(const GpPrior *prior, const Observation *observations, size_t count, size_t spare);
void gp_free(Gp *gp);

/* Takes it that a point will score as predicted, which leaves less to learn near it. */
void gp_expect(Gp *gp, size_t point);

void gp_predict(const Gp *gp, const size_t *points, size_t count, Prediction *predictions);

#endif
