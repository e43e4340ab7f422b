#include "tuner/session/summary.h"

#include "db/query.h"
#include "runtime/machine/json.h"
#include "tuner/session/projection.h"
#include "tuner/session/regret.h"
#include "tuner/terminal/table.h"
#include "tuner/workload/requests.h"

static char *format_duration(double seconds) {
    const int whole = (int)ceil(MAX(seconds, 0));
    if (whole >= 3600)
        return g_strdup_printf("%dh%02dm", whole / 3600, whole / 60 % 60);
    return whole >= 60 ? g_strdup_printf("%dm%02ds", whole / 60, whole % 60)
                       : g_strdup_printf("%ds", whole);
}

static json_t *task_row(const Task *task) {
    return json_pack("{ssssssss}", "target", task->site->setup.target, "device",
                     task->site->setup.device, "op", task->shape->op->name, "shape",
                     workload_item_text(task->item));
}

gboolean summary_print_plan(const GPtrArray *tasks, OutputFormat format, GError **error) {
    static const Column columns[] = {
        {"target", "target", CELL_PLAIN},   {"device", NULL, CELL_PLAIN},
        {"op", "op", CELL_PLAIN},           {"shape", "shape", CELL_PLAIN},
        {"weight", "weight", CELL_PLAIN},   {"template", "template", CELL_PLAIN},
        {"isa", "isa", CELL_PLAIN},         {"variants", "variants", CELL_PLAIN},
        {"sampled", "sampled", CELL_PLAIN}, {0}};
    json_auto_t *rows = json_array();
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = tasks->pdata[i];
        if (!task_is_searched(task))
            continue;
        g_autoptr(GPtrArray) spaces = task_spaces(task, error);
        if (!spaces)
            return FALSE;
        for (guint at = 0; at < spaces->len; at++) {
            const Space *space = spaces->pdata[at];
            const double weight = task->item->weight;
            json_t *row = task_row(task);
            json_object_update_new(row,
                                   json_pack("{sssOsIso*so*}", "template", space->template_name,
                                             "isa", json_array_get(space->params[0].values, 0),
                                             "variants", (json_int_t)space->point_count, "weight",
                                             weight ? json_real(weight) : NULL, "sampled",
                                             space->complete ? NULL : json_true()));
            json_array_append_new(rows, row);
        }
    }
    return table_print(format, columns, rows, error);
}

/* ---- Progress ---- */

/* Counts the variants that are new in this run by their verdicts, and returns the sum. */
static int count_verdicts(const GPtrArray *jobs, int verdicts[VERDICT_DECLINED]) {
    int tried = 0;
    for (guint i = 0; i < jobs->len; i++) {
        const Tally tally = job_tally(jobs->pdata[i]);
        for (Verdict verdict = 0; verdict < VERDICT_DECLINED; verdict++) {
            verdicts[verdict] += tally.verdicts[verdict];
            tried += tally.verdicts[verdict];
        }
    }
    return tried;
}

/* How far the evaluations have got, or 0 if their number is open. */
static double evaluated_fraction(const GPtrArray *jobs, int limit) {
    double done = 0, all = 0;
    for (guint i = 0; limit && i < jobs->len; i++) {
        const Job *job = jobs->pdata[i];
        const Outlook outlook = job_outlook(job);
        if (job->task->kind != TASK_SEARCH)
            continue;
        done += outlook.evaluations;
        all += !job->record || outlook.can_go_on ? limit : outlook.evaluations;
    }
    return all > 0 ? done / all : 0;
}

void summary_show_progress(const GPtrArray *jobs, const Job *current, const char *activity) {
    const Site *site = current->task->site;
    const Shared *shared = &site->shared;
    const double now = budget_now(shared->budget);
    const double evaluated = evaluated_fraction(jobs, shared->options->evaluations);
    const double fraction = MAX(now / budget_total(shared->budget), evaluated);
    g_autofree char *left = format_duration(now / fraction - now);
    g_autoptr(GString) status = g_string_new(NULL);
    g_string_printf(status, "%s%s left, %d tried",
                    shared->options->budget || evaluated > 0 ? "" : "at most ", left,
                    count_verdicts(jobs, (int[VERDICT_DECLINED]){0}));
    const double best_ms = job_tally(current).best_ms;
    if (isfinite(best_ms)) {
        g_autofree char *time = table_time(best_ms);
        const Candidate *fallback = record_labelled(current->record, "default");
        g_string_append_printf(status, ", best %s", time);
        if (fallback)
            g_string_append_printf(status, " (%.2fx)", fallback->ranked_ms / best_ms);
    }
    if (activity || site->is_cooling)
        g_string_append_printf(status, ", %s", site->is_cooling ? "cooling down" : activity);
    g_string_append_printf(status, ": %s", current->task->title);
    progress_show(shared->progress, fraction, status->str);
}

/* ---- Winners ---- */

static void say_totals(const Shared *shared, const GPtrArray *jobs) {
    int verdicts[VERDICT_DECLINED] = {0};
    const int tried = count_verdicts(jobs, verdicts);
    g_autofree char *elapsed = format_duration(budget_now(shared->budget));
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "tried %d variant%s in %s", tried, tried == 1 ? "" : "s", elapsed);
    const char *separator = ": ";
    for (Verdict verdict = 0; verdict < VERDICT_DECLINED; verdict++) {
        if (!verdicts[verdict])
            continue;
        g_string_append_printf(line, "%s%d %s", separator, verdicts[verdict],
                               verdict_name(verdict));
        separator = ", ";
    }
    const gboolean faults = tried > verdicts[VERDICT_OK] + verdicts[VERDICT_SLOW];
    progress_say(shared->progress, "%s%s", line->str, faults ? " (see `tune failures`)" : "");
}

/* Adds the gain over a landmark to the row, and its column to `columns` if it is new to them. */
static void add_landmark(json_t *row, GArray *columns, const char *label, double gain) {
    g_autofree char *key = g_strconcat("gain_over_", label, NULL);
    g_autofree char *title = g_strconcat("vs ", label, NULL);
    const Column column = {g_intern_string(key), g_intern_string(title), CELL_RATIO};
    json_object_set_new(row, key, json_real(gain));
    for (guint i = 0; i < columns->len; i++)
        if (g_array_index(columns, Column, i).key == column.key)
            return;
    g_array_append_val(columns, column);
}

static json_t *winner_row(const Job *job, GArray *columns) {
    const Candidate *winner = job_winner(job), *fallback = record_labelled(job->record, "default");
    const Variant *variant = winner->variant;
    const guint ties = job_tally(job).ties;
    json_t *row = task_row(job->task);
    json_object_update_new(
        row, json_pack("{sfsfsssOsssiso*so*so*}", "time_ms", winner->time_ms, "spread",
                       winner->spread, "template", variant->template_name, "params",
                       variant->params, "variant", variant->hash, "evaluations",
                       job_outlook(job).evaluations, "ties", ties ? json_integer(ties) : NULL,
                       "default_ms", fallback ? json_real(fallback->time_ms) : NULL, "gain",
                       fallback ? json_real(fallback->ranked_ms / winner->ranked_ms) : NULL));
    g_autoptr(GList) labels = record_labels(job->record);
    for (GList *label = labels; label; label = label->next) {
        const Candidate *landmark = record_labelled(job->record, label->data);
        if (landmark && !g_str_equal(label->data, "default"))
            add_landmark(row, columns, label->data, landmark->ranked_ms / winner->ranked_ms);
    }
    return row;
}

static void log_winner(const Job *job) {
    const Candidate *winner = job_winner(job), *fallback = record_labelled(job->record, "default");
    g_autofree char *time = table_time(winner->time_ms);
    g_autofree char *before = fallback ? table_time(fallback->time_ms) : g_strdup("none");
    g_autofree char *params =
        request_params_text(winner->variant->template_name, winner->variant->params);
    progress_log(job->task->site->shared.progress,
                 "%s: winner at %s (default %s) after %d in %.1f s: %s", job->task->title, time,
                 before, job_outlook(job).evaluations, job->seconds, params);
}

/* JSON and CSV stay one list, so there each winner has its target's projection for the first model,
 * and every projection is also said. */
static void add_projections(Progress *progress, json_t *projections, json_t *rows,
                            GArray *columns) {
    static const Column added[] = {{.key = "tokens_per_s"}, {.key = "tuned_share"}};
    size_t index, at;
    json_t *projection, *row;
    json_array_foreach (projections, index, projection) {
        const char *target = member_text(projection, "target");
        progress_say(
            progress,
            "%s: %s: at most %.1f tokens a second, with %.1f%% of its bytes tuned and the "
            "rest at %.1f GB/s",
            target, member_text(projection, "model"), member_number(projection, "tokens_per_s"),
            100 * member_number(projection, "tuned_share"), member_number(projection, "bandwidth"));
        json_array_foreach (rows, at, row)
            if (g_str_equal(member_text(row, "target"), target))
                json_object_update_missing(row, projection);
    }
    if (json_array_size(projections))
        g_array_append_vals(columns, added, G_N_ELEMENTS(added));
}

static gboolean print_projections(OutputFormat format, json_t *projections, GError **error) {
    static const Column columns[] = {{"target", "target", CELL_PLAIN},
                                     {"model", "model", CELL_PLAIN},
                                     {"bytes", "read per step", CELL_BYTES},
                                     {"tuned_share", "tuned", CELL_PERCENT},
                                     {"time_ms", "time", CELL_TIME},
                                     {"tokens_per_s", "tokens/s at most", CELL_RATE},
                                     {0}};
    if (format != FORMAT_TABLE || !json_array_size(projections))
        return TRUE;
    putchar('\n');
    return table_print(format, columns, projections, error);
}

/* The regrets of the ops and targets that have drawn shapes, each of which is also said. */
static json_t *say_regrets(const Shared *shared, const GPtrArray *jobs, OutputFormat format) {
    json_t *regrets = json_array();
    g_autoptr(GPtrArray) seen = g_ptr_array_new();
    for (guint i = 0; i < jobs->len; i++) {
        const Task *task = ((Job *)jobs->pdata[i])->task;
        if (task->kind != TASK_DRAWN ||
            g_ptr_array_find_with_equal_func(seen, task, (GEqualFunc)task_is_sibling, NULL))
            continue;
        g_ptr_array_add(seen, (Task *)task);
        int shapes = 0;
        for (guint at = i; at < jobs->len; at++) {
            const Job *job = jobs->pdata[at];
            shapes += job->task->kind == TASK_DRAWN && task_is_sibling(task, job->task) &&
                      job_winner(job);
        }
        const char *target = task->site->setup.target, *op = task->shape->op->name;
        progress_say(shared->progress, "%s %s: winners on %d drawn shape%s", target, op, shapes,
                     shapes == 1 ? "" : "s");
        const StoreFilter filter = {(char *[]){(char *)target, NULL}, (char *[]){(char *)op, NULL},
                                    NULL};
        json_auto_t *rows = query_regrets(task->site->store, &filter, NULL);
        size_t index;
        json_t *row;
        json_array_foreach (rows, index, row) {
            if (g_strcmp0(row_text(row, "device"), task->site->setup.device) != 0)
                continue;
            json_array_append(regrets, row);
            (format == FORMAT_TABLE ? progress_log : progress_say)(
                shared->progress, "%s %s: mean regret %.2fx and worst %.2fx, on %d held out",
                target, op, row_number(row, "mean"), row_number(row, "worst"),
                (int)row_integer(row, "shapes"));
        }
    }
    return regrets;
}

static gboolean print_regrets(Progress *progress, OutputFormat format, json_t *regrets,
                              gboolean follows_table, GError **error) {
    if (!json_array_size(regrets))
        return TRUE;
    if (format == FORMAT_TABLE && follows_table)
        putchar('\n');
    if (format == FORMAT_TABLE && !table_print(format, regret_columns, regrets, error))
        return FALSE;
    progress_say(progress, "%s", regret_meaning);
    return TRUE;
}

void summary_print(const Shared *shared, const GPtrArray *jobs, OutputFormat format) {
    static const Column first[] = {
        {"target", "target", CELL_PLAIN}, {"device", NULL, CELL_PLAIN},
        {"op", "op", CELL_PLAIN},         {"shape", "shape", CELL_PLAIN},
        {"time_ms", "time", CELL_TIME},   {"spread", "spread", CELL_PERCENT},
        {"default_ms", NULL, CELL_TIME},  {"gain", "vs default", CELL_RATIO}};
    static const Column last[] = {{"ties", "ties", CELL_PLAIN},
                                  {"evaluations", "tried", CELL_PLAIN},
                                  {"template", "template", CELL_PLAIN},
                                  {"params", "params", CELL_PLAIN},
                                  {"variant", NULL, CELL_PLAIN}};
    g_autoptr(GArray) columns = g_array_new(TRUE, FALSE, sizeof(Column));
    g_array_append_vals(columns, first, G_N_ELEMENTS(first));
    json_auto_t *rows = json_array();
    for (guint i = 0; i < jobs->len; i++) {
        const Job *job = jobs->pdata[i];
        if (job->task->kind == TASK_SEARCH && job_winner(job)) {
            json_array_append_new(rows, winner_row(job, columns));
            log_winner(job);
        }
    }
    g_array_append_vals(columns, last, G_N_ELEMENTS(last));
    say_totals(shared, jobs);
    json_auto_t *regrets = say_regrets(shared, jobs, format);
    json_auto_t *projections = projection_rows(shared, jobs);
    add_projections(shared->progress, projections, rows, columns);
    /* The winners are stored and logged, so a reader that has gone does not undo the run. */
    g_autoptr(GError) error = NULL;
    if (!table_print(format, (Column *)columns->data, rows, &error) ||
        !print_projections(format, projections, &error) ||
        !print_regrets(shared->progress, format, regrets, json_array_size(rows) > 0, &error))
        progress_say(shared->progress, "warning: %s", error->message);
}

/* ---- What is left undone ---- */

static gboolean fail_hopeless(const Job *job, GError **error) {
    const char *fault = job_tally(job).first_fault;
    return cli_failure(error, "%s: no variant that was tried works; `tune failures` says why%s%s",
                       job->task->title, fault ? "\n" : "", fault ? fault : "");
}

gboolean summary_judge(const Shared *shared, const GPtrArray *jobs, GError **error) {
    int unreached = 0, unsearched = 0;
    const Job *fruitless = NULL; /* a drawn shape */
    for (guint i = 0; i < jobs->len; i++) {
        const Job *job = jobs->pdata[i];
        const Candidate *winner = job_winner(job);
        const Outlook outlook = job_outlook(job);
        const int tried = job_tally(job).tried;
        if (job->task->kind == TASK_DRAWN && !winner && (!fruitless || tried > 0))
            fruitless = job;
        if (job->task->kind != TASK_SEARCH)
            continue;
        if (!winner && (tried > 0 || outlook.evaluations > 0) &&
            (!outlook.can_go_on || outlook.has_stalled))
            return fail_hopeless(job, error);
        unreached += !winner;
        unsearched += winner && tried <= 1 && outlook.can_go_on;
        const Candidate *rival = winner ? races_far_ahead(job->races) : NULL;
        if (rival)
            progress_say(shared->progress,
                         "warning: %s: the time ran out before a variant that looks %.1f times as "
                         "fast could race the winner; the same command goes on from here",
                         job->task->title, winner->ranked_ms / rival->promise_ms);
    }
    if (fruitless && job_tally(fruitless).first_fault && !budget_has_winner(shared->budget))
        return fail_hopeless(fruitless, error);
    if ((unreached || fruitless) && !budget_has_winner(shared->budget))
        return cli_failure(error, "the time ran out before any variant had won; raise --budget");
    if (unreached)
        progress_say(shared->progress,
                     "warning: the time ran out with %d of the shapes still without a winner; the "
                     "same command goes on from here",
                     unreached);
    if (unsearched)
        progress_say(shared->progress,
                     "warning: the time ran out with only the default tried for %d of the shapes; "
                     "raise --budget, or name fewer ops or shapes",
                     unsearched);
    return TRUE;
}
