/* Tells a new search what other shapes, devices and earlier code have measured. */
#ifndef TUNER_SESSION_WARM_START_H
#define TUNER_SESSION_WARM_START_H

#include "tuner/session/task.h"

/* Takes the problems nearest to the task's from its own store and from `seeds`. */
gboolean warm_start(Search *search, const Task *task, Store *seeds, GError **error);

#endif
