/* The model-based strategy: it picks the points with the greatest expected improvement. */
#ifndef TUNER_SEARCH_MODEL_H
#define TUNER_SEARCH_MODEL_H

#include "tuner/search/gp.h"
#include "tuner/search/ranking.h"

/* All that a search keeps about one of its spaces. */
typedef struct {
    Grid grid;
    Warm *warm;
    GpPrior *prior; /* made when the sources are all in */
} Region;

typedef struct {
    Region *regions;
    size_t region_count;
    GArray *ranking;
    GArray *pending; /* SearchPoint: the latest that were handed out and not yet told */
    GRand *random;
} Knowledge;

/* Takes up to `count` free points, and at least one if any is left. Returns how many. Its time does
 * not grow with the size of the spaces or with the number of results. */
size_t model_choose(Knowledge *knowledge, SearchPoint *points, size_t count);

#endif
