/* A session's life: its clock, its log and store, and how it ends. */
#include "tuner/session/state.h"

#include "runtime/json.h"
#include "tuner/signals.h"

#define LONGEST_RUN (8 * 3600.0)
/* A run that is too short for any winner would be no use, so it may take this much longer. */
#define FIRST_WINNER_GRACE 60.0
#define FIRST_WINNER_TRIES 8
#define LEAST_OVERTIME 10.0

Session *session_new(Generator *generator, const SessionOptions *options) {
    Session *session = g_new0(Session, 1);
    session->generator = generator;
    session->options = options;
    session->progress = progress_new();
    session->benches = g_ptr_array_new_with_free_func((GDestroyNotify)bench_free);
    session->tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free);
    session->earlier_items = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    session->started = g_get_monotonic_time();
    session->budget = options->budget ? options->budget : LONGEST_RUN;
    session->deadline = INFINITY;
    return session;
}

void session_free(Session *session) {
    session->current = NULL;
    g_ptr_array_unref(session->benches);
    g_ptr_array_unref(session->tasks);
    g_ptr_array_unref(session->earlier_items);
    g_clear_pointer(&session->store, store_close);
    g_clear_pointer(&session->seeds, store_close);
    g_clear_error(&session->trouble);
    progress_free(session->progress);
    g_free(session);
}

double session_now(const Session *session) {
    return (double)(g_get_monotonic_time() - session->started) / G_USEC_PER_SEC;
}

int session_tried(const Session *session) {
    int count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(session->verdicts); i++)
        count += session->verdicts[i];
    return count;
}

gboolean session_past(const Session *session, double deadline) {
    const int failures = session_tried(session) - session->verdicts[VERDICT_OK];
    const gboolean lenient = !session->has_winner && failures < FIRST_WINNER_TRIES;
    const double grace = lenient ? FIRST_WINNER_GRACE : 0;
    return signals_stop_asked() || session_now(session) >= deadline + grace;
}

double session_overtime(const Session *session) {
    return session->budget + CLAMP(session->budget / 10, LEAST_OVERTIME, FIRST_WINNER_GRACE);
}

gboolean session_tick(Session *session, GError **error) {
    if (session->current && progress_due(session->progress))
        summary_show_progress(session);
    if (!session_past(session, session->deadline))
        return TRUE;
    g_set_error_literal(error, WORKER_ERROR, WORKER_ERROR_CANCELLED, "stopped");
    return FALSE;
}

static gboolean begin_run(Session *session, Bench *bench, GError **error) {
    const SessionOptions *options = session->options;
    const StoreRun run = {
        .setup = bench->setup, .command = options->command, .seed = options->seed};
    bench->run = target_add_run(bench->target, bench->worker, session->store, run, error);
    const char *boot_id = member_text(worker_machine(bench->worker), "boot_id");
    const int blamed = bench->run ? store_settle(session->store, bench->run, boot_id, error) : -1;
    if (blamed < 0)
        return FALSE;
    progress_say(session->progress, "%s: %s on %s", bench->setup.target, bench->setup.device,
                 bench->setup.machine);
    progress_log(session->progress, "%s: driver '%s', compiler '%s'", bench->setup.target,
                 bench->setup.driver, bench->setup.compiler);
    if (blamed > 0)
        progress_say(session->progress,
                     "%s: recorded %d as crashed that ran during a reboot or two interruptions; "
                     "--retry crash tries again",
                     bench->setup.target, blamed);
    return TRUE;
}

static gboolean begin(Session *session, GError **error) {
    const SessionOptions *options = session->options;
    g_autofree char *log = g_strconcat(options->db, ".log", NULL);
    session->store = store_open(options->db, STORE_WRITE, error);
    if (!session->store || !progress_open_log(session->progress, log, error))
        return FALSE;
    progress_log(session->progress, "started: %s (seed %" G_GUINT64_FORMAT ")", options->command,
                 options->seed);
    for (guint i = 0; i < session->benches->len; i++)
        if (!begin_run(session, session->benches->pdata[i], error))
            return FALSE;
    return TRUE;
}

static gboolean check_winners(const Session *session, GError **error) {
    const Task *hopeless = NULL;
    int unreached = 0, unsearched = 0;
    for (guint i = 0; i < session->tasks->len; i++) {
        Task *task = session->tasks->pdata[i];
        const Entry *rival = task->kind == TASK_SEARCH ? contest_far_ahead(task) : NULL;
        if (rival)
            progress_say(session->progress,
                         "warning: %s: the time ran out before a variant that looks %.1f times as "
                         "fast could race the winner; the same command goes on from here",
                         task->title, task->champion->time_ms / rival->promise_ms);
        unsearched += task->champion && task->tried <= 1 && explore_can_go_on(task);
        if (task->kind != TASK_SEARCH || task->champion)
            continue;
        if ((task->search || task->tried > 0) &&
            (!explore_can_go_on(task) || explore_settled(task)))
            hopeless = task;
        else
            unreached++;
    }
    if (hopeless)
        return cli_failure(error,
                           "%s: no variant that was tried works; `tune failures` says why%s%s",
                           hopeless->title, hopeless->first_fault ? "\n" : "",
                           hopeless->first_fault ? hopeless->first_fault : "");
    if (unreached && !session->has_winner)
        return cli_failure(error, "the time ran out before any variant had won; raise --budget");
    if (unreached)
        progress_say(session->progress,
                     "warning: the time ran out with %d of the shapes still without a winner; the "
                     "same command goes on from here",
                     unreached);
    if (unsearched)
        progress_say(session->progress,
                     "warning: the time ran out with only the default tried for %d of the shapes; "
                     "raise --budget, or name fewer ops or shapes",
                     unsearched);
    return TRUE;
}

gboolean session_run(Session *session, OutputFormat format, GError **error) {
    g_autoptr(GError) failure = NULL;
    if (begin(session, &failure)) {
        schedule_run(session, &failure);
        session->current = NULL;
        summary_print(session, format);
    }
    if (!failure)
        failure = g_steal_pointer(&session->trouble);
    if (signals_stop_asked())
        progress_say(session->progress, "interrupted; the same command goes on from here");
    else if (!failure)
        check_winners(session, &failure);
    if (!failure) {
        progress_log(session->progress, "ended");
        return TRUE;
    }
    progress_log(session->progress, "error: %s", failure->message);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}
