/* What a session shows: its plan, its progress and its winners. */
#include "tuner/session/state.h"

#include "runtime/json.h"
#include "tuner/requests.h"
#include "tuner/table.h"

static char *format_duration(double seconds) {
    const int whole = (int)ceil(MAX(seconds, 0));
    if (whole >= 3600)
        return g_strdup_printf("%dh%02dm", whole / 3600, whole / 60 % 60);
    return whole >= 60 ? g_strdup_printf("%dm%02ds", whole / 60, whole % 60)
                       : g_strdup_printf("%ds", whole);
}

static json_t *task_row(const Task *task) {
    const Shape *shape = task->item->shape;
    return json_pack("{ssssssss}", "target", task->bench->setup.target, "device",
                     task->bench->setup.device, "op", shape->op->name, "shape", shape->text);
}

gboolean session_print_plan(Session *session, OutputFormat format, GError **error) {
    static const Column columns[] = {
        {"target", "target", CELL_PLAIN},   {"device", NULL, CELL_PLAIN},
        {"op", "op", CELL_PLAIN},           {"shape", "shape", CELL_PLAIN},
        {"weight", "weight", CELL_PLAIN},   {"template", "template", CELL_PLAIN},
        {"isa", "isa", CELL_PLAIN},         {"variants", "variants", CELL_PLAIN},
        {"sampled", "sampled", CELL_PLAIN}, {0}};
    json_auto_t *rows = json_array();
    for (guint i = 0; i < session->tasks->len; i++) {
        Task *task = session->tasks->pdata[i];
        if (task->kind == TASK_SEARCH && !task_list_spaces(task, error))
            return FALSE;
        for (guint at = 0; task->spaces && at < task->spaces->len; at++) {
            const Space *space = task->spaces->pdata[at];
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
        g_clear_pointer(&task->spaces, g_ptr_array_unref);
    }
    return table_print(format, columns, rows, error);
}

/* ---- Progress ---- */

/* How far the evaluations have got, or 0 if their number is open. */
static double evaluated_fraction(const Session *session) {
    const int limit = session->options->evaluations;
    double done = 0, all = 0;
    for (guint i = 0; limit && i < session->tasks->len; i++) {
        const Task *task = session->tasks->pdata[i];
        if (task->kind != TASK_SEARCH)
            continue;
        done += task->evaluations;
        all += !task->id || explore_can_go_on(task) ? limit : task->evaluations;
    }
    return all > 0 ? done / all : 0;
}

void summary_show_progress(Session *session) {
    const Task *task = session->current;
    const double now = session_now(session);
    const double fraction = MAX(now / session->budget, evaluated_fraction(session));
    const gboolean bounded = session->options->budget || evaluated_fraction(session) > 0;
    g_autofree char *left = format_duration(now / fraction - now);
    g_autoptr(GString) status = g_string_new(NULL);
    g_string_printf(status, "%s%s left, %d tried", bounded ? "" : "at most ", left,
                    session_tried(session));

    double best_ms = INFINITY;
    for (guint i = 0; i < task->entries->len; i++)
        if (task_can_win(task, task->entries->pdata[i]))
            best_ms = MIN(best_ms, ((Entry *)task->entries->pdata[i])->time_ms);
    if (isfinite(best_ms)) {
        g_autofree char *time = table_time(best_ms);
        const Entry *fallback = task_labelled(task, "default");
        g_string_append_printf(status, ", best %s", time);
        if (fallback)
            g_string_append_printf(status, " (%.2fx)", fallback->time_ms / best_ms);
    }
    if (session->activity)
        g_string_append_printf(status, ", %s", session->activity);
    g_string_append_printf(status, ": %s", task->title);
    progress_show(session->progress, fraction, status->str);
}

/* ---- Winners ---- */

static void say_totals(Session *session) {
    g_autofree char *elapsed = format_duration(session_now(session));
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "tried %d variant%s in %s", session_tried(session),
                    session_tried(session) == 1 ? "" : "s", elapsed);
    const char *separator = ": ";
    gboolean faults = FALSE;
    for (Verdict verdict = 0; verdict < VERDICT_DECLINED; verdict++) {
        if (!session->verdicts[verdict])
            continue;
        g_string_append_printf(line, "%s%d %s", separator, session->verdicts[verdict],
                               verdict_name(verdict));
        separator = ", ";
        faults |= verdict != VERDICT_OK && verdict != VERDICT_SLOW;
    }
    progress_say(session->progress, "%s%s", line->str, faults ? " (see `tune failures`)" : "");
}

/* Adds a column to `columns` for each landmark that is new to them. */
static json_t *winner_row(const Task *task, GArray *columns) {
    const Entry *winner = task->champion, *fallback = task_labelled(task, "default");
    const Variant *variant = winner->variant;
    json_t *row = task_row(task);
    json_object_update_new(
        row, json_pack("{sfsfsssOsssiso*so*so*}", "time_ms", winner->time_ms, "spread",
                       winner->spread, "template", variant->template_name, "params",
                       variant->params, "variant", variant->hash, "evaluations", task->evaluations,
                       "ties", task->ties->len ? json_integer(task->ties->len) : NULL, "default_ms",
                       fallback ? json_real(fallback->time_ms) : NULL, "gain",
                       fallback ? json_real(fallback->time_ms / winner->time_ms) : NULL));
    GHashTableIter labels;
    g_hash_table_iter_init(&labels, task->labels);
    for (void *label; g_hash_table_iter_next(&labels, &label, NULL);) {
        const Entry *landmark = task_labelled(task, label);
        if (!landmark || g_str_equal(label, "default"))
            continue;
        g_autofree char *key = g_strconcat("gain_over_", label, NULL);
        g_autofree char *title = g_strconcat("vs ", label, NULL);
        const Column column = {g_intern_string(key), g_intern_string(title), CELL_RATIO};
        json_object_set_new(row, key, json_real(landmark->time_ms / winner->time_ms));
        gboolean listed = FALSE;
        for (guint i = 0; i < columns->len; i++)
            listed |= g_array_index(columns, Column, i).key == column.key;
        if (!listed)
            g_array_append_val(columns, column);
    }
    return row;
}

static void log_winner(const Task *task) {
    const Entry *winner = task->champion, *fallback = task_labelled(task, "default");
    g_autofree char *time = table_time(winner->time_ms);
    g_autofree char *before = fallback ? table_time(fallback->time_ms) : g_strdup("none");
    g_autofree char *params =
        request_params_text(winner->variant->template_name, winner->variant->params);
    progress_log(task->session->progress, "%s: winner at %s (default %s) after %d in %.1f s: %s",
                 task->title, time, before, task->evaluations, task->seconds, params);
}

static int compare_numbers(const void *left, const void *right) {
    return (*(Task *const *)left)->number - (*(Task *const *)right)->number;
}

/* JSON and CSV stay one list, so there each winner has its target's projection for the first model,
 * and every projection is also said. */
static void add_projections(Session *session, json_t *projections, json_t *rows, GArray *columns) {
    static const Column added[] = {{.key = "tokens_per_s"}, {.key = "tuned_share"}};
    size_t index, at;
    json_t *projection, *row;
    json_array_foreach (projections, index, projection) {
        const char *target = member_text(projection, "target");
        progress_say(
            session->progress,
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

void summary_print(Session *session, OutputFormat format) {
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
    g_ptr_array_sort(session->tasks, compare_numbers);
    json_auto_t *rows = json_array();
    for (guint i = 0; i < session->tasks->len; i++) {
        const Task *task = session->tasks->pdata[i];
        if (task->kind == TASK_SEARCH && task->champion) {
            json_array_append_new(rows, winner_row(task, columns));
            log_winner(task);
        }
    }
    g_array_append_vals(columns, last, G_N_ELEMENTS(last));
    say_totals(session);
    json_auto_t *projections = projection_rows(session);
    add_projections(session, projections, rows, columns);
    /* The winners are stored and logged, so a reader that has gone does not undo the run. */
    g_autoptr(GError) error = NULL;
    if (!table_print(format, (Column *)columns->data, rows, &error) ||
        !print_projections(format, projections, &error))
        progress_say(session->progress, "warning: %s", error->message);
}
