/* A point among a search's spaces. */
#ifndef TUNER_SEARCH_POINT_H
#define TUNER_SEARCH_POINT_H

#include <math.h>
#include <stddef.h>

typedef struct {
    size_t space; /* an index into the spaces of search_new */
    size_t point;
} SearchPoint;

/* The time of a point that did not compile, launch, verify or finish. */
#define SEARCH_FAILED INFINITY

#endif
