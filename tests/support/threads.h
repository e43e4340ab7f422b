#ifndef TESTS_SUPPORT_THREADS_H
#define TESTS_SUPPORT_THREADS_H

#include "runtime/header/api/lifetime.h"

/* Returns once `count` threads of the context have started. A test that forks needs that, since a
 * thread that is starting holds a lock of ASan's, which the child could never take. */
void await_threads(tuned_ctx *ctx, int count);

#endif
