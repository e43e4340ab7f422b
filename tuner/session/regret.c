#include "tuner/session/regret.h"

#include "db/query.h"
#include "tuner/bake/bake.h"

enum { PARTS = 4, FEWEST_SHAPES = 8 };

const Column regret_columns[] = {{"target", "target", CELL_PLAIN},
                                 {"op", "op", CELL_PLAIN},
                                 {"shapes", "held out", CELL_PLAIN},
                                 {"mean", "mean regret", CELL_RATIO},
                                 {"worst", "worst", CELL_RATIO},
                                 {"worst_shape", "at", CELL_PLAIN},
                                 {0}};

const char regret_meaning[] =
    "Regret is a header's time on a drawn shape that its rule was not fitted to, over that of the "
    "fastest variant timed there. Tuning that very shape may find a faster one.";

typedef struct {
    const GPtrArray *jobs;
    GPtrArray *held_out; /* Job * */
    json_t *picks;       /* for each of those */
} Part;

static gboolean ask_rule(void *data, Job *job, GError **error) {
    Part *part = data;
    const Site *site = job->task->site;
    json_auto_t *shapes = json_array();
    for (guint i = 0; i < part->held_out->len; i++)
        json_array_append_new(shapes,
                              json_string(((Job *)part->held_out->pdata[i])->task->shape->text));
    part->picks = bake_picks(site->store, site->shared.generator, job->task->shape->op->name,
                             site->setup.target, site->target->device.json, shapes, shapes, error);
    return part->picks != NULL;
}

/* A pick may lie outside the space of the job's shape, but not of every shape. */
static Variant *variant_of(const Part *part, const Job *job, json_t *pick) {
    const char *hash = row_text(pick, "hash");
    for (guint i = 0; i <= part->jobs->len; i++) {
        const Job *source = i ? part->jobs->pdata[i - 1] : job;
        const Candidate *known = source->record ? record_candidate(source->record, hash) : NULL;
        if (known)
            return variant_ref(known->variant);
    }
    return task_generate(job->task, row_text(pick, "template"), json_object_get(pick, "params"),
                         NULL);
}

static gboolean time_pick(void *data, Job *job, GError **error) {
    const Part *part = data;
    guint index = 0;
    g_ptr_array_find(part->held_out, job, &index);
    json_t *pick = json_array_get(part->picks, index);
    g_autoptr(Variant) variant = json_is_object(pick) ? variant_of(part, job, pick) : NULL;
    return !variant || (races_rematch(job->races, variant, 0, error) &&
                        races_time_stand_in(job->races, variant, error) &&
                        record_label(job->record, QUERY_HELD_OUT, variant, error));
}

gboolean regret_estimate(Roster *roster, const GPtrArray *jobs, GError **error) {
    g_autoptr(GPtrArray) drawn = g_ptr_array_new();
    for (guint i = 0; i < jobs->len; i++) {
        Job *job = jobs->pdata[i];
        if (job->task->kind == TASK_DRAWN && !job->given_up && job_winner(job))
            g_ptr_array_add(drawn, job);
    }
    gboolean ok = TRUE;
    for (guint turn = 0; ok && turn < PARTS && drawn->len >= FEWEST_SHAPES; turn++) {
        g_autoptr(GPtrArray) held_out = g_ptr_array_new();
        /* Shapes are drawn for each combination of choices in turn, so a stretch has some of all.
         */
        for (guint i = turn * drawn->len / PARTS; i < (turn + 1) * drawn->len / PARTS; i++)
            g_ptr_array_add(held_out, drawn->pdata[i]);
        Part part = {jobs, held_out, NULL};
        ok = roster_attend(roster, held_out->pdata[0], ask_rule, &part, error);
        for (guint i = 0; ok && part.picks && i < held_out->len; i++)
            ok = roster_attend(roster, held_out->pdata[i], time_pick, &part, error);
        json_decref(part.picks);
    }
    return ok;
}
