#include "tuner/session/shares.h"

#define WORTHWHILE_GAIN 0.001
#define LEAST_SHARE 0.1
#define FINALS_SHARE 0.15 /* of the time spent on a task */
#define LONGEST_FINALS 30.0

/* How much of the workload's time the shape takes, or without weights an equal part of its op's. */
static double use_of(const GPtrArray *jobs, const Job *job, gboolean weighted) {
    const WorkItem *item = job->task->item;
    if (weighted)
        return (item->weight ? item->weight : 1) *
               (job_winner(job) ? job_winner(job)->ranked_ms : 0);
    int shapes = 0;
    for (guint i = 0; item->optional && i < jobs->len; i++)
        shapes += task_is_sibling(job->task, ((Job *)jobs->pdata[i])->task);
    return 1.0 / MAX(shapes, 1);
}

double shares_claim(const GPtrArray *jobs) {
    double claim = 0;
    for (guint i = 0; i < jobs->len; i++) {
        const Job *job = jobs->pdata[i];
        const double weight = job->task->item->weight;
        if (job->task->kind == TASK_SEARCH)
            claim += weight ? weight : use_of(jobs, job, FALSE);
    }
    return claim;
}

/* Each job's part of its target's time. */
static double *share_out(const GPtrArray *jobs) {
    gboolean weighted = FALSE;
    for (guint i = 0; i < jobs->len; i++) {
        const Task *task = ((Job *)jobs->pdata[i])->task;
        weighted |= task->kind == TASK_SEARCH && task->item->weight > 0;
    }
    typedef struct {
        double use;
        int count;
    } Sum;
    g_autoptr(GHashTable) sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    double *shares = g_new0(double, jobs->len);
    for (guint i = 0; i < jobs->len; i++) {
        const Job *job = jobs->pdata[i];
        Sum *sum = g_hash_table_lookup(sums, job->task->site);
        if (!sum)
            g_hash_table_insert(sums, job->task->site, sum = g_new0(Sum, 1));
        if (job->task->kind == TASK_SEARCH) {
            sum->use += shares[i] = use_of(jobs, job, weighted);
            sum->count++;
        }
    }
    for (guint i = 0; i < jobs->len; i++) {
        const Job *job = jobs->pdata[i];
        const Sum *sum = g_hash_table_lookup(sums, job->task->site);
        if (job->task->kind == TASK_SEARCH)
            shares[i] = job_winner(job) ? MAX(shares[i] / sum->use, LEAST_SHARE / sum->count) : 1;
    }
    return shares;
}

/* From 1 down to LEAST_SHARE as the search stops paying. */
static double appetite(const Outlook *outlook) {
    return outlook->has_stalled
               ? LEAST_SHARE
               : CLAMP(outlook->expected_gain / WORTHWHILE_GAIN, 3 * LEAST_SHARE, 1);
}

/* Turns start short, so that every shape gains early, and grow, since a change costs time. */
double shares_turn_seconds(const GPtrArray *jobs, const Shared *shared) {
    const double total = budget_total(shared->budget);
    return CLAMP(MIN(budget_now(shared->budget), total / 4) / jobs->len / 2,
                 MIN(1, total / jobs->len / 8), 30);
}

Job *shares_next_job(const GPtrArray *jobs, const Shared *shared) {
    const gboolean open_ended = !shared->options->budget && !shared->options->evaluations;
    const double turn = shares_turn_seconds(jobs, shared);
    g_autofree double *shares = share_out(jobs);
    Job *next = NULL;
    double earliest = INFINITY;
    for (guint i = 0; i < jobs->len; i++) {
        Job *job = jobs->pdata[i];
        const Outlook outlook = job_outlook(job);
        if (!outlook.can_go_on || ((open_ended || !job_winner(job)) && outlook.has_stalled))
            continue;
        const double due = (job->seconds + turn / 2) / (shares[i] * appetite(&outlook));
        if (due < earliest) {
            earliest = due;
            next = job;
        }
    }
    return next;
}

double shares_for_finals(const GPtrArray *jobs G_GNUC_UNUSED, const Job *job) {
    const double asked = job->task->site->shared.options->finals;
    const Outlook outlook = job_outlook(job);
    const Tally tally = job_tally(job);
    const Candidate *winner = job_winner(job);
    if (job->task->kind != TASK_SEARCH || !isfinite(tally.best_ms) ||
        !(outlook.evaluations || asked))
        return 0;
    const double round = task_round_seconds(winner ? winner->ranked_ms : tally.best_ms);
    /* Until its search starts, a shape has only its winner to time again. */
    if (winner && !explorer_has_started(job->explorer) && !asked)
        return 6 * round;
    const double rounds = asked ? asked : MIN(LONGEST_FINALS, FINALS_SHARE * job->seconds);
    const double entry = MAX(races_entry_seconds(job->races), outlook.evaluation_seconds);
    return 1.5 * entry + MAX(rounds, 6 * MIN(tally.candidates, 4) * round);
}

double shares_for_visitors(const GPtrArray *jobs, const Job *job) {
    const Candidate *winner = job_winner(job);
    int visitors = 0;
    for (guint i = 0; winner && i < jobs->len; i++) {
        const Job *other = jobs->pdata[i];
        if (other == job || !task_is_sibling(job->task, other->task))
            continue;
        /* A shape that is being searched may yet end with a winner of its own. */
        const Candidate *theirs = job_winner(other);
        visitors += (other->explorer && explorer_has_started(other->explorer)) ||
                    (theirs && !g_str_equal(theirs->variant->hash, winner->variant->hash));
    }
    return visitors ? job_outlook(job).evaluation_seconds +
                          10 * (visitors + 1) * task_round_seconds(winner->ranked_ms)
                    : 0;
}

double shares_for_reach(const GPtrArray *jobs G_GNUC_UNUSED, const Job *job) {
    const Candidate *winner = job_winner(job);
    return winner && job->task->kind == TASK_SEARCH
               ? verifier_reach_seconds(job->verifier, job->task->shape, winner->variant)
               : 0;
}

double shares_total(const GPtrArray *jobs, ShareEstimate *estimate) {
    double total = 0;
    for (guint i = 0; i < jobs->len; i++)
        total += estimate(jobs, jobs->pdata[i]);
    return total;
}
