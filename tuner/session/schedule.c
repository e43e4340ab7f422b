#include "tuner/session/schedule.h"

#include "tuner/session/shares.h"

#define MOST_FOR_CLOSING 0.4       /* of the budget */
#define CHECKING_SHARE 0.02        /* of a task's time, for finding its stale results */
#define SECONDS_PER_EVALUATION 0.5 /* for a run that --evals ends */

struct Schedule {
    Shared shared;
    Plan *plan;
    Store *store, *seeds;
    GPtrArray *jobs;
    GPtrArray *order;      /* the same, as they begin */
    GHashTable *verifiers; /* by site */
    const Job *current;
    const char *activity;
    double allowance, limit; /* the seconds that the step in hand may take, and when it must end */
    GError *trouble;         /* the first failure of a shape or target */
};

typedef gboolean Step(Schedule *schedule, Job *job, GError **error);

static void job_free(void *data) {
    Job *job = data;
    g_clear_pointer(&job->explorer, explorer_free);
    g_clear_pointer(&job->races, races_free);
    g_clear_pointer(&job->record, record_free);
    g_free(job);
}

Schedule *schedule_new(Shared shared, Plan *plan, Store *store) {
    const Schedule schedule = {
        .shared = shared,
        .plan = plan,
        .store = store,
        .jobs = g_ptr_array_new_with_free_func(job_free),
        .verifiers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)verifier_free)};
    return g_memdup2(&schedule, sizeof schedule);
}

void schedule_free(Schedule *schedule) {
    g_ptr_array_unref(schedule->jobs);
    g_clear_pointer(&schedule->order, g_ptr_array_unref);
    g_hash_table_unref(schedule->verifiers);
    g_clear_pointer(&schedule->seeds, store_close);
    g_clear_error(&schedule->trouble);
    g_free(schedule);
}

const GPtrArray *schedule_jobs(const Schedule *schedule) {
    return schedule->jobs;
}

const Job *schedule_current(const Schedule *schedule, const char **activity) {
    *activity = schedule->activity;
    return schedule->current;
}

/* Adds a job for each task of the plan that has none yet. */
static gboolean add_jobs(Schedule *schedule, GError **error) {
    const GPtrArray *tasks = schedule->plan->tasks;
    while (schedule->jobs->len < tasks->len) {
        Job job = {.task = tasks->pdata[schedule->jobs->len]};
        if (!(job.verifier = g_hash_table_lookup(schedule->verifiers, job.task->site))) {
            if (!(job.verifier = verifier_new(job.task->site, error)))
                return FALSE;
            g_hash_table_insert(schedule->verifiers, job.task->site, job.verifier);
        }
        g_ptr_array_add(schedule->jobs, g_memdup2(&job, sizeof job));
    }
    return TRUE;
}

/* ---- Failures ---- */

/* Takes over `cause`. */
static void give_up(Schedule *schedule, Job *job, GError *cause) {
    const Site *site = job->task->site;
    const gboolean is_lost = cause->domain == WORKER_ERROR && cause->code != WORKER_ERROR_PROBLEM;
    for (guint i = 0; i < schedule->jobs->len; i++) {
        Job *other = schedule->jobs->pdata[i];
        other->given_up |= other == job || (is_lost && other->task->site == site);
    }
    g_prefix_error(&cause, "%s: ", is_lost ? site->setup.target : job->task->title);
    progress_say(schedule->shared.progress, "giving up on %s", cause->message);
    if (schedule->trouble)
        g_error_free(cause);
    else
        schedule->trouble = cause;
}

/* Takes a step, and confines a failure to its shape or target where the rest can go on. */
static gboolean attend(Schedule *schedule, Job *job, Step *step, GError **error) {
    Budget *budget = schedule->shared.budget;
    if (job->given_up || budget_past(budget, budget_deadline(budget)))
        return TRUE;
    schedule->current = job;
    const double start = budget_now(budget);
    g_autoptr(GError) cause = NULL;
    const gboolean ok = step(schedule, job, &cause);
    job->seconds += budget_now(budget) - start;
    if (ok)
        return TRUE;

    /* Whatever went wrong, it was not the variant in flight. */
    const StoreId run = job->task->site->run;
    if (cause->domain == STORE_ERROR || g_error_matches(cause, WORKER_ERROR, WORKER_ERROR_SETUP)) {
        if (!g_error_matches(cause, STORE_ERROR, STORE_ERROR_LOCKED))
            store_withdraw(schedule->store, run, NULL);
        g_propagate_error(error, g_steal_pointer(&cause));
        return FALSE;
    }
    if (!g_error_matches(cause, WORKER_ERROR, WORKER_ERROR_CANCELLED))
        give_up(schedule, job, g_steal_pointer(&cause));
    return store_withdraw(schedule->store, run, error);
}

static gboolean attend_all(Schedule *schedule, Step *step, GError **error) {
    for (guint i = 0; i < schedule->jobs->len; i++)
        if (!attend(schedule, schedule->jobs->pdata[i], step, error))
            return FALSE;
    return TRUE;
}

/* ---- Steps ---- */

static gboolean open_job(Schedule *schedule, Job *job, GError **error) {
    if (job->record)
        return TRUE;
    const int evaluations = schedule->shared.options->evaluations;
    const double share = budget_total(schedule->shared.budget) / schedule->jobs->len;
    const double seconds = evaluations ? MIN(share, evaluations * SECONDS_PER_EVALUATION) : share;
    if (!(job->record = record_open(job->task, job->verifier, CHECKING_SHARE * seconds, error)))
        return FALSE;
    job->races = races_new(job->task, job->record);
    job->explorer = explorer_new(job->task, job->record, job->races);
    return TRUE;
}

/* The other shapes' winners (Variant *), which outlive the job's step. */
static GPtrArray *other_winners(const Schedule *schedule, const Job *job) {
    GPtrArray *winners = g_ptr_array_new();
    for (guint i = 0; i < schedule->jobs->len; i++) {
        const Job *other = schedule->jobs->pdata[i];
        if (other != job && task_is_sibling(job->task, other->task) && job_winner(other))
            g_ptr_array_add(winners, job_winner(other)->variant);
    }
    return winners;
}

/* The jobs, with every op's first shape before any op's second. */
static GPtrArray *deal_jobs(const Schedule *schedule) {
    GPtrArray *dealt = g_ptr_array_new();
    g_autofree guint *places = g_new0(guint, schedule->jobs->len);
    Job **jobs = (Job **)schedule->jobs->pdata;
    for (guint i = 0; i < schedule->jobs->len; i++)
        for (guint before = 0; before < i; before++)
            places[i] += task_is_sibling(jobs[i]->task, jobs[before]->task);
    for (guint place = 0; dealt->len < schedule->jobs->len; place++)
        for (guint i = 0; i < schedule->jobs->len; i++)
            if (places[i] == place)
                g_ptr_array_add(dealt, jobs[i]);
    return dealt;
}

static gboolean begin_job(Schedule *schedule, Job *job, GError **error) {
    if (!open_job(schedule, job, error))
        return FALSE;
    g_autoptr(GPtrArray) upcoming = g_ptr_array_new();
    for (guint i = 0; i < schedule->order->len; i++) {
        const Job *next = schedule->order->pdata[i];
        if (next->task->site == job->task->site && !next->record && !next->given_up)
            g_ptr_array_add(upcoming, (Task *)next->task);
    }
    return explorer_begin(job->explorer, upcoming, error);
}

static gboolean search_job(Schedule *schedule, Job *job, GError **error) {
    if (!schedule->seeds && !(schedule->seeds = store_open_seeds(error)))
        return FALSE;
    g_autoptr(GPtrArray) winners = other_winners(schedule, job);
    const Turn turn = {schedule->seeds, winners, job->seconds,
                       budget_now(schedule->shared.budget) + schedule->allowance, schedule->limit};
    return explorer_take_turn(job->explorer, &turn, error);
}

static gboolean run_finals(Schedule *schedule, Job *job, GError **error) {
    return races_finals(job->races, schedule->allowance, error);
}

static gboolean time_visitors(Schedule *schedule, Job *job, GError **error) {
    g_autoptr(GPtrArray) winners = other_winners(schedule, job);
    return races_visit(job->races, winners, schedule->allowance, error);
}

/* A winner may have turned out wrong on another shape, or the finals may have run out of time. */
static gboolean catch_up(Schedule *schedule G_GNUC_UNUSED, Job *job, GError **error) {
    return job->task->kind != TASK_SEARCH || !job->races || races_catch_up(job->races, error);
}

static gboolean verify_reach(Schedule *schedule G_GNUC_UNUSED, Job *job, GError **error) {
    const Candidate *winner = job_winner(job);
    const gboolean is_new = winner && job_tally(job).has_new_winner;
    return !winner || (job->task->kind != TASK_SEARCH && !is_new) ||
           verifier_check_reach(job->verifier, job->task->shape, winner->variant, is_new, error);
}

/* Once for each op, around the largest of its shapes. */
static gboolean verify_defaults(Schedule *schedule, Job *job, GError **error) {
    const Job *largest = NULL;
    for (guint i = 0; i < schedule->jobs->len; i++) {
        const Job *other = schedule->jobs->pdata[i];
        if (task_is_sibling(job->task, other->task) && !other->given_up &&
            (!largest || other->task->shape->flops > largest->task->shape->flops))
            largest = other;
    }
    return job != largest || verifier_check_defaults(job->verifier, job->task->shape, error);
}

/* ---- The order of the steps ---- */

static gboolean begin_all(Schedule *schedule, GError **error) {
    schedule->activity = "default";
    if (!add_jobs(schedule, error))
        return FALSE;
    schedule->order = deal_jobs(schedule);
    for (guint i = 0; i < schedule->order->len; i++)
        if (!attend(schedule, schedule->order->pdata[i], begin_job, error))
            return FALSE;
    return plan_add_earlier_shapes(schedule->plan, schedule->store, error) &&
           add_jobs(schedule, error) && attend_all(schedule, open_job, error);
}

static gboolean search_all(Schedule *schedule, GError **error) {
    Budget *budget = schedule->shared.budget;
    const GPtrArray *jobs = schedule->jobs;
    schedule->activity = NULL;
    for (;;) {
        const double closing = shares_total(jobs, shares_for_finals) +
                               shares_total(jobs, shares_for_visitors) +
                               shares_total(jobs, shares_for_reach);
        const double reserve = MIN(closing, MOST_FOR_CLOSING * budget_total(budget));
        schedule->limit = budget_total(budget) - reserve;
        schedule->allowance = shares_turn_seconds(jobs, &schedule->shared);
        Job *job = shares_next_job(jobs, &schedule->shared);
        if (!job || budget_past(budget, schedule->limit))
            return TRUE;
        /* Abandoning a variant costs the worker its caches, so the last may run a little over. */
        budget_set_deadline(budget, schedule->limit + reserve / 4);
        if (!attend(schedule, job, search_job, error))
            return FALSE;
    }
}

/* Gives each job the time that it asks for, or its part of what is left, since steps that ask for
 * `later` seconds are still to come. */
static gboolean share_step(Schedule *schedule, Step *step, ShareEstimate *estimate, double later,
                           GError **error) {
    const Budget *budget = schedule->shared.budget;
    double wanted = shares_total(schedule->jobs, estimate) + later;
    for (guint i = 0; i < schedule->jobs->len; i++) {
        Job *job = schedule->jobs->pdata[i];
        const double own = estimate(schedule->jobs, job);
        const double left = 0.99 * budget_total(budget) - budget_now(budget);
        schedule->allowance = own * CLAMP(left / wanted, 0, 1);
        if (own > 0 && !attend(schedule, job, step, error))
            return FALSE;
        wanted = MAX(wanted - own, 1e-3);
    }
    return TRUE;
}

static gboolean close_all(Schedule *schedule, GError **error) {
    Budget *budget = schedule->shared.budget;
    const double for_reach = shares_total(schedule->jobs, shares_for_reach);
    const double for_visitors = shares_total(schedule->jobs, shares_for_visitors);
    budget_set_deadline(budget, budget_total(budget));
    schedule->activity = "finals";
    if (!share_step(schedule, run_finals, shares_for_finals, for_visitors + for_reach, error))
        return FALSE;
    schedule->activity = "other winners";
    if (!share_step(schedule, time_visitors, shares_for_visitors, for_reach, error))
        return FALSE;
    budget_set_deadline(budget, budget_overtime(budget));
    schedule->activity = "verifying";
    return attend_all(schedule, catch_up, error) && attend_all(schedule, verify_reach, error) &&
           attend_all(schedule, verify_defaults, error);
}

gboolean schedule_run(Schedule *schedule, GError **error) {
    budget_set_deadline(schedule->shared.budget, budget_total(schedule->shared.budget));
    const gboolean ok =
        begin_all(schedule, error) && search_all(schedule, error) && close_all(schedule, error);
    schedule->current = NULL;
    budget_set_deadline(schedule->shared.budget, INFINITY);
    if (!ok || !schedule->trouble)
        return ok;
    g_propagate_error(error, g_steal_pointer(&schedule->trouble));
    return FALSE;
}
