/* The stage that turns targets and workloads into sites and tasks. */
#ifndef TUNER_SESSION_PLAN_H
#define TUNER_SESSION_PLAN_H

#include "tuner/session/task.h"

typedef struct {
    GPtrArray *sites;   /* Site * */
    GPtrArray *tasks;   /* Task *, in the order of the tables */
    GPtrArray *earlier; /* the workloads of the TASK_EARLIER tasks */
} Plan;

/* Finds each target's device, and plans the workload (an array of WorkItem *) at the same place of
 * `workloads` there. Fails on whatever can be known to be wrong beforehand, and touches no file. */
Plan *plan_new(Shared shared, char *const *targets, const GPtrArray *workloads, GError **error);
void plan_free(Plan *plan);

/* Adds a TASK_EARLIER for each shape that has a winner in the store and could use the new ones. */
gboolean plan_add_earlier_shapes(Plan *plan, Store *store, GError **error);

#endif
