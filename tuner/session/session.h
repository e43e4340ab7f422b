/* A tuning run: shares a budget among shapes and targets, and stores what it measures. */
#ifndef TUNER_SESSION_SESSION_H
#define TUNER_SESSION_SESSION_H

#include "runtime/worker.h"
#include "tuner/cli.h"
#include "tuner/search/search.h"

typedef struct {
    const char *db;
    const char *command; /* the command line, for the record */
    WorkerOptions worker;
    double budget;         /* seconds, or 0 */
    int evaluations;       /* new variants for each shape and target, or 0 */
    int threads;           /* 0 for all */
    double finals;         /* seconds for each shape's finals, or 0 to suit the search */
    char *const *narrow;   /* the text of each --params, or NULL */
    char *const *retry;    /* statuses whose results are forgotten, or NULL */
    const char *cache;     /* NULL for each op's own */
    const char *residence; /* likewise */
    json_t *models;        /* as model_add lists them, to project tokens a second; or NULL */
    SearchStrategy strategy;
    guint64 seed;
} SessionOptions;

typedef struct Session Session;

/* Starts the clock. Borrows its arguments, as does session_plan. */
Session *session_new(Generator *generator, const SessionOptions *options);
void session_free(Session *session);

/* Finds each target's device and plans its workload (an array of WorkItem *) there. Fails on
 * whatever can be known to be wrong beforehand, and touches no file. */
gboolean session_plan(Session *session, char *const *targets, const GPtrArray *workloads,
                      GError **error);

/* Prints what session_run would search. */
gboolean session_print_plan(Session *session, OutputFormat format, GError **error);

/* Tunes until the budget, the gains or the spaces end or a signal asks to stop, and prints the
 * winners. A shape or target that fails does not stop the others, but fails the call. */
gboolean session_run(Session *session, OutputFormat format, GError **error);

#endif
