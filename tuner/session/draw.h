/* Draws shapes from a range. */
#ifndef TUNER_SESSION_DRAW_H
#define TUNER_SESSION_DRAW_H

#include "tuner/session/site.h"

typedef struct {
    double flops, bytes;
} Work;

/* Each size is log-uniform, as far as the site's memory goes. A shape with more than `most` work
 * then shrinks, to stand for the large ones, unless the range has hardly any that are smaller. */
Shape *draw_shape(const Site *site, const Range *range, Work most, GRand *random, GError **error);

/* That shape, or a rounder one of the range if only that meets the op's requirements. Fails with
 * WORKER_ERROR_PROBLEM if the site can run neither. */
Shape *draw_admitted(const Site *site, const Range *range, Shape *shape, GError **error);

#endif
