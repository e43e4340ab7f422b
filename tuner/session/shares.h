/* How a run's time is shared among its jobs (Job *). */
#ifndef TUNER_SESSION_SHARES_H
#define TUNER_SESSION_SHARES_H

#include "tuner/session/job.h"

/* The job whose search is furthest behind its share, or NULL when none is worth going on with. */
Job *shares_next_job(const GPtrArray *jobs, const Shared *shared);

/* Their claim on a run that also has ranges: each shape's weight or 1, and 1 for all the default
 * shapes of an op. */
double shares_claim(const GPtrArray *jobs);

/* How long its turn is. */
double shares_turn_seconds(const GPtrArray *jobs, const Shared *shared);

/* The seconds that a job's closing steps ask for: its finals, timing the other shapes' winners, and
 * verifying its winner's other choices. */
typedef double ShareEstimate(const GPtrArray *jobs, const Job *job);
ShareEstimate shares_for_finals, shares_for_visitors, shares_for_reach;

double shares_total(const GPtrArray *jobs, ShareEstimate *estimate);

#endif
