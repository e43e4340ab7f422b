/* Estimates how well a header's rule does on shapes that it was not fitted to. */
#ifndef TUNER_SESSION_REGRET_H
#define TUNER_SESSION_REGRET_H

#include "tuner/session/roster.h"
#include "tuner/terminal/table.h"

/* Holds out the drawn shapes among one op's jobs (Job *) on one site, a part at a time. On each it
 * times the variant that a header baked from the others would run, and labels it for query_regrets.
 * Does nothing if they are too few. */
gboolean regret_estimate(Roster *roster, const GPtrArray *jobs, GError **error);

/* How the rows of query_regrets are shown, and a sentence on what they mean. */
extern const Column regret_columns[];
extern const char regret_meaning[];

#endif
