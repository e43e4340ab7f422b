/* A language model in a GGUF file, as a workload: the calls that one step of it makes. */
#ifndef TUNER_WORKLOAD_MODEL_H
#define TUNER_WORKLOAD_MODEL_H

#include "generator/generator.h"

typedef struct {
    Shape *shape;
    double count, bytes; /* in one step */
} ModelCall;

/* One way to generate a token. */
typedef struct {
    char *name;
    double bytes; /* that a step reads */
    GArray *calls;
} Model;

/* An empty list of Model *. */
GPtrArray *models_new(void);

/* Adds the shapes of the model's matrices to `workload`, and names those that none of `ops` takes.
 * Each of `shapes` (or NULL) that only adds fields to them, such as batch=32, is a way to run the
 * model, and goes into the set `taken`. Without any, the ways are llama.cpp's: generation and
 * prompts. Adds those of one token to `models`. */
gboolean model_add(GPtrArray *workload, GPtrArray *models, Generator *generator,
                   const GPtrArray *ops, const char *path, char *const *shapes, GHashTable *taken,
                   GError **error);

#endif
