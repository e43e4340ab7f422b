#include "tuner/session/site.h"

#include "tuner/workload/requests.h"

#define LONGEST_COOLING 300.0

static gboolean keep_waiting(void *site) {
    return budget_tick(((Site *)site)->shared.budget, NULL);
}

static void pass_on_notice(const char *message, void *site) {
    /* What drivers and variants print is for the log alone. */
    (g_str_has_prefix(message, "worker: ") ? progress_log : progress_say)(
        ((Site *)site)->shared.progress, "%s", message);
}

void site_free(Site *site) {
    g_clear_pointer(&site->worker, worker_free);
    g_clear_pointer(&site->target, target_free);
    g_string_chunk_free(site->strings);
    g_free(site);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Site, site_free)

Site *site_new(Shared shared, const char *target, GError **error) {
    g_autoptr(Site) site = g_new(Site, 1);
    *site = (Site){.shared = shared, .strings = g_string_chunk_new(256)};
    WorkerOptions options = shared.options->worker;
    options.waiting = keep_waiting;
    options.notice = pass_on_notice;
    options.data = site;
    if (!(site->worker = worker_new(&options, error)) ||
        !(site->target = target_resolve(shared.generator, site->worker, target, error)) ||
        !target_select(site->target, site->worker, shared.options->threads, site->strings,
                       &site->setup, error))
        return NULL;
    return g_steal_pointer(&site);
}

gboolean site_begin(Site *site, Store *store, GError **error) {
    const SessionOptions *options = site->shared.options;
    Progress *progress = site->shared.progress;
    const StoreSetup *setup = &site->setup;
    const StoreRun run = {.setup = *setup, .command = options->command, .seed = options->seed};
    site->store = store;
    site->run = target_add_run(site->target, site->worker, store, run, error);
    const char *boot_id = worker_machine(site->worker)->boot_id;
    const int blamed = site->run ? store_settle(store, site->run, boot_id, error) : -1;
    if (blamed < 0)
        return FALSE;
    progress_say(progress, "%s: %s on %s", setup->target, setup->device, setup->machine);
    progress_log(progress, "%s: driver '%s', compiler '%s'", setup->target, setup->driver,
                 setup->compiler);
    if (blamed > 0)
        progress_say(progress,
                     "%s: recorded %d as crashed that ran during a reboot or two interruptions; "
                     "--retry crash tries again",
                     setup->target, blamed);
    return TRUE;
}

static gboolean wait_until_cool(Site *site, GError **error) {
    Budget *budget = site->shared.budget;
    Progress *progress = site->shared.progress;
    const double start = budget_now(budget);
    const double patience = MIN(LONGEST_COOLING, budget_total(budget) / 4);
    progress_log(progress, "%s: throttled; waiting for it to cool", site->setup.target);
    for (Sensors sensors; budget_now(budget) < start + patience;) {
        if (!budget_tick(budget, error) || !worker_sensors(site->worker, &sensors, error))
            return FALSE;
        if (!sensors.throttled) {
            progress_log(progress, "%s: cool again after %.0f s", site->setup.target,
                         budget_now(budget) - start);
            return TRUE;
        }
        g_usleep(G_USEC_PER_SEC / 4);
    }
    progress_say(progress, "warning: %s stays throttled, so its times are those of a hot device",
                 site->setup.target);
    site->heat_ignored_until = budget_now(budget) + 6 * patience;
    return TRUE;
}

gboolean site_measure(Site *site, const WorkerProblem *problem, const Variant *variant,
                      const WorkerEffort *effort, WorkerResult *result, GError **error) {
    const WorkerVariant request = request_variant(variant);
    if (!budget_tick(site->shared.budget, error) ||
        !worker_measure(site->worker, problem, &request, effort, result, error))
        return FALSE;
    if (!(result->time_ms > 0) || !result->sensors.throttled ||
        budget_now(site->shared.budget) < site->heat_ignored_until)
        return TRUE;
    site->is_cooling = TRUE;
    const gboolean waited = wait_until_cool(site, error);
    site->is_cooling = FALSE;
    if (!waited)
        return FALSE;
    worker_result_clear(result);
    return worker_measure(site->worker, problem, &request, effort, result, error);
}
