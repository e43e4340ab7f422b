/* Measured points, fastest first. The search models their ranks: times span orders of magnitude,
 * and only the differences near the top matter. */
#ifndef TUNER_SEARCH_RANKING_H
#define TUNER_SEARCH_RANKING_H

#include "tuner/search/point.h"

#include <glib.h>

typedef struct {
    SearchPoint at;
    double time;
    size_t order; /* how many were measured before it */
} Ranked;

/* A ranking is a GArray of Ranked, sorted by time. */
void ranking_insert(GArray *ranking, Ranked entry);
void ranking_sort(GArray *ranking); /* after appending many; ties keep their order */
Ranked ranking_remove(GArray *ranking, SearchPoint at);

/* The share of the ranking that is faster than `time`, with ties counting half. */
double ranking_fraction(const GArray *ranking, double time);

/* log(fraction + floor), shifted and scaled to mean 0 and variance 1 over all fractions. The
 * smaller the floor, the more the very best stand out. */
double rank_score(double fraction, double floor);

#endif
