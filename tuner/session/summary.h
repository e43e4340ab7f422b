/* What a session shows: its plan, its progress and its winners. `jobs` is an array of Job *. */
#ifndef TUNER_SESSION_SUMMARY_H
#define TUNER_SESSION_SUMMARY_H

#include "tuner/session/job.h"
#include "tuner/terminal/cli.h"

/* Lists the spaces of the tasks (Task *). */
gboolean summary_print_plan(const GPtrArray *tasks, OutputFormat format, GError **error);

void summary_show_progress(const GPtrArray *jobs, const Job *current, const char *activity);

void summary_print(const Shared *shared, const GPtrArray *jobs, OutputFormat format);

/* Warns of what the time ran out on. Fails if nothing has won, or nothing works on some shape. */
gboolean summary_judge(const Shared *shared, const GPtrArray *jobs, GError **error);

#endif
