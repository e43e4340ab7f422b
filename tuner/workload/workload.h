/* What to tune: ops and shapes, from the command line or a workload file. */
#ifndef TUNER_WORKLOAD_WORKLOAD_H
#define TUNER_WORKLOAD_WORKLOAD_H

#include "generator/generator.h"
#include "runtime/client/worker.h"

enum { WORKLOAD_MAX_SHAPES = 2000 };

typedef struct {
    Shape *shape;
    Range *range;      /* or NULL. In a workload the item stands for all of it, not for its shape */
    double weight;     /* how often the call is made, or 0 when nobody said */
    gboolean optional; /* a default shape, which may be skipped where it cannot run */
    char *data_hash;   /* of the user's inputs, or NULL */
    GBytes *data[WORKER_MAX_TENSORS];
} WorkItem;

/* An empty list of WorkItem *. */
GPtrArray *workload_new(void);

/* Another list of the same items. */
GPtrArray *workload_copy(const GPtrArray *workload);

/* An item's shape or range. */
const char *workload_item_text(const WorkItem *item);

gboolean workload_has_op(const GPtrArray *workload, const Op *op);

/* Adds a shape, or adds `weight` to the item that has it. Returns that item. */
WorkItem *workload_add(GPtrArray *workload, Shape *shape, double weight);

/* Adds an item for each combination of choices in the op's own ranges, if it states any. */
gboolean workload_add_op_ranges(GPtrArray *workload, Generator *generator, const Op *op,
                                GError **error);

/* The ops (Op *) with these names, or every op if there are none. */
GPtrArray *workload_ops(Generator *generator, char *const *names, GError **error);

/* Adds each --shape for those of `ops` that have its fields. */
gboolean workload_add_shapes(GPtrArray *workload, Generator *generator, const GPtrArray *ops,
                             char *const *shapes, GError **error);

/* The same for one --shape, which may have ranges. */
gboolean workload_add_shape_or_range(GPtrArray *workload, Generator *generator,
                                     const GPtrArray *ops, const char *text, GError **error);

/* Adds the lines of a workload file that are about one of `ops`. */
gboolean workload_add_file(GPtrArray *workload, Generator *generator, const GPtrArray *ops,
                           const char *path, GError **error);

/* The same for a plain text file's contents. */
gboolean workload_add_text(GPtrArray *workload, Generator *generator, const GPtrArray *ops,
                           const char *path, const char *text, size_t length, GError **error);

/* Adds each of `shapes` (or one, if NULL) with the op's inputs taken from the files at `paths`. */
gboolean workload_add_data(GPtrArray *workload, Generator *generator, const Op *op,
                           char *const *paths, char *const *shapes, GError **error);

/* Deals the items of all `workloads` (an array of them) into `count` parts, by their ops, shapes
 * and weights alone, and keeps part `index`, from 0. Equal shapes go to the same part. */
void workload_shard(GPtrArray *workloads, guint index, guint count);

#endif
