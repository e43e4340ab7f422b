/* How a long command takes signals. */
#ifndef TUNER_TERMINAL_SIGNALS_H
#define TUNER_TERMINAL_SIGNALS_H

#include <glib.h>

/* From now on the first SIGINT or SIGTERM only asks to stop, and losing the terminal, stdout or
 * stderr does no harm. */
void signals_catch(void);

gboolean signals_stop_asked(void);

/* If one asked to stop, dies of it, as shells and service managers expect. */
void signals_obey(void);

#endif
