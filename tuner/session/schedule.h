/* Takes a plan's tasks through the stages, within the budget: a first winner for every shape, the
 * search, the finals, the other shapes' winners, and the verification of all that will ship. The
 * surveys of its ranges take turns with the search, and close last. */
#ifndef TUNER_SESSION_SCHEDULE_H
#define TUNER_SESSION_SCHEDULE_H

#include "tuner/session/job.h"
#include "tuner/session/plan.h"

typedef struct Schedule Schedule;

/* Borrows the plan, whose sites must have begun. */
Schedule *schedule_new(Shared shared, Plan *plan, Store *store);
void schedule_free(Schedule *schedule);

/* A shape or target that fails does not stop the others, but fails the call in the end. */
gboolean schedule_run(Schedule *schedule, GError **error);

/* Every Job *, in the order of the plan, and then those of drawn shapes. */
const GPtrArray *schedule_jobs(const Schedule *schedule);

/* The job in hand, or NULL. *activity gets what is being done, or NULL while it is searched. */
const Job *schedule_current(const Schedule *schedule, const char **activity);

#endif
