/* ggml's MUL_MAT and MUL_MAT_ID, as whole calls of qgemv that the team's first thread makes. */
#ifndef PRODUCTS_H
#define PRODUCTS_H

#include "routes.h"

/* Every thread calls this. On failure it logs why. */
bool products_compute(const Team *team, const Group *group);

#endif
