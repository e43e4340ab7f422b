/* A tuning run: shares a budget among shapes and targets, and stores what it measures.
 *
 * `plan` makes a task of each shape and target. `schedule` then takes each task through the stages,
 * which keep their state to themselves: `explore` measures new variants, `race` times the best of
 * them side by side, `verify` checks those that may ship, and `record` stores it all. A `survey`
 * covers ranges with more tasks, of shapes that it draws. */
#ifndef TUNER_SESSION_SESSION_H
#define TUNER_SESSION_SESSION_H

#include "tuner/session/options.h"
#include "tuner/terminal/cli.h"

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
