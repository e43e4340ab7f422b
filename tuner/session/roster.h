/* Every job of a run, and what becomes of them when a step fails. */
#ifndef TUNER_SESSION_ROSTER_H
#define TUNER_SESSION_ROSTER_H

#include "tuner/session/job.h"

typedef struct Roster Roster;

Roster *roster_new(Shared shared, Store *store);
void roster_free(Roster *roster);

/* Borrows the task, and owns the job. */
Job *roster_add(Roster *roster, const Task *task, GError **error);

/* Every Job *, in the order that they were added. */
const GPtrArray *roster_jobs(const Roster *roster);

/* Gives a job its stages, unless it has them. `seconds` are as for record_open. */
gboolean job_open(Job *job, double seconds, GError **error);

typedef gboolean Step(void *stage, Job *job, GError **error);

/* Takes a step, unless the job is given up or the deadline has passed. It confines a failure to its
 * shape or target where the rest can go on. */
gboolean roster_attend(Roster *roster, Job *job, Step *step, void *stage, GError **error);

/* The job of the latest step, or NULL. */
const Job *roster_current(const Roster *roster);

/* Whether a site has stopped answering. */
gboolean roster_has_lost(const Roster *roster, const Site *site);

/* Fails with the first failure that was confined, if there was one. */
gboolean roster_end(Roster *roster, GError **error);

/* The built-in results, for a warm start. They are opened when first asked for. */
Store *roster_seeds(Roster *roster, GError **error);

/* The time of the slowest device on a job's shape, which is infinite if one has none. */
double roster_device_ms(const Roster *roster, const Job *job);

#endif
