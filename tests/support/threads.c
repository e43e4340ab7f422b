#include "tests/support/threads.h"

#include <glib.h>

static void meet(void *absent, G_GNUC_UNUSED int64_t task, G_GNUC_UNUSED int thread) {
    g_atomic_int_add((int *)absent, -1);
    while (g_atomic_int_get((int *)absent) > 0)
        g_thread_yield();
}

void await_threads(tuned_ctx *ctx, int count) {
    tuned_parallel(ctx, count, count, meet, &(int){count});
}
