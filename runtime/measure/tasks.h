/* What a runner does with its device. Each serves the request of that name. */
#ifndef RUNTIME_MEASURE_TASKS_H
#define RUNTIME_MEASURE_TASKS_H

#include "runtime/measure/runner.h"

gboolean serve_measure(const VariantEntry *variant, RunnerReply *reply, GError **error);
void serve_prebuild(void);
gboolean serve_check(const VariantEntry *variant, GError **error);
gboolean serve_known_good(GError **error);

#endif
