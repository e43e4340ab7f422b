/* Turns targets and workloads into benches and tasks. */
#include "tuner/session/state.h"

#include "runtime/json.h"
#include "tuner/signals.h"

static gboolean keep_waiting(void *session) {
    return session_tick(session, NULL);
}

static void pass_on_notice(const char *message, void *session) {
    /* What drivers and variants print is for the log alone. */
    (g_str_has_prefix(message, "worker: ") ? progress_log : progress_say)(
        ((Session *)session)->progress, "%s", message);
}

void bench_free(Bench *bench) {
    g_clear_pointer(&bench->worker, worker_free);
    g_clear_pointer(&bench->target, target_free);
    g_string_chunk_free(bench->strings);
    g_hash_table_unref(bench->vetted);
    g_hash_table_unref(bench->barred);
    g_free(bench);
}

static Bench *add_bench(Session *session, const char *name, GError **error) {
    Bench *bench = g_new0(Bench, 1);
    bench->strings = g_string_chunk_new(256);
    bench->vetted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bench->barred = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_ptr_array_add(session->benches, bench);

    WorkerOptions options = session->options->worker;
    options.waiting = keep_waiting;
    options.notice = pass_on_notice;
    options.data = session;
    bench->worker = worker_new(&options, error);
    if (bench->worker)
        bench->target = target_resolve(session->generator, bench->worker, name, error);
    return bench->target && target_select(bench->target, bench->worker, session->options->threads,
                                          bench->strings, &bench->setup, error)
               ? bench
               : NULL;
}

static gboolean add_task(Session *session, Bench *bench, WorkItem *item, TaskKind kind,
                         GError **error) {
    Task *task = task_new(session, bench, item, kind, error);
    if (!task)
        return FALSE;
    for (guint i = 0; i < session->tasks->len; i++)
        task->place += task_is_sibling(task, session->tasks->pdata[i]);
    g_ptr_array_add(session->tasks, task);
    return TRUE;
}

/* Whether some task has this shape on `bench`, or on any bench if that is NULL. */
static gboolean is_planned(const Session *session, const Bench *bench, const Shape *shape) {
    for (guint i = 0; i < session->tasks->len; i++) {
        const Task *task = session->tasks->pdata[i];
        if ((!bench || task->bench == bench) && task->item->shape->op == shape->op &&
            g_str_equal(task->item->shape->text, shape->text))
            return TRUE;
    }
    return FALSE;
}

typedef struct {
    const Bench *bench;
    const WorkItem *item;
    GError *cause;
} Refusal;

static void refusal_clear(void *refusal) {
    g_clear_error(&((Refusal *)refusal)->cause);
}

static gboolean has_tasks(const Session *session, const Bench *bench) {
    for (guint i = 0; i < session->tasks->len; i++)
        if (((Task *)session->tasks->pdata[i])->bench == bench)
            return TRUE;
    return FALSE;
}

/* A shape may be left out of a target, unless one that the user named then goes unused. */
static gboolean judge_refusals(Session *session, GArray *refusals, GError **error) {
    for (guint i = 0; i < refusals->len; i++) {
        Refusal *refusal = &g_array_index(refusals, Refusal, i);
        const WorkItem *item = refusal->item;
        if (!has_tasks(session, refusal->bench) ||
            (!item->optional && !is_planned(session, NULL, item->shape))) {
            g_propagate_error(error, g_steal_pointer(&refusal->cause));
            return FALSE;
        }
    }
    for (guint i = 0; i < refusals->len; i++) {
        const Refusal *refusal = &g_array_index(refusals, Refusal, i);
        const Shape *shape = refusal->item->shape;
        progress_say(session->progress, "skipping %s %s %s: %s", refusal->bench->setup.target,
                     shape->op->name, shape->text, refusal->cause->message);
    }
    return TRUE;
}

static gboolean plan_baselines(Session *session, GError **error) {
    Bench *processor = NULL;
    for (guint i = 0; i < session->benches->len && !processor; i++)
        if (!target_is_opencl(((Bench *)session->benches->pdata[i])->target->device))
            processor = session->benches->pdata[i];
    const guint count = session->tasks->len;
    for (guint i = 0; i < count; i++) {
        const Task *task = session->tasks->pdata[i];
        if (!target_is_opencl(task->bench->target->device))
            continue;
        if (!processor && !(processor = add_bench(session, "cpu", error)))
            return FALSE;
        /* An op may have no template for the processor. */
        if (!is_planned(session, processor, task->item->shape))
            add_task(session, processor, task->item, TASK_BASELINE, NULL);
    }
    return TRUE;
}

gboolean session_plan(Session *session, char *const *targets, const GPtrArray *workloads,
                      GError **error) {
    for (char *const *name = targets; *name; name++)
        if (!add_bench(session, *name, error))
            return FALSE;
    g_autoptr(GArray) refusals = g_array_new(FALSE, FALSE, sizeof(Refusal));
    g_array_set_clear_func(refusals, refusal_clear);
    for (guint i = 0; i < workloads->len; i++) {
        const GPtrArray *workload = workloads->pdata[i];
        for (guint at = 0; at < workload->len; at++) {
            if (signals_stop_asked())
                return cli_failure(error, "interrupted");
            Bench *bench = session->benches->pdata[i];
            Refusal refusal = {bench, workload->pdata[at], NULL};
            if (add_task(session, bench, workload->pdata[at], TASK_SEARCH, &refusal.cause))
                continue;
            if (refusal.cause->domain == WORKER_ERROR &&
                refusal.cause->code != WORKER_ERROR_PROBLEM) {
                g_propagate_error(error, refusal.cause);
                return FALSE;
            }
            g_array_append_val(refusals, refusal);
        }
    }
    return judge_refusals(session, refusals, error) && plan_baselines(session, error);
}

/* ---- Shapes of earlier runs ---- */

/* A task of this run that has the winner's op and setup. */
static const Task *find_peer(const Session *session, json_t *winner) {
    for (guint i = 0; i < session->tasks->len; i++) {
        const Task *task = session->tasks->pdata[i];
        const StoreSetup *setup = &task->bench->setup;
        if (task->kind == TASK_SEARCH &&
            g_strcmp0(member_text(winner, "signature"), task->item->shape->op->signature) == 0 &&
            g_strcmp0(member_text(winner, "op"), task->item->shape->op->name) == 0 &&
            g_strcmp0(member_text(winner, "target"), setup->target) == 0 &&
            g_strcmp0(member_text(winner, "device"), setup->device) == 0 &&
            g_strcmp0(member_text(winner, "machine"), setup->machine) == 0 &&
            (int)member_number(winner, "threads") == setup->threads)
            return task;
    }
    return NULL;
}

gboolean plan_earlier_shapes(Session *session, GError **error) {
    json_auto_t *winners = store_winners(session->store, error);
    if (!winners)
        return FALSE;
    size_t index;
    json_t *winner;
    json_array_foreach (winners, index, winner) {
        const Task *peer = find_peer(session, winner);

        if (!peer || member_flag(winner, "stale") || *member_text(winner, "data"))
            continue;
        g_autoptr(Shape) shape = generator_shape(session->generator, peer->item->shape->op,
                                                 member_text(winner, "shape"), NULL);
        if (!shape || is_planned(session, peer->bench, shape))
            continue;
        GPtrArray *workload = workload_new();
        g_ptr_array_add(session->earlier_items, workload);
        WorkItem *item = workload_add(workload, shape, member_number(winner, "weight"));
        Task *task = task_new(session, peer->bench, item, TASK_EARLIER, NULL);
        if (!task)
            continue;
        task->problem.cold = g_strcmp0(member_text(winner, "cache"), "cold") == 0;
        task->problem.on_device = g_strcmp0(member_text(winner, "residence"), "device") == 0;
        g_ptr_array_add(session->tasks, task);
    }
    return TRUE;
}
