/* The runner's request loop. */
#include "runtime/measure/runner.h"

#include "runtime/machine/system.h"
#include "runtime/measure/device.h"
#include "runtime/measure/guard.h"
#include "runtime/measure/listing.h"
#include "runtime/measure/problem.h"

#include <dlfcn.h>

enum { OPEN_SECONDS = 60 };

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
    clock_gettime(CLOCK_MONOTONIC, &now);
    /* Counting from the first call keeps nanoseconds exact in a double. */
    static time_t origin;
    if (!origin)
        origin = now.tv_sec;
    return (double)(now.tv_sec - origin) * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Libraries stay loaded: data that one prepared may point into it, and serves others' variants. */
const void *load_entry(const json_t *build, GError **error) {
    g_autofree char *path = g_build_filename(runner.folder, member_text(build, "library"), NULL);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *entry = library ? dlsym(library, member_text(build, "symbol")) : NULL;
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

static gboolean open_device(const json_t *selection, GError **error) {
    const tuned_options options = {.threads = (int)member_integer(selection, "threads"),
                                   .allocator = guard_allocator};
    if (!runner.ctx && tuned_create(&runner.ctx, &options) != TUNED_OK)
        return worker_fail(error, WORKER_ERROR_SETUP, "%s", tuned_reason(NULL));
    if (runner.place == TUNED_DEVICE && !runner.ctx->cl->queue &&
        !device_open(json_object_get(selection, "imitate"), error))
        return FALSE;
    /* OpenCL compilers install handlers of their own as they load. */
    guard_explain_faults();
    return TRUE;
}

static gboolean serve(json_t *reply, GError **error) {
    const json_t *request = runner.request, *selection = json_object_get(request, "selection");
    const char *action = member_text(request, "do");
    runner.device = json_object_get(selection, "device");
    runner.place =
        g_str_equal(member_text(runner.device, "backend"), "opencl") ? TUNED_DEVICE : TUNED_HOST;
    runner.build_ms = 0;
    enter_phase(PHASE_OPEN, OPEN_SECONDS);
    if (g_str_equal(action, "devices")) {
        listing_describe(reply);
        return TRUE;
    }
    if (g_str_equal(action, "admit"))
        return problem_admit(json_array_get(json_object_get(request, "problems"), 0), error);

    if (!open_device(selection, error))
        return FALSE;
    if (g_str_equal(action, "known-good"))
        return serve_known_good(error);
    if (g_str_equal(action, "prebuild")) {
        serve_prebuild();
        return TRUE;
    }
    enter_phase(PHASE_BUILD, member_number(request, "compile_timeout"));
    const VariantEntry *variant = load_entry(json_object_get(request, "variant"), error);
    if (!variant) {
        /* The undefined symbol may be another variant's in the same library. */
        json_object_set_new(reply, "doubtful", json_boolean(!member_flag(request, "alone")));
        return FALSE;
    }
    return g_str_equal(action, "measure") ? serve_measure(variant, reply, error)
                                          : serve_check(variant, error);
}

/* Whether far more memory is resident than the runner can account for. */
static gboolean has_leaked(void) {
    static double baseline = -1;
    g_autofree char *sizes = system_text("/proc/self", "statm");
    const char *resident = strchr(sizes, ' ');
    const double unexplained = (resident ? g_ascii_strtod(resident, NULL) : 0) * getpagesize() -
                               (double)(guard_bytes() + device_bytes());
    if (baseline < 0)
        baseline = MAX(unexplained, 0);
    return unexplained - baseline > (double)MIN(runner.memory / 8, 512 << 20);
}

void runner_main(int fd, Watch *watch, const char *folder, GHashTable *data) {
    runner = (Runner){.watch = watch, .folder = folder, .data = data, .memory = system_memory()};
    const Channel channel = {.input = fd, .output = fd};
    for (;;) {
        g_autoptr(Message) request = channel_receive(&channel);
        if (!request)
            _exit(0);
        runner.request = request->body;
        g_autoptr(Message) reply = message_new(json_object());
        g_autoptr(GError) error = NULL;
        if (!serve(reply->body, &error) && error->domain == VERDICT_ERROR) {
            g_autofree char *log = *watch->where && error->code != VERDICT_COMPILE
                                       ? g_strdup_printf("%s (%s)", error->message, watch->where)
                                       : g_strdup(error->message);
            json_object_update_new(reply->body,
                                   json_pack("{si so si}", "verdict", error->code, "log",
                                             text_to_json(log), "failed", (int)watch->problem));
        } else if (error) {
            message_free(reply);
            reply = message_from_error(error);
        }
        const double compile_ms = member_number(request->body, "compile_ms");
        if (compile_ms > 0)
            json_object_set_new(reply->body, "compile_ms", json_real(compile_ms + runner.build_ms));
        if (has_leaked())
            json_object_set_new(reply->body, "worn", json_true());
        fflush(stdout);
        channel_send(&channel, reply);
    }
}
