/* The stage that chooses a task's winner: who races, and when. */
#ifndef TUNER_SESSION_RACE_H
#define TUNER_SESSION_RACE_H

#include "tuner/session/record.h"

typedef struct Races Races;

Races *races_new(const Task *task, Record *record);
void races_free(Races *races);

/* Compiles a variant alone, times it and verifies it. If it passes, it wins unopposed. One that
 * `has_won_before` keeps its place in a tie. */
gboolean races_appoint(Races *races, Variant *variant, gboolean has_won_before, GError **error);

/* Finds a winner if there is none. Otherwise, if races have taken little of the `seconds` spent on
 * the task, races it against any variant that looks clearly faster, which a kill would then spare.
 */
gboolean races_challenge(Races *races, double seconds, GError **error);

/* Races the fastest variants for about `seconds`. */
gboolean races_finals(Races *races, double seconds, GError **error);

/* Times the winners (Variant *) of the op's other shapes on this one, and races those that come
 * near for what is left of `seconds`. */
gboolean races_visit(Races *races, const GPtrArray *winners, double seconds, GError **error);

/* The same in brief, for any variants (Variant *), on a shape that may have no winner yet. The
 * fastest wins, after a race if that takes no more than `seconds` or it has a winner to beat. */
gboolean races_cross_time(Races *races, const GPtrArray *visitors, double seconds, GError **error);

/* Ends a brief search. Only a variant that looks worth one more in a header races the winner. */
gboolean races_settle(Races *races, double seconds, GError **error);

/* Times a variant again that has lost by much where it was expected to win, since load may have
 * decided that. If it now comes near the winner, the two race. */
gboolean races_rematch(Races *races, Variant *variant, double seconds, GError **error);

/* Gives a variant a time, however slow it is, unless it has one. It does not race. */
gboolean races_time_stand_in(Races *races, Variant *variant, GError **error);

/* A variant that has not raced and looks far faster than the winner, or NULL; and its race. */
const Candidate *races_far_ahead(Races *races);
gboolean races_catch_up(Races *races, GError **error);

/* About how long it takes to compile and verify the runners of a race. */
double races_entry_seconds(const Races *races);

#endif
