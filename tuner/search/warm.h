/* What related problems say about one space: each source predicts a score for every point. */
#ifndef TUNER_SEARCH_WARM_H
#define TUNER_SEARCH_WARM_H

#include "tuner/search/grid.h"

enum { WARM_MAX_SOURCES = 12 };

typedef struct Warm Warm;

Warm *warm_new(const Grid *grid);
void warm_free(Warm *warm);

/* Adds a measurement to the source with this name. */
void warm_add(Warm *warm, const char *name, json_t *params, double time);

/* Ends the adding, and keeps the sources that measured the most. The rest is for after this. */
void warm_finish(Warm *warm);

size_t warm_source_count(const Warm *warm);

/* Writes each source's rank_score for a row. */
void warm_predict(const Warm *warm, const guint8 *row, float *scores);

/* The points (size_t) that did best in the sources: every winner, then every runner-up, and so on.
 * A point may repeat. */
const GArray *warm_favourites(const Warm *warm);

#endif
