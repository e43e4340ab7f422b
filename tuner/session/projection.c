#include "tuner/session/projection.h"

#include "runtime/machine/json.h"
#include "tuner/roofline/rig.h"

static const Candidate *find_winner(const GPtrArray *jobs, const Site *site, json_t *call) {
    for (guint i = 0; i < jobs->len; i++) {
        const Job *job = jobs->pdata[i];
        const Task *task = job->task;
        if (task->site == site && task->kind == TASK_SEARCH && !job->given_up &&
            g_str_equal(task->shape->op->name, member_text(call, "op")) &&
            g_str_equal(task->shape->text, member_text(call, "shape")))
            return job_winner(job);
    }
    return NULL;
}

/* Adds no row for a target that has none of the model's shapes. */
static gboolean project(const GPtrArray *jobs, const Site *site, json_t *model, json_t *rows,
                        GError **error) {
    double time_ms = 0, tuned_bytes = 0;
    size_t index;
    json_t *call;
    json_array_foreach (json_object_get(model, "calls"), index, call) {
        const Candidate *winner = find_winner(jobs, site, call);
        time_ms += winner ? winner->time_ms * member_number(call, "count") : 0;
        tuned_bytes += winner ? member_number(call, "bytes") : 0;
    }
    if (time_ms == 0)
        return TRUE;
    const Rig rig = {site->shared.generator, site->worker, site->target, site->store, site->run,
                     site->shared.progress};
    const double bandwidth = rig_bandwidth(&rig, error), bytes = member_number(model, "bytes");
    if (!bandwidth)
        return FALSE;
    time_ms += (bytes - tuned_bytes) / bandwidth / 1e6;
    json_array_append_new(rows, json_pack("{sssssfsfsfsfsf}", "target", site->setup.target, "model",
                                          member_text(model, "name"), "bytes", bytes, "tuned_share",
                                          tuned_bytes / bytes, "bandwidth", bandwidth, "time_ms",
                                          time_ms, "tokens_per_s",
                                          MAX(1, member_number(model, "tokens")) * 1e3 / time_ms));
    return TRUE;
}

json_t *projection_rows(const Shared *shared, const GPtrArray *jobs) {
    json_t *rows = json_array(), *model;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < jobs->len; i++) {
        Site *site = ((Job *)jobs->pdata[i])->task->site;
        if (!g_hash_table_add(seen, site))
            continue;
        size_t index;
        json_array_foreach (shared->options->models, index, model) {
            g_autoptr(GError) error = NULL;
            if (!project(jobs, site, model, rows, &error))
                progress_say(shared->progress, "warning: no projection for %s: %s",
                             member_text(model, "name"), error->message);
        }
    }
    return rows;
}
