/* A language model in a GGUF file, as a workload: the calls that one step of it makes. */
#ifndef TUNER_WORKLOAD_MODEL_H
#define TUNER_WORKLOAD_MODEL_H

#include "generator/generator.h"

/* Adds the shapes of the model's matrices to `workload`, and names those that none of `ops` takes.
 * Each of `shapes` (or NULL) that only adds fields to them, such as batch=32, is a way to run the
 * model, and goes into the set `taken`. For each way, or else for the defaults, appends to `models`
 * {name, tokens, bytes, calls: [{op, shape, count, bytes}]}, where bytes are those a step reads. */
gboolean model_add(GPtrArray *workload, json_t *models, Generator *generator, const GPtrArray *ops,
                   const char *path, char *const *shapes, GHashTable *taken, GError **error);

#endif
