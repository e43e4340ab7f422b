#include "tuner/session/roster.h"

struct Roster {
    Shared shared;
    Store *store, *seeds;
    GPtrArray *jobs;
    GHashTable *verifiers; /* by site */
    GHashTable *lost;      /* a set of sites */
    const Job *current;
    GError *trouble; /* the first failure of a shape or target */
};

static void job_free(void *data) {
    Job *job = data;
    g_clear_pointer(&job->explorer, explorer_free);
    g_clear_pointer(&job->races, races_free);
    g_clear_pointer(&job->record, record_free);
    g_free(job);
}

Roster *roster_new(Shared shared, Store *store) {
    const Roster roster = {
        .shared = shared,
        .store = store,
        .jobs = g_ptr_array_new_with_free_func(job_free),
        .verifiers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)verifier_free),
        .lost = g_hash_table_new(NULL, NULL)};
    return g_memdup2(&roster, sizeof roster);
}

void roster_free(Roster *roster) {
    g_ptr_array_unref(roster->jobs);
    g_hash_table_unref(roster->verifiers);
    g_hash_table_unref(roster->lost);
    g_clear_pointer(&roster->seeds, store_close);
    g_clear_error(&roster->trouble);
    g_free(roster);
}

Job *roster_add(Roster *roster, const Task *task, GError **error) {
    Job job = {.task = task, .given_up = roster_has_lost(roster, task->site)};
    if (!(job.verifier = g_hash_table_lookup(roster->verifiers, task->site))) {
        if (!(job.verifier = verifier_new(task->site, error)))
            return NULL;
        g_hash_table_insert(roster->verifiers, task->site, job.verifier);
    }
    Job *added = g_memdup2(&job, sizeof job);
    g_ptr_array_add(roster->jobs, added);
    return added;
}

const GPtrArray *roster_jobs(const Roster *roster) {
    return roster->jobs;
}

const Job *roster_current(const Roster *roster) {
    return roster->current;
}

gboolean roster_has_lost(const Roster *roster, const Site *site) {
    return g_hash_table_contains(roster->lost, site);
}

Store *roster_seeds(Roster *roster, GError **error) {
    if (!roster->seeds)
        roster->seeds = store_open_seeds(error);
    return roster->seeds;
}

gboolean job_open(Job *job, double seconds, GError **error) {
    if (job->record)
        return TRUE;
    if (!(job->record = record_open(job->task, job->verifier, seconds, error)))
        return FALSE;
    job->races = races_new(job->task, job->record);
    job->explorer = explorer_new(job->task, job->record, job->races);
    return TRUE;
}

/* Takes over `cause`. */
static void give_up(Roster *roster, Job *job, GError *cause) {
    Site *site = job->task->site;
    const gboolean is_lost = cause->domain == WORKER_ERROR && cause->code != WORKER_ERROR_PROBLEM;
    if (is_lost)
        g_hash_table_add(roster->lost, site);
    for (guint i = 0; i < roster->jobs->len; i++) {
        Job *other = roster->jobs->pdata[i];
        other->given_up |= other == job || (is_lost && other->task->site == site);
    }
    g_prefix_error(&cause, "%s: ", is_lost ? site->setup.target : job->task->title);
    /* Nobody asked for this very shape, which may just be too large for the memory that is free. */
    const gboolean is_harmless =
        job->task->item->range && g_error_matches(cause, WORKER_ERROR, WORKER_ERROR_PROBLEM);
    (is_harmless ? progress_log : progress_say)(roster->shared.progress, "giving up on %s",
                                                cause->message);
    if (roster->trouble || is_harmless)
        g_error_free(cause);
    else
        roster->trouble = cause;
}

gboolean roster_attend(Roster *roster, Job *job, Step *step, void *stage, GError **error) {
    Budget *budget = roster->shared.budget;
    if (job->given_up || budget_past(budget, budget_deadline(budget)))
        return TRUE;
    roster->current = job;
    const double start = budget_now(budget);
    g_autoptr(GError) cause = NULL;
    const gboolean ok = step(stage, job, &cause);
    job->seconds += budget_now(budget) - start;
    if (ok)
        return TRUE;

    /* Whatever went wrong, it was not the variant in flight. */
    const StoreId run = job->task->site->run;
    if (cause->domain == STORE_ERROR || g_error_matches(cause, WORKER_ERROR, WORKER_ERROR_SETUP)) {
        if (!g_error_matches(cause, STORE_ERROR, STORE_ERROR_LOCKED))
            store_withdraw(roster->store, run, NULL);
        g_propagate_error(error, g_steal_pointer(&cause));
        return FALSE;
    }
    if (!g_error_matches(cause, WORKER_ERROR, WORKER_ERROR_CANCELLED))
        give_up(roster, job, g_steal_pointer(&cause));
    return store_withdraw(roster->store, run, error);
}

gboolean roster_end(Roster *roster, GError **error) {
    roster->current = NULL;
    if (!roster->trouble)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&roster->trouble));
    return FALSE;
}

double roster_device_ms(const Roster *roster, const Job *job) {
    const Shape *shape = job->task->shape;
    double slowest = 0;
    for (guint i = 0; i < roster->jobs->len; i++) {
        const Job *other = roster->jobs->pdata[i];
        const Task *task = other->task;
        if (task->site->target->device.is_opencl && task->shape->op == shape->op &&
            g_str_equal(task->shape->text, shape->text))
            slowest = MAX(slowest, job_tally(other).best_ms);
    }
    return slowest;
}
