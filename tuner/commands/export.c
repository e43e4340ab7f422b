#include "db/exchange.h"
#include "tuner/commands/shared/question.h"
#include "tuner/formats/output.h"
#include "tuner/terminal/table.h"

typedef struct {
    Store *store;
    ExportOptions options;
    const char *template_name;
} Export;

static gboolean write_lines(void *data, GError **error) {
    const Export *export = data;
    return exchange_write(export->store, &export->options, stdout, error);
}

static gboolean write_t4(void *data, GError **error) {
    const Export *export = data;
    return t4_write(export->store, &export->options, stdout, error);
}

static gboolean print_space(const GArray *trials, GError **error) {
    json_auto_t *names = json_object(), *rows = json_array();
    for (guint i = 0; i < trials->len; i++) {
        const StoreTrial *trial = &g_array_index(trials, StoreTrial, i);
        json_object_update_missing(names, trial->params);
        json_object_set_new(trial->params, "time_ms",
                            trial->time_ms ? json_real(trial->time_ms) : json_null());
        json_array_append(rows, trial->params);
    }
    json_object_del(names, "time_ms");
    json_object_set_new(names, "time_ms", json_null());
    g_autoptr(GArray) columns = g_array_new(TRUE, TRUE, sizeof(Column));
    const char *name;
    json_t *value;
    json_object_foreach (names, name, value)
        g_array_append_vals(columns, &(Column){.key = name}, 1);
    return table_print(FORMAT_CSV, (Column *)(void *)columns->data, rows, error);
}

/* One template on one problem, as `tune replay` reads it. */
static gboolean write_space(void *data, GError **error) {
    const Export *export = data;
    json_auto_t *problems = query_problems(export->store, &export->options.filter, error);
    if (!problems)
        return FALSE;
    if (json_array_size(problems) != 1)
        return cli_failure(error,
                           "a space is one op and shape on one device, but %zu match; "
                           "choose with OP, --target and --shape",
                           json_array_size(problems));
    const StoreId problem = row_integer(json_array_get(problems, 0), "problem_id");
    g_autoptr(GPtrArray) spaces = query_trials(export->store, problem, FALSE, -1, error);
    if (!spaces)
        return FALSE;
    g_autoptr(GString) choices = g_string_new(NULL);
    for (guint i = 0; i < spaces->len; i++) {
        const char *name = query_template(spaces->pdata[i]);
        if (export->template_name ? g_str_equal(name, export->template_name) : spaces->len == 1)
            return print_space(spaces->pdata[i], error);
        g_string_append_printf(choices, " %s", name);
    }
    return cli_failure(error, "choose one with --template:%s", choices->str);
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_autofree char *output = NULL, *format = NULL, *text = NULL, *template_name = NULL;
    int top = 0;
    gboolean anonymous = FALSE, identifying = FALSE;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write here (default: stdout)", "FILE"},
        {"format", 0, 0, G_OPTION_ARG_STRING, &format,
         "jsonl (default), t4, or space: CSV for `tune replay`", "FORMAT"},
        {"top", 0, 0, G_OPTION_ARG_INT, &top,
         "Keep only what bake needs and the N fastest of each shape", "N"},
        {"source", 0, 0, G_OPTION_ARG_STRING, &text,
         "Whose source text to keep: winners (default), all that is stored, or none", "WHICH"},
        {"anonymous", 0, 0, G_OPTION_ARG_NONE, &anonymous, "Leave out the logs of failures too",
         NULL},
        {"identifying", 0, 0, G_OPTION_ARG_NONE, &identifying,
         "Include host names, user names, command lines and paths", NULL},
        {"template", 0, 0, G_OPTION_ARG_STRING, &template_name, "The template, for --format space",
         "NAME"},
        {0}};
    g_auto(Question) question = {0};
    if (!question_parse(command, argc, argv, entries, 0, &question, error))
        return FALSE;
    gboolean (*write)(void *, GError **) = !format || g_str_equal(format, "jsonl") ? write_lines
                                           : g_str_equal(format, "t4")             ? write_t4
                                           : g_str_equal(format, "space")          ? write_space
                                                                                   : NULL;
    if (!write)
        return cli_usage_error(error, "--format takes jsonl, t4 or space, not '%s'", format);
    if (text && !g_strv_contains((const char *[]){"winners", "all", "none", NULL}, text))
        return cli_usage_error(error, "--source takes winners, all or none, not '%s'", text);
    if (top < 0)
        return cli_usage_error(error, "--top must be at least 1");
    if (anonymous && identifying)
        return cli_usage_error(error, "give --anonymous or --identifying, not both");
    if (((top || text) && write != write_lines) || (template_name && write != write_space))
        return cli_usage_error(
            error, "--top and --source go with --format jsonl, and --template with --format space");
    if (!question_open(&question, 0, error))
        return FALSE;

    const ExportText kept = g_strcmp0(text, "all") == 0    ? TEXT_ALL
                            : g_strcmp0(text, "none") == 0 ? TEXT_NONE
                                                           : TEXT_SHIPPED;
    Export export = {
        question.store, {question.filter, top, kept, identifying, anonymous}, template_name};
    return output_print(output, question.options.db, write, &export, error);
}

const Command command_export = {"export", "[OP...]",
                                "Write the results as text, or in the T4 format", run};
