#include "runtime/measure/runner.h"

#include <dlfcn.h>

Runner runner;

gboolean accept_status(int status, GError **error) {
    if (status == TUNED_OK)
        return TRUE;
    runner.failure = status;
    const char *reason = tuned_reason(runner.ctx);
    return reject(error, status == TUNED_ERROR_BUILD ? VERDICT_COMPILE : VERDICT_LAUNCH, "%s%s%s",
                  tuned_strerror(status), *reason ? ": " : "", reason);
}

void forget_reason(void) {
    runner.ctx->reason[0] = '\0';
}

void drop_working_memory(tuned_ctx *ctx) {
    tuned_drop_scratch(ctx);
    tuned_cl_drop_buffers(ctx);
}

void enter_phase(Phase phase, double seconds) {
    runner.watch->since = g_get_monotonic_time();
    runner.watch->seconds = seconds;
    runner.watch->phase = phase;
}

double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    /* Counting from the first call keeps nanoseconds exact in a double. */
    static time_t origin;
    if (!origin)
        origin = now.tv_sec;
    return (double)(now.tv_sec - origin) * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Libraries stay loaded: data that one prepared may point into it, and serves others' variants. */
const void *load_entry(Export table, GError **error) {
    g_autofree char *path = g_build_filename(runner.folder, table.library, NULL);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *entry = library ? dlsym(library, table.symbol) : NULL;
    if (entry)
        return entry;
    const char *reason = dlerror();
    const char *symbol = strstr(reason, "undefined symbol");
    if (symbol)
        g_set_error(error, VERDICT_ERROR, VERDICT_COMPILE, "%s", symbol);
    else
        worker_fail(
            error, WORKER_ERROR_SETUP,
            "cannot load compiled code: %s\nIf programs may not run from there, set TMPDIR.",
            reason);
    return NULL;
}
