/* The stage that turns targets and workloads into sites and tasks. */
#ifndef TUNER_SESSION_PLAN_H
#define TUNER_SESSION_PLAN_H

#include "tuner/session/task.h"

typedef struct {
    GPtrArray *sites;  /* Site * */
    GPtrArray *tasks;  /* Task *, in the order of the tables */
    GPtrArray *ranges; /* Task *: for each range that a site can run, one on a small shape of it */
    GPtrArray *drawn;  /* Task *: the shapes drawn from those, and their baselines */
    GPtrArray *made;   /* the workloads of the shapes that the user did not give */
} Plan;

/* Finds each target's device, and plans the workload (an array of WorkItem *) at the same place of
 * `workloads` there. Fails on whatever can be known to be wrong beforehand, and touches no file. */
Plan *plan_new(Shared shared, char *const *targets, const GPtrArray *workloads, GError **error);
void plan_free(Plan *plan);

/* Adds a TASK_EARLIER for each shape that has a winner in the store and could use the new ones.
 * One that was drawn is a TASK_DRAWN if a range holds it, and is otherwise left out. */
gboolean plan_add_earlier_shapes(Plan *plan, Store *store, GError **error);

/* Adds a TASK_DRAWN for a shape from the range of `source`. */
const Task *plan_add_drawn(Plan *plan, Site *site, const WorkItem *source, Shape *shape,
                           GError **error);

/* Adds a TASK_BASELINE for that, if it is a device's and the processor has a default for it. */
const Task *plan_add_baseline(Plan *plan, const Task *drawn);

#endif
