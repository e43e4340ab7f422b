/* One call of an op on arrays from files, as `tune run` makes it. */
#ifndef TUNER_JOB_H
#define TUNER_JOB_H

#include "generator/generator.h"
#include "runtime/support/catalog.h"
#include "tuner/arrays.h"

typedef struct {
    const Op *op;
    Shape *shape;    /* the defaults, under what the user gave and the files' types */
    json_t *given;   /* the names of the fields that the user gave */
    json_t *scalars; /* their values, in the op's order */
    Array *inputs[TUNED_MAX_TENSORS]; /* by tensor; NULL for an output */
    char *outputs[TUNED_MAX_TENSORS]; /* paths, likewise */
} Job;

void job_clear(Job *job);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

/* Fills a zeroed job and reads its inputs. `text` (or NULL) gives fields and scalars. */
gboolean job_load(Job *job, Generator *generator, const Op *op, const char *text, char **inputs,
                  char **outputs, GError **error);

typedef struct {
    char variant[1024];
    gint64 shape[TUNED_MAX_FIELDS];
    double time_ms, prepare_ms;
} JobReport;

/* Makes the call through the catalog's only op and writes the outputs. With a `repeat` above 0 the
 * time is the median of that many calls, after one that warms up. */
gboolean job_run(const Job *job, tuned_ctx *ctx, const tuned_op *op, int repeat, JobReport *report,
                 GError **error);

#endif
