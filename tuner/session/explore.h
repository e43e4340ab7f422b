/* The stage that measures new variants of a task: its first winner, then batch after batch. */
#ifndef TUNER_SESSION_EXPLORE_H
#define TUNER_SESSION_EXPLORE_H

#include "tuner/session/race.h"

typedef struct Explorer Explorer;

Explorer *explorer_new(const Task *task, Record *record, Races *races);
void explorer_free(Explorer *explorer);

/* Gives the task a verified winner: the one that it has, else the one that its shape had before,
 * else its default. Times the default too. The defaults of `upcoming` (Task *) are compiled beside
 * it, on the other cores. */
gboolean explorer_begin(Explorer *explorer, const GPtrArray *upcoming, GError **error);

/* All that a TASK_BASELINE needs. `device_ms` is the slowest device's time, or infinite. */
gboolean explorer_time_baseline(Explorer *explorer, double device_ms, const GPtrArray *upcoming,
                                GError **error);

/* One turn of the search. Times are those of the budget. */
typedef struct {
    Store *seeds;             /* the built-in results, for a warm start */
    const GPtrArray *winners; /* Variant *: those of the op's other shapes, to try first */
    double spent;             /* on the task so far */
    double until;             /* when to start no more batches */
    double limit;             /* when to abandon one */
} Turn;

gboolean explorer_take_turn(Explorer *explorer, const Turn *turn, GError **error);
gboolean explorer_has_started(const Explorer *explorer);

/* Frees the search. The next turn starts another, from all that is known by then. */
void explorer_rest(Explorer *explorer);

typedef struct {
    gboolean can_go_on;        /* whether variants and evaluations are left */
    gboolean has_stalled;      /* whether the gains have stopped */
    double expected_gain;      /* as search_expected_gain gives it */
    int evaluations;           /* by this run */
    double evaluation_seconds; /* what one more is likely to take */
} Outlook;

Outlook explorer_outlook(const Explorer *explorer);

#endif
