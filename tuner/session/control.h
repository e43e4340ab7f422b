/* The winner, timed again and again during the search, to tell when the machine is disturbed. */
#ifndef TUNER_SESSION_CONTROL_H
#define TUNER_SESSION_CONTROL_H

#include "tuner/session/record.h"

typedef struct Control Control;

Control *control_new(const Task *task, Record *record);
void control_free(Control *control);

/* Takes a variant's first time, as an attempt of the record's. Drops it if it is far behind the
 * winner, and tries again if the machine was disturbed. `seconds` have been spent on the task. */
gboolean control_measure(Control *control, const Variant *variant, double seconds,
                         WorkerResult *result, GError **error);

#endif
