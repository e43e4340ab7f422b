/* Products of a few tokens, of which each thread takes its own rows of the weights. It also rounds
 * the activations for itself, so the threads need not meet: that takes longer than a small product
 * does. */
#ifndef SLICES_H
#define SLICES_H

#include "routes.h"

/* Every thread gets the same answer. */
bool slices_suit(const Team *team, const Group *group);

/* Every thread calls this. On failure it logs why. */
bool slices_compute(const Team *team, const Group *group);

#endif
