/* The working memory of each of ggml's threads, which goes when the thread does. */
#ifndef WORKSPACE_H
#define WORKSPACE_H

#include "routes.h"

typedef struct {
    Runner *runner;
    Block routes, x, y;
    const void *rounded; /* the activations whose rounding the runner has */
} Workspace;

/* The calling thread's, for work on its own or for leading the team. On failure they log why, and
 * give NULL. */
Workspace *workspace_alone(void);
Workspace *workspace_leading(const Team *team);

/* The route's rows of the activations, end to end, and ready for `products` that share one
 * rounding of them. NULL on failure. */
void *workspace_take_rows(Workspace *workspace, Tensor *x, const Route *route, int products);

#endif
