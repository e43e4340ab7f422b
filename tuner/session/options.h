/* What the user asked of a tuning run. */
#ifndef TUNER_SESSION_OPTIONS_H
#define TUNER_SESSION_OPTIONS_H

#include "runtime/client/worker.h"
#include "tuner/search/search.h"

typedef struct {
    const char *db;
    const char *command; /* the command line, for the record */
    WorkerOptions worker;
    double budget;           /* seconds, or 0 */
    int evaluations;         /* new variants for each shape and target, or 0 */
    int draws;               /* new shapes for each op and target, or -1 for as many as serve */
    int threads;             /* 0 for all */
    double finals;           /* seconds for each shape's finals, or 0 to suit the search */
    char *const *narrow;     /* the text of each --params, or NULL */
    char *const *retry;      /* statuses whose results are forgotten, or NULL */
    const char *cache;       /* NULL for each op's own */
    const char *residence;   /* likewise */
    const GPtrArray *models; /* Model *, to project tokens a second */
    SearchStrategy strategy;
    guint64 seed;
} SessionOptions;

#endif
