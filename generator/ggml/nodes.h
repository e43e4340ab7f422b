/* Which nodes of a graph are ours, and computing them. */
#ifndef NODES_H
#define NODES_H

#include "team.h"

#include "ggml-backend.h"

/* Whether the node is a reason to hold its weights packed. */
bool node_wants_packing(const struct ggml_tensor *node);

/* Whether the CPU back end takes a node that reads packed weights. */
bool node_suits_cpu(ggml_backend_dev_t cpu, const struct ggml_tensor *node);

/* One thread shows this all of a graph's nodes in order, before any is computed. Then all threads
 * come to each. Both return whether the node is ours. ggml has no way for one to fail, so they log
 * why and abort. */
bool node_plan(struct ggml_tensor *node);
bool node_compute(const Team *team, const struct ggml_tensor *node);

#endif
