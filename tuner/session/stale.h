/* Finds the stored results whose code has changed. */
#ifndef TUNER_SESSION_STALE_H
#define TUNER_SESSION_STALE_H

#include "tuner/session/task.h"

/* Gets a row that is current, with the variant that was generated to find that out. */
typedef void CurrentRow(const StoreRow *row, Variant *variant, void *data);

/* Sets `stale` in the task's rows (StoreRow *). Only generating a row's text shows that, and a
 * night's rows take a minute. So the winner, the verified and the fastest `least` of each template
 * and status are generated, and others for `seconds`. The rest go by those that are like them. */
gboolean stale_find(const Task *task, const GPtrArray *rows, int least, double seconds,
                    CurrentRow *current, void *data, GError **error);

#endif
