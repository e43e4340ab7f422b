#include "tuner/session/projection.h"

#include "tuner/roofline/rig.h"
#include "tuner/workload/model.h"

static const Candidate *find_winner(const GPtrArray *jobs, const Site *site, const Shape *shape) {
    for (guint i = 0; i < jobs->len; i++) {
        const Job *job = jobs->pdata[i];
        const Task *task = job->task;
        if (task->site == site && task->kind == TASK_SEARCH && !job->given_up &&
            task->shape->op == shape->op && g_str_equal(task->shape->text, shape->text))
            return job_winner(job);
    }
    return NULL;
}

/* Adds no row for a target that has none of the model's shapes. */
static gboolean project(const GPtrArray *jobs, const Site *site, const Model *model, json_t *rows,
                        GError **error) {
    double time_ms = 0, tuned_bytes = 0;
    for (guint i = 0; i < model->calls->len; i++) {
        const ModelCall *call = &g_array_index(model->calls, ModelCall, i);
        const Candidate *winner = find_winner(jobs, site, call->shape);
        time_ms += winner ? winner->time_ms * call->count : 0;
        tuned_bytes += winner ? call->bytes : 0;
    }
    if (time_ms == 0)
        return TRUE;
    const Rig rig = {site->shared.generator, site->worker, site->target, site->store, site->run,
                     site->shared.progress};
    const double bandwidth = rig_bandwidth(&rig, error), bytes = model->bytes;
    if (!bandwidth)
        return FALSE;
    time_ms += (bytes - tuned_bytes) / bandwidth / 1e6;
    json_array_append_new(rows, json_pack("{sssssfsfsfsfsf}", "target", site->setup.target, "model",
                                          model->name, "bytes", bytes, "tuned_share",
                                          tuned_bytes / bytes, "bandwidth", bandwidth, "time_ms",
                                          time_ms, "tokens_per_s", 1e3 / time_ms));
    return TRUE;
}

json_t *projection_rows(const Shared *shared, const GPtrArray *jobs) {
    json_t *rows = json_array();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < jobs->len; i++) {
        Site *site = ((Job *)jobs->pdata[i])->task->site;
        if (!g_hash_table_add(seen, site))
            continue;
        for (guint at = 0; at < shared->options->models->len; at++) {
            const Model *model = shared->options->models->pdata[at];
            g_autoptr(GError) error = NULL;
            if (!project(jobs, site, model, rows, &error))
                progress_say(shared->progress, "warning: no projection for %s: %s", model->name,
                             error->message);
        }
    }
    return rows;
}
