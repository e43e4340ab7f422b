/* The runner's request loop. */
#include "runtime/machine/system.h"
#include "runtime/measure/device.h"
#include "runtime/measure/guard.h"
#include "runtime/measure/listing.h"
#include "runtime/measure/problem.h"
#include "runtime/measure/tasks.h"
#include "runtime/server/records.h"
#include "runtime/server/server.h"

enum { OPEN_SECONDS = 60 };

static gboolean open_device(const RunnerRequest *request, GError **error) {
    /* Emulation changes a program behind the key of its binary. */
    const gboolean keeps_binaries = facts_need_binaries(&request->device) && !request->imitates;
    g_autofree char *cache = g_build_filename(runner.folder, DRIVER_CACHE, NULL);
    const tuned_options options = {.threads = request->threads,
                                   .allocator = guard_allocator,
                                   .cache_folder = keeps_binaries ? cache : NULL};
    if (!runner.ctx && tuned_create(&runner.ctx, &options) != TUNED_OK)
        return worker_fail(error, WORKER_ERROR_SETUP, "%s", tuned_reason(NULL));
    if (runner.place == TUNED_DEVICE && !runner.ctx->cl->queue &&
        !device_open(request->imitates ? &request->imitated : NULL, error))
        return FALSE;
    /* OpenCL compilers install handlers of their own as they load. */
    guard_explain_faults();
    return TRUE;
}

static gboolean run_task(const RunnerRequest *request, RunnerReply *reply, GError **error) {
    if (g_str_equal(request->action, "admit"))
        return problem_admit(request->problems, error);
    if (!open_device(request, error))
        return FALSE;
    if (g_str_equal(request->action, "known-good"))
        return serve_known_good(error);
    if (g_str_equal(request->action, "prebuild")) {
        serve_prebuild();
        return TRUE;
    }
    enter_phase(PHASE_BUILD, request->compile_timeout);
    const VariantEntry *variant = load_entry(request->variant.entry, error);
    /* An undefined symbol may be another variant's in the same library. */
    reply->doubtful = !variant && !request->alone;
    return variant &&
           (g_str_equal(request->action, "measure") ? serve_measure(variant, reply, error)
                                                    : serve_check(variant, error));
}

static Message *serve(const RunnerRequest *request) {
    runner.request = request;
    runner.device = &request->device;
    runner.place = request->device.is_opencl ? TUNED_DEVICE : TUNED_HOST;
    runner.build_ms = 0;
    enter_phase(PHASE_OPEN, OPEN_SECONDS);
    if (g_str_equal(request->action, "devices")) {
        g_auto(Listing) listing = list_devices(request);
        return message_new(listing_to_json(&listing));
    }
    g_autoptr(RunnerReply) reply = reply_from_json(NULL);
    g_autoptr(GError) error = NULL;
    if (!run_task(request, reply, &error)) {
        if (error->domain != VERDICT_ERROR)
            return message_from_error(error);
        const char *where = runner.watch->where;
        reply->verdict = (Verdict)error->code;
        reply->failed = runner.watch->problem;
        reply->log = *where && reply->verdict != VERDICT_COMPILE
                         ? g_strdup_printf("%s (%s)", error->message, where)
                         : g_strdup(error->message);
    }
    if (request->compile_ms > 0)
        reply->compile_ms = request->compile_ms + runner.build_ms;
    return message_new(reply_to_json(reply));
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
        g_autoptr(Message) message = channel_receive(&channel);
        if (!message)
            _exit(0);
        g_autoptr(RunnerRequest) request = request_from_json(message->body);
        g_autoptr(Message) reply = serve(request);
        if (has_leaked())
            json_object_set_new(reply->body, "worn", json_true());
        fflush(stdout);
        channel_send(&channel, reply);
    }
}
