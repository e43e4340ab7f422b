/* One shape on one target: what is to be tuned, and nothing of how far that has got. */
#ifndef TUNER_SESSION_TASK_H
#define TUNER_SESSION_TASK_H

#include "tuner/session/site.h"
#include "tuner/workload/workload.h"

typedef enum {
    TASK_SEARCH,
    TASK_BASELINE, /* only the processor's default, for dispatch to weigh a GPU against */
    TASK_EARLIER,  /* a shape of an earlier run, on which only the other winners are timed */
    TASK_DRAWN     /* a shape from its item's range, of this run or an earlier one */
} TaskKind;

typedef struct {
    Site *site;
    TaskKind kind;
    const WorkItem *item;
    const Shape *shape; /* the item's */
    char *title;
    WorkerProblem problem, probe;
    Shape *probe_shape;
    GPtrArray *spaces; /* Space *, if planning had to list them, as it does under --params */
} Task;

/* Fails if the site cannot run the shape, or has no variant for a shape that is to be timed.
 * `lists_spaces` brings out the mistakes in its templates now, and not when its search begins. */
Task *task_new(Site *site, const WorkItem *item, TaskKind kind, gboolean lists_spaces,
               GError **error);
void task_free(Task *task);

gboolean task_is_searched(const Task *task);

/* Whether two tasks have the same op and target. */
gboolean task_is_sibling(const Task *a, const Task *b);

/* The spaces (Space *) to search. A large one takes long to list. */
GPtrArray *task_spaces(const Task *task, GError **error);

/* Whether --params lets a variant win. */
gboolean task_allows(const Task *task, const Variant *variant);

/* The variant with these parameters, or without any the default. */
Variant *task_generate(const Task *task, const char *template_name, json_t *params, GError **error);

StoreProblem task_store_problem(const Task *task);

/* Times a variant that has passed before, briefly: one round of a race. */
gboolean task_time_round(const Task *task, const Variant *variant, double expected_ms,
                         WorkerResult *result, GError **error);

/* About how long that takes. */
double task_round_seconds(double expected_ms);

#endif
