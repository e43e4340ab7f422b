/* What the runner is doing, in memory that it shares with the worker that supervises it. */
#ifndef RUNTIME_MEASURE_WATCH_H
#define RUNTIME_MEASURE_WATCH_H

#include <glib.h>

/* From PHASE_BUILD on, a failure is the variant's. */
typedef enum { PHASE_OPEN, PHASE_FILL, PHASE_BUILD, PHASE_PREPARE, PHASE_RUN, PHASE_CHECK } Phase;

typedef struct {
    _Atomic gint64 since; /* monotonic microseconds; written before the rest */
    _Atomic double seconds;
    _Atomic Phase phase;
    _Atomic int problem;
    _Atomic size_t *taken; /* of a builder: how many variants it and the others have started on */
    char where[256];       /* the shape and circumstances of the call in progress */
    char fault[256];       /* what a bad address was near, if known */
} Watch;

#endif
