/* What the rounds of a race prove: who is faster, who may win, and which times are stored. */
#ifndef TUNER_SESSION_STANDINGS_H
#define TUNER_SESSION_STANDINGS_H

#include "tuner/session/race.h"

/* In fewer rounds than this, one burst of load could decide a race. */
enum { STANDINGS_TRUSTED_ROUNDS = 4 };

typedef struct {
    Entry *entry;        /* with its time from before the race */
    WorkerResult result; /* of its verification, with a sample for each round */
    double holder_ms;    /* the champion's time in the heat that this one went out in, or 0 */
    gboolean kept;       /* what is stored for it stays */
    gboolean tied;       /* it cannot be told from the winner */
} Runner;

void standings_add_round(Runner *runner, double time_ms);

/* Puts the runners (Runner *) that can win first, and the fastest foremost. */
void standings_sort(GPtrArray *field);

/* The champion's runner, or NULL. */
Runner *standings_holder(const Task *task, const GPtrArray *field);

/* Whether more rounds would change neither the fastest runner that may win nor its time. */
gboolean standings_are_clear(const GPtrArray *field);

/* Whether a runner that ran beside the holder (or NULL) has done enough to take its place. */
gboolean standings_beats(const Task *task, RaceRules rules, const Runner *runner,
                         const Runner *holder);

/* Turns the times of the final's `field` and the heats' `losers` into those to store, and marks the
 * runners that are kept or tied. None that could have won ends up faster than `winner` (or NULL).
 */
void standings_settle(const Task *task, RaceRules rules, GPtrArray *field, GPtrArray *losers,
                      Runner *winner);

#endif
