/* How unlike two points of a space are: a weighted sum of terms, each about one parameter. */
#ifndef TUNER_SEARCH_METRIC_H
#define TUNER_SEARCH_METRIC_H

#include "tuner/search/grid.h"

/* What is taken to make a value slow before any is measured. */
typedef enum { GUESS_ODD_FACTOR, GUESS_END_OF_RANGE, GUESS_COUNT } Guess;

typedef struct {
    size_t param;
    float *positions; /* of each value on a line; NULL when values are only equal or not */
    double usual_weight;
    float *handicaps; /* of each value, on its score before any is measured; or NULL */
    Guess guess;      /* that the handicaps stand for */
} MetricTerm;

/* The terms (MetricTerm) for the parameters that have several values, in their order. */
GArray *metric_terms(const Grid *grid);

/* From 0 to 1. */
static inline float metric_distance(const MetricTerm *term, size_t a, size_t b) {
    if (!term->positions)
        return (float)(a != b);
    float difference = term->positions[a] - term->positions[b];
    return difference * difference;
}

#endif
