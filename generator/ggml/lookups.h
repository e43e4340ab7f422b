/* ggml's GET_ROWS, from a packed matrix. */
#ifndef LOOKUPS_H
#define LOOKUPS_H

#include "routes.h"

bool lookup_is_possible(Tensor *node);

/* Every thread calls this. On failure it logs why. */
bool lookup_compute(const Team *team, Tensor *node);

#endif
