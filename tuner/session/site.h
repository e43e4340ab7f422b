/* Where a run measures: one target, with its worker and its run in the store. */
#ifndef TUNER_SESSION_SITE_H
#define TUNER_SESSION_SITE_H

#include "tuner/session/budget.h"
#include "tuner/session/options.h"
#include "tuner/terminal/progress.h"
#include "tuner/workload/target.h"

/* What all of a run's sites borrow. */
typedef struct {
    const SessionOptions *options;
    Generator *generator;
    Progress *progress;
    Budget *budget;
} Shared;

/* Only site.c writes to it. */
typedef struct {
    Shared shared;
    Target *target;
    Worker *worker;
    StoreSetup setup;
    GStringChunk *strings; /* those of `setup` */
    Store *store;          /* this and `run` are set by site_begin */
    StoreId run;
    gboolean is_cooling;
    double heat_ignored_until;
} Site;

/* Starts a worker and selects the target's device in it. */
Site *site_new(Shared shared, const char *target, GError **error);
void site_free(Site *site);

/* Adds its run to the store, and settles what was in flight when an earlier one died. */
gboolean site_begin(Site *site, Store *store, GError **error);

/* worker_measure, but once more after a wait if the device was throttled. */
gboolean site_measure(Site *site, const WorkerProblem *problem, const Variant *variant,
                      const WorkerEffort *effort, WorkerResult *result, GError **error);

#endif
