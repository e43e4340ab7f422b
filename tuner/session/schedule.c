#include "tuner/session/schedule.h"

#include "tuner/session/shares.h"
#include "tuner/session/survey.h"

#define MOST_FOR_CLOSING 0.4       /* of the budget */
#define MOST_UNEQUAL 9.0           /* the time of the named shapes, and that of the ranges */
#define CHECKING_SHARE 0.02        /* of a task's time, for finding its stale results */
#define SECONDS_PER_EVALUATION 0.5 /* for a run that --evals ends */

struct Schedule {
    Shared shared;
    Plan *plan;
    Store *store;
    Roster *roster;
    GPtrArray *jobs;    /* those of the plan's tasks, without the drawn shapes */
    GPtrArray *order;   /* the same, as they begin */
    GPtrArray *surveys; /* Survey * */
    const char *activity;
    double allowance, limit; /* the seconds that the step in hand may take, and when it must end */
};

Schedule *schedule_new(Shared shared, Plan *plan, Store *store) {
    Roster *roster = roster_new(shared, store);
    const Schedule schedule = {.shared = shared,
                               .plan = plan,
                               .store = store,
                               .roster = roster,
                               .jobs = g_ptr_array_new(),
                               .surveys = surveys_new(plan, roster)};
    return g_memdup2(&schedule, sizeof schedule);
}

void schedule_free(Schedule *schedule) {
    g_ptr_array_unref(schedule->surveys);
    g_ptr_array_unref(schedule->jobs);
    g_clear_pointer(&schedule->order, g_ptr_array_unref);
    roster_free(schedule->roster);
    g_free(schedule);
}

const GPtrArray *schedule_jobs(const Schedule *schedule) {
    return roster_jobs(schedule->roster);
}

const Job *schedule_current(const Schedule *schedule, const char **activity) {
    *activity = schedule->activity;
    return roster_current(schedule->roster);
}

/* Adds a job for each task of the plan that has none yet. */
static gboolean add_jobs(Schedule *schedule, GError **error) {
    const GPtrArray *tasks = schedule->plan->tasks;
    while (schedule->jobs->len < tasks->len) {
        Job *job = roster_add(schedule->roster, tasks->pdata[schedule->jobs->len], error);
        if (!job)
            return FALSE;
        g_ptr_array_add(schedule->jobs, job);
    }
    return TRUE;
}

static gboolean attend(Schedule *schedule, Job *job, Step *step, GError **error) {
    return roster_attend(schedule->roster, job, step, schedule, error);
}

static gboolean attend_all(Schedule *schedule, const GPtrArray *jobs, Step *step, GError **error) {
    for (guint i = 0; i < jobs->len; i++)
        if (!attend(schedule, jobs->pdata[i], step, error))
            return FALSE;
    return TRUE;
}

/* ---- Steps ---- */

static gboolean open_job(void *stage, Job *job, GError **error) {
    Schedule *schedule = stage;
    const int evaluations = schedule->shared.options->evaluations;
    const double share = budget_total(schedule->shared.budget) / schedule->jobs->len;
    const double seconds = evaluations ? MIN(share, evaluations * SECONDS_PER_EVALUATION) : share;
    return job_open(job, CHECKING_SHARE * seconds, error);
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

static gboolean begin_job(void *stage, Job *job, GError **error) {
    Schedule *schedule = stage;
    if (!open_job(schedule, job, error))
        return FALSE;
    g_autoptr(GPtrArray) upcoming = g_ptr_array_new();
    for (guint i = 0; i < schedule->order->len; i++) {
        const Job *next = schedule->order->pdata[i];
        if (next->task->site == job->task->site && !next->record && !next->given_up)
            g_ptr_array_add(upcoming, (Task *)next->task);
    }
    return job->task->kind == TASK_BASELINE
               ? explorer_time_baseline(job->explorer, roster_device_ms(schedule->roster, job),
                                        upcoming, error)
               : explorer_begin(job->explorer, upcoming, error);
}

static gboolean search_job(void *stage, Job *job, GError **error) {
    Schedule *schedule = stage;
    Store *seeds = roster_seeds(schedule->roster, error);
    if (!seeds)
        return FALSE;
    g_autoptr(GPtrArray) winners = other_winners(schedule, job);
    const Turn turn = {seeds, winners, job->seconds,
                       budget_now(schedule->shared.budget) + schedule->allowance, schedule->limit};
    return explorer_take_turn(job->explorer, &turn, error);
}

static gboolean run_finals(void *stage, Job *job, GError **error) {
    Schedule *schedule = stage;
    return races_finals(job->races, schedule->allowance, error);
}

static gboolean time_visitors(void *stage, Job *job, GError **error) {
    Schedule *schedule = stage;
    g_autoptr(GPtrArray) winners = other_winners(schedule, job);
    return races_visit(job->races, winners, schedule->allowance, error);
}

/* A winner may have turned out wrong on another shape, or the finals may have run out of time. */
static gboolean catch_up(void *stage G_GNUC_UNUSED, Job *job, GError **error) {
    return job->task->kind != TASK_SEARCH || !job->races || races_catch_up(job->races, error);
}

static gboolean verify_reach(void *stage G_GNUC_UNUSED, Job *job, GError **error) {
    const Candidate *winner = job_winner(job);
    const gboolean is_new = winner && job_tally(job).has_new_winner;
    return !winner || (job->task->kind != TASK_SEARCH && !is_new) ||
           verifier_check_reach(job->verifier, job->task->shape, winner->variant, is_new, error);
}

/* Once for each op, around the largest of its shapes. */
static gboolean verify_defaults(void *stage, Job *job, GError **error) {
    Schedule *schedule = stage;
    const GPtrArray *jobs = roster_jobs(schedule->roster);
    const Job *largest = NULL;
    for (guint i = 0; i < jobs->len; i++) {
        const Job *other = jobs->pdata[i];
        if (task_is_sibling(job->task, other->task) && !other->given_up &&
            (!largest || other->task->shape->flops > largest->task->shape->flops))
            largest = other;
    }
    return !largest || job != largest ||
           verifier_check_defaults(job->verifier, job->task->shape, error);
}

/* ---- Ranges ---- */

static double sum_surveys(const Schedule *schedule, double (*figure)(const Survey *)) {
    double sum = 0;
    for (guint i = 0; i < schedule->surveys->len; i++)
        sum += figure(schedule->surveys->pdata[i]);
    return sum;
}

/* The claim of the named shapes on the run's time, beside those of the surveys. */
static double named_part(const Schedule *schedule) {
    const double named = shares_claim(schedule->jobs), ranges = sum_surveys(schedule, survey_part);
    return named > 0 && ranges > 0 ? CLAMP(named, ranges / MOST_UNEQUAL, ranges * MOST_UNEQUAL)
                                   : named;
}

static gboolean begin_surveys(Schedule *schedule, GError **error) {
    const Budget *budget = schedule->shared.budget;
    const double left = MAX(0, budget_total(budget) - budget_now(budget));
    const double parts = named_part(schedule) + sum_surveys(schedule, survey_part);
    for (guint i = 0; i < schedule->surveys->len; i++) {
        Survey *survey = schedule->surveys->pdata[i];
        if (!survey_begin(survey, left * survey_part(survey) / parts, error))
            return FALSE;
    }
    return TRUE;
}

/* The survey that is furthest behind its share, unless the named shapes are and `can_go_on`. */
static Survey *next_survey(const Schedule *schedule, gboolean can_go_on) {
    double spent = 0;
    for (guint i = 0; i < schedule->jobs->len; i++)
        spent += ((Job *)schedule->jobs->pdata[i])->seconds;
    double earliest = can_go_on && schedule->surveys->len ? spent / named_part(schedule) : INFINITY;
    Survey *next = NULL;
    for (guint i = 0; i < schedule->surveys->len; i++) {
        Survey *survey = schedule->surveys->pdata[i];
        const double due = survey_seconds_spent(survey) / survey_part(survey);
        if (due < earliest && survey_can_go_on(survey)) {
            earliest = due;
            next = survey;
        }
    }
    return next;
}

static gboolean close_surveys(Schedule *schedule, GError **error) {
    const Budget *budget = schedule->shared.budget;
    double parts = sum_surveys(schedule, survey_part);
    for (guint i = 0; i < schedule->surveys->len; i++) {
        Survey *survey = schedule->surveys->pdata[i];
        const double left = MAX(0, 0.99 * budget_total(budget) - budget_now(budget));
        const double part = survey_part(survey);
        if (!survey_close(survey, budget_now(budget) + left * part / MAX(parts, part), error))
            return FALSE;
        parts -= part;
    }
    return TRUE;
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
           add_jobs(schedule, error) && attend_all(schedule, schedule->jobs, open_job, error) &&
           begin_surveys(schedule, error);
}

static gboolean search_all(Schedule *schedule, GError **error) {
    Budget *budget = schedule->shared.budget;
    const GPtrArray *jobs = schedule->jobs;
    for (;;) {
        const double closing = shares_total(jobs, shares_for_finals) +
                               shares_total(jobs, shares_for_visitors) +
                               shares_total(jobs, shares_for_reach);
        const double for_surveys = sum_surveys(schedule, survey_closing_seconds);
        const double reserve =
            for_surveys + MIN(closing, MOST_FOR_CLOSING * (budget_total(budget) - 2 * for_surveys));
        schedule->limit = budget_total(budget) - reserve;
        schedule->allowance = shares_turn_seconds(jobs, &schedule->shared);
        Job *job = shares_next_job(jobs, &schedule->shared);
        Survey *survey = next_survey(schedule, job != NULL);
        schedule->activity = survey ? "drawn" : NULL;
        if ((!job && !survey) || budget_past(budget, schedule->limit))
            return TRUE;
        /* Abandoning a variant costs the worker its caches, so the last may run a little over. */
        budget_set_deadline(budget, schedule->limit + reserve / 4);
        if (survey ? !survey_take_turn(survey, schedule->limit, error)
                   : !attend(schedule, job, search_job, error))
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

static gboolean verify_all(Schedule *schedule, GError **error) {
    schedule->activity = "verifying";
    return attend_all(schedule, schedule->jobs, catch_up, error) &&
           attend_all(schedule, schedule->jobs, verify_reach, error) &&
           attend_all(schedule, roster_jobs(schedule->roster), verify_defaults, error);
}

static gboolean close_all(Schedule *schedule, GError **error) {
    Budget *budget = schedule->shared.budget;
    const double for_reach = shares_total(schedule->jobs, shares_for_reach);
    const double for_visitors = shares_total(schedule->jobs, shares_for_visitors);
    const double for_surveys = sum_surveys(schedule, survey_closing_seconds);
    budget_set_deadline(budget, budget_total(budget));
    schedule->activity = "finals";
    if (!share_step(schedule, run_finals, shares_for_finals, for_visitors + for_surveys + for_reach,
                    error))
        return FALSE;
    schedule->activity = "other winners";
    if (!share_step(schedule, time_visitors, shares_for_visitors, for_surveys + for_reach, error))
        return FALSE;
    budget_set_deadline(budget, budget_overtime(budget));
    if (!verify_all(schedule, error))
        return FALSE;
    /* A survey can give a named shape another winner, or bar the one that it has. */
    schedule->activity = "drawn";
    return schedule->surveys->len == 0 ||
           (close_surveys(schedule, error) && verify_all(schedule, error));
}

gboolean schedule_run(Schedule *schedule, GError **error) {
    budget_set_deadline(schedule->shared.budget, budget_total(schedule->shared.budget));
    const gboolean ok =
        begin_all(schedule, error) && search_all(schedule, error) && close_all(schedule, error);
    budget_set_deadline(schedule->shared.budget, INFINITY);
    return roster_end(schedule->roster, ok ? error : NULL) && ok;
}
