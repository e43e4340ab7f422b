/* One call of an op on arrays from files, as `tune run` makes it. */
#ifndef TUNER_BAKE_CALL_H
#define TUNER_BAKE_CALL_H

#include "generator/generator.h"
#include "runtime/header/dispatch/catalog.h"
#include "tuner/formats/arrays.h"

typedef struct {
    const Op *op;
    Shape *shape;    /* the defaults, under what the user gave and the files' types */
    json_t *given;   /* the names of the fields that the user gave */
    json_t *scalars; /* their values, in the op's order */
    Array *inputs[TUNED_MAX_TENSORS]; /* by tensor; NULL for an output */
    char *outputs[TUNED_MAX_TENSORS]; /* paths, likewise */
} Call;

void call_clear(Call *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Call, call_clear)

/* Fills a zeroed request and reads its inputs. `text` (or NULL) gives fields and scalars. */
gboolean call_load(Call *request, Generator *generator, const Op *op, const char *text,
                   char **inputs, char **outputs, GError **error);

typedef struct {
    char variant[1024];
    gint64 shape[TUNED_MAX_FIELDS];
    double time_ms, prepare_ms;
} CallReport;

/* Makes the call through the catalog's only op and writes the outputs. With a `repeat` above 0 the
 * time is the median of that many calls, after one that warms up. */
gboolean call_run(const Call *request, tuned_ctx *ctx, const tuned_op *op, int repeat,
                  CallReport *report, GError **error);

#endif
