#include "runtime/machine/error.h"

gboolean worker_fail(GError **error, WorkerError code, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_propagate_error(error, g_error_new_valist(WORKER_ERROR, code, format, values));
    va_end(values);
    return FALSE;
}

gboolean pass_on_error(GError **error, GError **cause) {
    if (!*cause)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(cause));
    return FALSE;
}
