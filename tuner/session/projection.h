/* The most tokens a second that the models of a workload can reach with the winners. */
#ifndef TUNER_SESSION_PROJECTION_H
#define TUNER_SESSION_PROJECTION_H

#include "tuner/session/job.h"

/* A row for each model and target of the jobs (Job *). Measures a target's bandwidth if none is
 * stored. */
json_t *projection_rows(const Shared *shared, const GPtrArray *jobs);

#endif
