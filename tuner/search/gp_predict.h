/* The scores that a Gaussian process expects of points. */
#ifndef TUNER_SEARCH_GP_PREDICT_H
#define TUNER_SEARCH_GP_PREDICT_H

#include "tuner/search/gp.h"

typedef struct {
    float mean;
    float deviation;
} Prediction;

void gp_predict(const Gp *gp, const size_t *points, size_t count, Prediction *predictions);

#endif
