/* One race: candidates timed in interleaved rounds, until one has won. */
#ifndef TUNER_SESSION_ROUNDS_H
#define TUNER_SESSION_ROUNDS_H

#include "tuner/session/record.h"

typedef struct {
    const Task *task;
    Record *record;
    double seconds; /* to aim for, or 0 for the fewest rounds that decide */
    gboolean is_finals;
    double entry_seconds; /* that compiling and verifying are likely to take; the race updates it */
} Race;

/* Races `rivals` (Candidate *) and the winner so far, and crowns by the rule in standings.h. Heats
 * halve a large field. The last few are compiled alone, as they would ship. */
gboolean rounds_run(Race *race, const GPtrArray *rivals, GError **error);

#endif
