/* Puts the generator's shapes and variants in the worker's and the store's terms.
 * Results borrow from arguments. */
#ifndef TUNER_WORKLOAD_REQUESTS_H
#define TUNER_WORKLOAD_REQUESTS_H

#include "db/store.h"
#include "generator/generator.h"
#include "runtime/client/worker.h"

WorkerProblem request_problem(const Shape *shape, guint64 seed);
WorkerVariant request_variant(const Variant *variant);
StoreVariant request_store_variant(const Variant *variant);

/* worker_compile for an array of Variant *. */
gboolean request_compile(Worker *worker, const GPtrArray *variants, gboolean alone, GError **error);

/* worker_check on an array of Shape *. The log of a failure starts with the shape that failed. */
gboolean request_check(Worker *worker, const GPtrArray *shapes, guint64 seed,
                       const Variant *variant, WorkerResult *result, GError **error);

/* What a variant must pass to ship for a shape's choices: request_check on the sizes around the
 * shape and, unless it has passed them before, on the op's edges and those of its own tiles. */
gboolean request_verify(Generator *generator, Worker *worker, const Shape *shape,
                        const Variant *variant, gboolean with_tiles, guint64 seed,
                        WorkerResult *result, GError **error);

/* The text of --params that selects just this variant. */
char *request_params_text(const char *template_name, json_t *params);

#endif
