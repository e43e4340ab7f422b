/* A session's life: its log and store, and how it ends. */
#include "tuner/session/session.h"

#include "tuner/formats/database.h"
#include "tuner/session/schedule.h"
#include "tuner/session/summary.h"
#include "tuner/terminal/signals.h"

struct Session {
    Shared shared;
    Plan *plan;
    Store *store;
    Schedule *schedule;
};

static void show_progress(void *data) {
    const Session *session = data;
    const char *activity;
    const Job *job = session->schedule ? schedule_current(session->schedule, &activity) : NULL;
    if (job && progress_due(session->shared.progress))
        summary_show_progress(schedule_jobs(session->schedule), job, activity);
}

Session *session_new(Generator *generator, const SessionOptions *options) {
    Session *session = g_new0(Session, 1);
    session->shared = (Shared){options, generator, progress_new(),
                               budget_new(options->budget, show_progress, session)};
    return session;
}

void session_free(Session *session) {
    g_clear_pointer(&session->schedule, schedule_free);
    g_clear_pointer(&session->plan, plan_free);
    g_clear_pointer(&session->store, store_close);
    budget_free(session->shared.budget);
    progress_free(session->shared.progress);
    g_free(session);
}

gboolean session_plan(Session *session, char *const *targets, const GPtrArray *workloads,
                      GError **error) {
    session->plan = plan_new(session->shared, targets, workloads, error);
    return session->plan != NULL;
}

gboolean session_print_plan(Session *session, OutputFormat format, GError **error) {
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    g_ptr_array_extend(tasks, session->plan->tasks, NULL, NULL);
    g_ptr_array_extend(tasks, session->plan->ranges, NULL, NULL);
    return summary_print_plan(tasks, format, error);
}

static gboolean begin(Session *session, GError **error) {
    const SessionOptions *options = session->shared.options;
    g_autofree char *log = g_strconcat(options->db, ".log", NULL);
    session->store = database_open(options->db, error);
    if (!session->store || !progress_open_log(session->shared.progress, log, error))
        return FALSE;
    progress_log(session->shared.progress, "started: %s (seed %" G_GUINT64_FORMAT ")",
                 options->command, options->seed);
    for (guint i = 0; i < session->plan->sites->len; i++)
        if (!site_begin(session->plan->sites->pdata[i], session->store, error))
            return FALSE;
    session->schedule = schedule_new(session->shared, session->plan, session->store);
    return TRUE;
}

gboolean session_run(Session *session, OutputFormat format, GError **error) {
    Progress *progress = session->shared.progress;
    g_autoptr(GError) failure = NULL;
    if (begin(session, &failure)) {
        schedule_run(session->schedule, &failure);
        summary_print(&session->shared, schedule_jobs(session->schedule), format);
    }
    if (signals_stop_asked())
        progress_say(progress, "interrupted; the same command goes on from here");
    else if (!failure)
        summary_judge(&session->shared, schedule_jobs(session->schedule), &failure);
    if (!failure) {
        progress_log(progress, "ended");
        return TRUE;
    }
    progress_log(progress, "error: %s", failure->message);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}
