/* The most tokens a second that the models of a workload can reach with the winners. */
#include "tuner/session/state.h"

#include "runtime/json.h"
#include "tuner/roofline/rig.h"

static const Entry *find_winner(const Session *session, const Bench *bench, json_t *call) {
    for (guint i = 0; i < session->tasks->len; i++) {
        const Task *task = session->tasks->pdata[i];
        const Shape *shape = task->item->shape;
        if (task->bench == bench && task->kind == TASK_SEARCH &&
            g_str_equal(shape->op->name, member_text(call, "op")) &&
            g_str_equal(shape->text, member_text(call, "shape")))
            return task->champion;
    }
    return NULL;
}

/* Adds no row for a target that has none of the model's shapes. */
static gboolean project(Session *session, const Bench *bench, json_t *model, json_t *rows,
                        GError **error) {
    double time_ms = 0, tuned_bytes = 0;
    size_t index;
    json_t *call;
    json_array_foreach (json_object_get(model, "calls"), index, call) {
        const Entry *winner = find_winner(session, bench, call);
        time_ms += winner ? winner->time_ms * member_number(call, "count") : 0;
        tuned_bytes += winner ? member_number(call, "bytes") : 0;
    }
    if (time_ms == 0)
        return TRUE;
    const Rig rig = {session->generator, bench->worker, bench->target,
                     session->store,     bench->run,    session->progress};
    const double bandwidth = rig_bandwidth(&rig, error), bytes = member_number(model, "bytes");
    if (!bandwidth)
        return FALSE;
    time_ms += (bytes - tuned_bytes) / bandwidth / 1e6;
    json_array_append_new(rows, json_pack("{sssssfsfsfsfsf}", "target", bench->setup.target,
                                          "model", member_text(model, "name"), "bytes", bytes,
                                          "tuned_share", tuned_bytes / bytes, "bandwidth",
                                          bandwidth, "time_ms", time_ms, "tokens_per_s",
                                          MAX(1, member_number(model, "tokens")) * 1e3 / time_ms));
    return TRUE;
}

json_t *projection_rows(Session *session) {
    json_t *rows = json_array(), *model;
    session->deadline = INFINITY;
    for (guint i = 0; i < session->benches->len; i++) {
        const Bench *bench = session->benches->pdata[i];
        size_t index;
        json_array_foreach (session->options->models, index, model) {
            g_autoptr(GError) error = NULL;
            if (!bench->lost && !project(session, bench, model, rows, &error))
                progress_say(session->progress, "warning: no projection for %s: %s",
                             member_text(model, "name"), error->message);
        }
    }
    return rows;
}
