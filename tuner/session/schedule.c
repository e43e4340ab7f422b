/* Shares out the budget: first a winner for every shape, then the search, then the finals. */
#include "tuner/session/state.h"

#define MOST_FOR_FINALS 0.4 /* of the budget */
#define WORTHWHILE_GAIN 0.001
#define LEAST_SHARE 0.1

typedef enum { STEP_OPEN, STEP_DEFAULT, STEP_SEARCH, STEP_FINALS, STEP_GUESTS, STEP_WALKOVER } Step;

static gboolean take_step(Task *task, Step step, double seconds, double limit, GError **error) {
    switch (step) {
    case STEP_OPEN:
        return task_open(task, error);
    case STEP_DEFAULT:
        return task_open(task, error) && explore_default(task, error);
    case STEP_SEARCH:
        return explore(task, session_now(task->session) + seconds, limit, error);
    case STEP_FINALS:
        return contest_finals(task, seconds, error);
    case STEP_WALKOVER:
        return contest_walkover(task, error);
    default:
        return contest_guests(task, seconds, error);
    }
}

/* Takes a step, and confines a failure to its shape or target where the rest can go on. */
static gboolean attend(Task *task, Step step, double seconds, double limit, GError **error) {
    static const char *const activities[] = {[STEP_DEFAULT] = "default",
                                             [STEP_FINALS] = "finals",
                                             [STEP_GUESTS] = "other winners",
                                             [STEP_WALKOVER] = "finals"};
    Session *session = task->session;
    if (task->failed || task->bench->lost || session_past(session, session->deadline))
        return TRUE;
    session->current = task;
    session->activity = activities[step];
    const double start = session_now(session);
    g_autoptr(GError) cause = NULL;
    const gboolean ok = take_step(task, step, seconds, limit, &cause);
    task->seconds += session_now(session) - start;
    if (ok)
        return TRUE;

    /* Whatever went wrong, it was not the variant in flight. */
    const gboolean fatal =
        cause->domain == STORE_ERROR || g_error_matches(cause, WORKER_ERROR, WORKER_ERROR_SETUP);
    if (fatal) {
        if (!g_error_matches(cause, STORE_ERROR, STORE_ERROR_LOCKED))
            store_withdraw(session->store, task->bench->run, NULL);
        g_propagate_error(error, g_steal_pointer(&cause));
        return FALSE;
    }
    if (!g_error_matches(cause, WORKER_ERROR, WORKER_ERROR_CANCELLED)) {
        task->failed = TRUE;
        task->bench->lost = cause->domain == WORKER_ERROR && cause->code != WORKER_ERROR_PROBLEM;
        g_prefix_error(&cause, "%s: ", task->bench->lost ? task->bench->setup.target : task->title);
        progress_say(session->progress, "giving up on %s", cause->message);
        if (!session->trouble)
            session->trouble = g_steal_pointer(&cause);
    }
    return store_withdraw(session->store, task->bench->run, error);
}

/* ---- First winners ---- */

static int compare_places(const void *left, const void *right) {
    return (*(Task *const *)left)->place - (*(Task *const *)right)->place;
}

/* Every op's first shape comes before any op's second. */
static gboolean time_defaults(Session *session, GError **error) {
    GPtrArray *tasks = session->tasks;
    g_ptr_array_sort(tasks, compare_places);
    for (guint i = 0; i < tasks->len; i++)
        if (!attend(tasks->pdata[i], STEP_DEFAULT, 0, 0, error))
            return FALSE;
    return TRUE;
}

/* ---- The search ---- */

/* How much of the workload's time the shape takes, or without weights an equal part of its op's. */
static double use_of(const Task *task, gboolean weighted) {
    if (weighted)
        return (task->item->weight ? task->item->weight : 1) *
               (task->champion ? task->champion->time_ms : 0);
    int shapes = 0;
    for (guint i = 0; task->item->optional && i < task->session->tasks->len; i++)
        shapes += task_is_sibling(task, task->session->tasks->pdata[i]);
    return 1.0 / MAX(shapes, 1);
}

/* Sets each task's part of its target's time. */
static void share_out(const Session *session, const Bench *bench, double *shares) {
    const GPtrArray *tasks = session->tasks;
    gboolean weighted = FALSE;
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = tasks->pdata[i];
        weighted |= task->kind == TASK_SEARCH && task->item->weight > 0;
    }
    double total = 0;
    int count = 0;
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = tasks->pdata[i];
        if (task->bench == bench && task->kind == TASK_SEARCH) {
            total += shares[i] = use_of(task, weighted);
            count++;
        }
    }
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = tasks->pdata[i];
        if (task->bench == bench && task->kind == TASK_SEARCH)
            shares[i] = task->champion ? MAX(shares[i] / total, LEAST_SHARE / count) : 1;
    }
}

/* From 1 down to LEAST_SHARE as the search stops paying. */
static double appetite(const Task *task) {
    if (explore_settled(task))
        return LEAST_SHARE;
    return task->search
               ? CLAMP(search_expected_gain(task->search) / WORTHWHILE_GAIN, 3 * LEAST_SHARE, 1)
               : 1;
}

/* The task that is furthest behind its share, and how long its turn is. */
static Task *next_task(const Session *session, double *seconds) {
    const GPtrArray *tasks = session->tasks;
    const gboolean open_ended = !session->options->budget && !session->options->evaluations;
    g_autofree double *shares = g_new0(double, tasks->len);
    for (guint i = 0; i < session->benches->len; i++)
        share_out(session, session->benches->pdata[i], shares);

    /* Turns start short, so that every shape gains early, and grow, since a change costs time. */
    const double turn = CLAMP(MIN(session_now(session), session->budget / 4) / tasks->len / 2,
                              MIN(1, session->budget / tasks->len / 8), 30);
    Task *next = NULL;
    double earliest = INFINITY;
    for (guint i = 0; i < tasks->len; i++) {
        Task *task = tasks->pdata[i];
        if (!explore_can_go_on(task) || ((open_ended || !task->champion) && explore_settled(task)))
            continue;
        const double due = (task->seconds + turn / 2) / (shares[i] * appetite(task));
        if (due < earliest) {
            earliest = due;
            next = task;
        }
    }
    *seconds = turn;
    return next;
}

static double total_seconds(const Session *session, guint from, double (*estimate)(const Task *)) {
    double total = 0;
    for (guint i = from; i < session->tasks->len; i++)
        total += estimate(session->tasks->pdata[i]);
    return total;
}

static gboolean search_all(Session *session, GError **error) {
    for (;;) {
        const double reserve = MIN(total_seconds(session, 0, contest_finals_seconds) +
                                       total_seconds(session, 0, contest_guests_seconds),
                                   MOST_FOR_FINALS * session->budget);
        const double limit = session->budget - reserve;
        double seconds;
        Task *task = next_task(session, &seconds);
        if (!task || session_past(session, limit))
            return TRUE;
        /* Abandoning a variant costs the worker its caches, so the last may run a little over. */
        session->deadline = limit + reserve / 4;
        if (!attend(task, STEP_SEARCH, seconds, limit, error))
            return FALSE;
    }
}

/* ---- The end ---- */

/* Gives each task the time that it asks for, or its part of what is left. */
static gboolean conclude(Session *session, Step step, GError **error) {
    double (*estimate)(const Task *) =
        step == STEP_FINALS ? contest_finals_seconds : contest_guests_seconds;
    double wanted = total_seconds(session, 0, estimate);
    if (step == STEP_FINALS)
        wanted += total_seconds(session, 0, contest_guests_seconds);
    for (guint i = 0; i < session->tasks->len; i++) {
        Task *task = session->tasks->pdata[i];
        const double own = estimate(task), left = 0.99 * session->budget - session_now(session);
        if (own > 0 && !attend(task, step, own * CLAMP(left / wanted, 0, 1), 0, error))
            return FALSE;
        wanted = MAX(wanted - own, 1e-3);
    }
    return TRUE;
}

gboolean schedule_run(Session *session, GError **error) {
    session->deadline = session->budget;
    if (!time_defaults(session, error))
        return FALSE;
    const guint planned = session->tasks->len;
    if (!plan_earlier_shapes(session, error))
        return FALSE;
    for (guint i = planned; i < session->tasks->len; i++)
        if (!attend(session->tasks->pdata[i], STEP_OPEN, 0, 0, error))
            return FALSE;
    if (!search_all(session, error))
        return FALSE;

    session->deadline = session->budget;
    if (!conclude(session, STEP_FINALS, error) || !conclude(session, STEP_GUESTS, error))
        return FALSE;
    /* A winner may have turned out wrong on another shape. */
    for (guint i = 0; i < planned; i++) {
        Task *task = session->tasks->pdata[i];
        if (task->kind == TASK_SEARCH && task->id && !task->champion &&
            !attend(task, STEP_FINALS, 0, 0, error))
            return FALSE;
    }
    session->deadline = session_overtime(session);
    for (guint i = 0; i < planned; i++)
        if (((Task *)session->tasks->pdata[i])->kind == TASK_SEARCH &&
            !attend(session->tasks->pdata[i], STEP_WALKOVER, 0, 0, error))
            return FALSE;
    return TRUE;
}
