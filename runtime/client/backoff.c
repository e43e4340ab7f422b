#include "runtime/client/backoff.h"

static double patience_left(const Backoff *backoff) {
    const double patience = backoff->options->patience > 0 ? backoff->options->patience : 900;
    return patience - (double)(g_get_monotonic_time() - backoff->started) / G_USEC_PER_SEC;
}

gboolean backoff_exhausted(const Backoff *backoff) {
    return patience_left(backoff) <= 0;
}

gboolean backoff_wait(Backoff *backoff, GError **error) {
    backoff->seconds = CLAMP(backoff->seconds * 2, 0.25, 30);
    const double seconds = MIN(backoff->seconds, patience_left(backoff));
    const gint64 end = g_get_monotonic_time() + (gint64)(seconds * G_USEC_PER_SEC);
    do {
        if (backoff->options->waiting && !backoff->options->waiting(backoff->options->data))
            return worker_fail(error, WORKER_ERROR_CANCELLED, "cancelled");
        g_usleep(G_USEC_PER_SEC / 20);
    } while (g_get_monotonic_time() < end);
    return TRUE;
}
