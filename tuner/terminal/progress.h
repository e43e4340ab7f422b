/* What a long command tells its user: a bar on a terminal, plain lines elsewhere, and a log file.
 * A stderr that has been closed is never an error. */
#ifndef TUNER_TERMINAL_PROGRESS_H
#define TUNER_TERMINAL_PROGRESS_H

#include <glib.h>

typedef struct Progress Progress;

Progress *progress_new(void);
void progress_free(Progress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_free)

/* From now on appends to the file at `path`. One that has grown large first becomes PATH.old. */
gboolean progress_open_log(Progress *progress, const char *path, GError **error);

/* A line for the user and the log. */
void progress_say(Progress *progress, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A line for the log alone. */
void progress_log(Progress *progress, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Whether enough time has passed for progress_show to be worth calling. */
gboolean progress_due(const Progress *progress);

/* Shows how much is done, from 0 to 1, and what is going on. */
void progress_show(Progress *progress, double fraction, const char *status);

/* Takes the bar off the screen. */
void progress_hide(Progress *progress);

#endif
