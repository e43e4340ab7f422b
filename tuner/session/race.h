/* Times variants of one task in interleaved rounds, and crowns the one that wins. */
#ifndef TUNER_SESSION_RACE_H
#define TUNER_SESSION_RACE_H

#include "tuner/session/state.h"

/* Ratios of two times: one that earns a challenge, and one that no race would overturn. */
#define RACE_CLEAR_LEAD 1.05
#define RACE_WIDE_LEAD 1.5

typedef struct {
    double seconds; /* to aim for; a few rounds are run if the budget allows */
    /* Whether a champion of this run gives way to any faster rival. One of an earlier run always
     * has to be beaten by more than the noise. */
    gboolean decisive;
    gboolean after_finals; /* the champion keeps its stored time, and the others go by it */
} RaceRules;

/* Races `rivals` (Entry *) and the champion. Every one is verified again and gets its time from
 * the rounds, if there are enough. The last few are compiled alone, and the winner has passed the
 * edge shapes. */
gboolean race_run(Task *task, const GPtrArray *rivals, RaceRules rules, GError **error);

#endif
