#include "tuner/session/plan.h"

#include "tuner/session/draw.h"
#include "tuner/terminal/cli.h"
#include "tuner/terminal/signals.h"

enum { RANGE_TRIES = 4 };

/* A shape or range that a site cannot run. */
typedef struct {
    const Site *site;
    const WorkItem *item;
    GError *cause;
} Refusal;

static void refusal_clear(void *refusal) {
    g_clear_error(&((Refusal *)refusal)->cause);
}

void plan_free(Plan *plan) {
    g_ptr_array_unref(plan->sites);
    g_ptr_array_unref(plan->tasks);
    g_ptr_array_unref(plan->ranges);
    g_ptr_array_unref(plan->drawn);
    g_ptr_array_unref(plan->made);
    g_free(plan);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

static Site *add_site(Plan *plan, Shared shared, const char *target, GError **error) {
    Site *site = site_new(shared, target, error);
    if (site)
        g_ptr_array_add(plan->sites, site);
    return site;
}

static guint count_asked(const Plan *plan) {
    return plan->tasks->len + plan->ranges->len;
}

static const Task *asked_at(const Plan *plan, guint index) {
    const guint shapes = plan->tasks->len;
    return index < shapes ? plan->tasks->pdata[index] : plan->ranges->pdata[index - shapes];
}

/* The first task of a shape or range with all of these that are not NULL. */
static const Task *find_task(const Plan *plan, const Site *site, const Op *op, const char *shape) {
    for (guint i = 0; i < count_asked(plan); i++) {
        const Task *task = asked_at(plan, i);
        if ((!site || task->site == site) && (!op || task->shape->op == op) &&
            (!shape || g_str_equal(workload_item_text(task->item), shape)))
            return task;
    }
    return NULL;
}

static Task *add_task(Plan *plan, Site *site, const WorkItem *item, TaskKind kind, GError **error) {
    const gboolean is_first_of_op = !find_task(plan, site, item->shape->op, NULL);
    Task *task = task_new(site, item, kind, is_first_of_op, error);
    if (task)
        g_ptr_array_add(kind == TASK_DRAWN ? plan->ranges : plan->tasks, task);
    return task;
}

static WorkItem *make_item(Plan *plan, Shape *shape, Range *range, double weight) {
    GPtrArray *workload = workload_new();
    g_ptr_array_add(plan->made, workload);
    WorkItem *item = workload_add(workload, shape, weight);
    item->range = range ? range_ref(range) : NULL;
    return item;
}

static Task *add_range(Plan *plan, Site *site, const WorkItem *item, GError **error) {
    g_autoptr(GRand) random = g_rand_new_with_seed(0);
    const Work small = {1e8, 1e7};
    g_autoptr(GError) cause = NULL;
    for (int tries = 0; tries < RANGE_TRIES; tries++) {
        g_clear_error(&cause);
        g_autoptr(Shape) drawn = tries < RANGE_TRIES - 1
                                     ? draw_shape(site, item->range, small, random, &cause)
                                     : shape_ref(item->shape);
        g_autoptr(Shape) shape = drawn ? draw_admitted(site, item->range, drawn, &cause) : NULL;
        if (shape)
            return add_task(plan, site, make_item(plan, shape, item->range, item->weight),
                            TASK_DRAWN, error);
        if (!g_error_matches(cause, WORKER_ERROR, WORKER_ERROR_PROBLEM))
            break;
    }
    g_propagate_error(error, g_steal_pointer(&cause));
    return NULL;
}

static gboolean add_workload(Plan *plan, Site *site, const GPtrArray *workload, GArray *refusals,
                             GError **error) {
    for (guint i = 0; i < workload->len; i++) {
        if (signals_stop_asked())
            return cli_failure(error, "interrupted");
        Refusal refusal = {site, workload->pdata[i], NULL};
        if (refusal.item->range ? add_range(plan, site, refusal.item, &refusal.cause)
                                : add_task(plan, site, refusal.item, TASK_SEARCH, &refusal.cause))
            continue;
        if (refusal.cause->domain == WORKER_ERROR && refusal.cause->code != WORKER_ERROR_PROBLEM) {
            g_propagate_error(error, refusal.cause);
            return FALSE;
        }
        g_array_append_val(refusals, refusal);
    }
    return TRUE;
}

/* A shape may be left out of a target, unless one that the user named then goes unused. */
static gboolean judge_refusals(const Plan *plan, GArray *refusals, GError **error) {
    for (guint i = 0; i < refusals->len; i++) {
        Refusal *refusal = &g_array_index(refusals, Refusal, i);
        const Shape *shape = refusal->item->shape;
        if (!find_task(plan, refusal->site, NULL, NULL) ||
            (!refusal->item->optional &&
             !find_task(plan, NULL, shape->op, workload_item_text(refusal->item)))) {
            g_propagate_error(error, g_steal_pointer(&refusal->cause));
            return FALSE;
        }
    }
    for (guint i = 0; i < refusals->len; i++) {
        const Refusal *refusal = &g_array_index(refusals, Refusal, i);
        const Shape *shape = refusal->item->shape;
        progress_say(refusal->site->shared.progress, "skipping %s %s %s: %s",
                     refusal->site->setup.target, shape->op->name,
                     workload_item_text(refusal->item), refusal->cause->message);
    }
    return TRUE;
}

static Site *find_processor(const Plan *plan) {
    for (guint i = 0; i < plan->sites->len; i++)
        if (!((Site *)plan->sites->pdata[i])->target->device.is_opencl)
            return plan->sites->pdata[i];
    return NULL;
}

static gboolean add_baselines(Plan *plan, Shared shared, GError **error) {
    if (!find_processor(plan) && count_asked(plan) > 0 && !add_site(plan, shared, "cpu", error))
        return FALSE;
    Site *processor = find_processor(plan);
    for (guint i = 0, count = plan->tasks->len; i < count; i++) {
        const Task *task = plan->tasks->pdata[i];
        /* An op may have no template for the processor. */
        if (task->site->target->device.is_opencl &&
            !find_task(plan, processor, task->shape->op, task->shape->text))
            add_task(plan, processor, task->item, TASK_BASELINE, NULL);
    }
    return TRUE;
}

Plan *plan_new(Shared shared, char *const *targets, const GPtrArray *workloads, GError **error) {
    g_autoptr(Plan) plan = g_new(Plan, 1);
    *plan = (Plan){g_ptr_array_new_with_free_func((GDestroyNotify)site_free),
                   g_ptr_array_new_with_free_func((GDestroyNotify)task_free),
                   g_ptr_array_new_with_free_func((GDestroyNotify)task_free),
                   g_ptr_array_new_with_free_func((GDestroyNotify)task_free),
                   g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
    for (char *const *target = targets; *target; target++)
        if (!add_site(plan, shared, *target, error))
            return NULL;
    g_autoptr(GArray) refusals = g_array_new(FALSE, FALSE, sizeof(Refusal));
    g_array_set_clear_func(refusals, refusal_clear);
    for (guint i = 0; i < workloads->len; i++)
        if (!add_workload(plan, plan->sites->pdata[i], workloads->pdata[i], refusals, error))
            return NULL;
    return judge_refusals(plan, refusals, error) && add_baselines(plan, shared, error)
               ? g_steal_pointer(&plan)
               : NULL;
}

/* ---- Drawn shapes ---- */

static const Task *keep_drawn(Plan *plan, Task *task) {
    if (task)
        g_ptr_array_add(plan->drawn, task);
    return task;
}

const Task *plan_add_drawn(Plan *plan, Site *site, const WorkItem *source, Shape *shape,
                           GError **error) {
    const WorkItem *item = make_item(plan, shape, source->range, 0);
    return keep_drawn(plan, task_new(site, item, TASK_DRAWN, FALSE, error));
}

const Task *plan_add_baseline(Plan *plan, const Task *drawn) {
    return drawn->site->target->device.is_opencl
               ? keep_drawn(plan,
                            task_new(find_processor(plan), drawn->item, TASK_BASELINE, FALSE, NULL))
               : NULL;
}

/* ---- Shapes of earlier runs ---- */

/* A task of this run that has the winner's op and setup. */
static const Task *find_peer(const Plan *plan, const StoreWinner *winner) {
    for (guint i = 0; i < count_asked(plan); i++) {
        const Task *task = asked_at(plan, i);
        const StoreSetup *setup = &task->site->setup;
        if (task_is_searched(task) && g_strcmp0(winner->op, task->shape->op->name) == 0 &&
            g_strcmp0(winner->target, setup->target) == 0 &&
            g_strcmp0(winner->device, setup->device) == 0 &&
            g_strcmp0(winner->machine, setup->machine) == 0 && winner->threads == setup->threads)
            return task;
    }
    return NULL;
}

/* A stale one is taken up too, so that it gets a winner again. */
static void add_earlier_draw(Plan *plan, Site *site, Shape *shape) {
    for (guint i = 0; i < plan->ranges->len; i++) {
        const Task *range = plan->ranges->pdata[i];
        if (range->site == site && range_holds(range->item->range, shape)) {
            plan_add_drawn(plan, site, range->item, shape, NULL);
            return;
        }
    }
}

static void add_earlier_shape(Plan *plan, const Task *peer, const StoreWinner *winner) {
    const Op *op = peer->shape->op;
    g_autoptr(Shape) shape = generator_shape(peer->site->shared.generator, op, winner->shape, NULL);
    if (!shape || find_task(plan, peer->site, op, shape->text))
        return;
    if (winner->weight == 0) {
        add_earlier_draw(plan, peer->site, shape);
        return;
    }
    if (winner->stale || g_strcmp0(winner->signature, shape->signature) != 0)
        return;
    Task *task = add_task(plan, peer->site, make_item(plan, shape, NULL, winner->weight),
                          TASK_EARLIER, NULL);
    if (task) {
        task->problem.cold = g_strcmp0(winner->cache, "cold") == 0;
        task->problem.on_device = g_strcmp0(winner->residence, "device") == 0;
    }
}

gboolean plan_add_earlier_shapes(Plan *plan, Store *store, GError **error) {
    g_autoptr(GPtrArray) winners = store_winners(store, error);
    for (guint i = 0; winners && i < winners->len; i++) {
        const StoreWinner *winner = winners->pdata[i];
        const Task *peer = find_peer(plan, winner);
        if (peer && !winner->data)
            add_earlier_shape(plan, peer, winner);
    }
    return winners != NULL;
}
