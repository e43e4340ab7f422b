#include "tuner/report/failures.h"
#include "tuner/commands/shared/question.h"
#include "tuner/terminal/table.h"

#include <stdio.h>

enum { EXAMPLE_LOG_LINES = 12 };

static const Column FULL[] = {{.key = "target"},   {.key = "device"},
                              {.key = "op"},       {.key = "shape"},
                              {.key = "template"}, {.key = "params"},
                              {.key = "status"},   {.key = "cause"},
                              {.key = "log"},      {.key = "reproduce"},
                              {.key = "stale"},    {.key = "run"},
                              {.key = "variant"},  {0}};

static const Column SUMMARY[] = {{"count", "count", CELL_PLAIN},
                                 {"status", "status", CELL_PLAIN},
                                 {"target", "target", CELL_PLAIN},
                                 {"op", "op", CELL_PLAIN},
                                 {"template", "template", CELL_PLAIN},
                                 {"cause", "cause", CELL_PLAIN},
                                 {0}};

static void print_line(const char *lead, const char *text) {
    g_autofree char *printable = table_text(text);
    printf("%s%s\n", lead, printable);
}

static void print_failure(json_t *row, guint max_lines) {
    const Failure failure = failure_explain(row);
    g_autofree char *title = g_strdup_printf("%s: %s %s on %s", failure.status, failure.op,
                                             failure.shape, failure.target);
    print_line("\n", title);
    g_autofree char *log = g_strdup(failure.log);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(g_strdelimit(log, "\t\r", ' ')), "\n", -1);
    const guint count = g_strv_length(lines);
    for (guint i = 0; i < MIN(count, max_lines); i++)
        print_line("  | ", lines[i]);
    if (count > max_lines)
        printf("  | (%u more lines)\n", count - max_lines);
    if (failure.reproduce)
        print_line("  $ ", failure.reproduce);
}

/* With no table, as text. */
static void list_failure(json_t *row, void *table) {
    if (table) {
        failure_explain(row);
        table_add(table, row);
    } else {
        print_failure(row, G_MAXUINT);
    }
}

static gboolean list_all(Question *question, const char *status, gboolean stale, GError **error) {
    const OutputFormat format = question->options.format;
    Table *table = format == FORMAT_TABLE ? NULL : table_new(format, FULL);
    const gboolean ok = query_failures(question->store, &question->filter, status, stale,
                                       list_failure, table, error);
    return (table ? table_finish(table, ok ? error : NULL) : ok && table_flush(error)) && ok;
}

static gboolean summarise(Question *question, const char *status, gboolean stale, GError **error) {
    json_auto_t *groups = failure_groups(question->store, &question->filter, status, stale, error);
    size_t index;
    json_t *group;
    json_array_foreach (groups, index, group)
        failure_explain(group);
    if (!groups || !table_print(FORMAT_TABLE, SUMMARY, groups, error))
        return FALSE;
    json_array_foreach (groups, index, group)
        print_failure(group, EXAMPLE_LOG_LINES);
    if (!table_flush(error))
        return FALSE;
    g_printerr(json_array_size(groups) ? "\nThat is one of each kind; --all lists every failure.\n"
                                       : "No failures.\n");
    return TRUE;
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    const char *const statuses[] = {"compile", "launch", "wrong", "crash", "timeout", "slow", NULL};
    g_autofree char *status = NULL;
    gboolean all = FALSE, stale = FALSE;
    const GOptionEntry entries[] = {
        {"status", 0, 0, G_OPTION_ARG_STRING, &status, "Only this status (default: all but slow)",
         "STATUS"},
        {"all", 0, 0, G_OPTION_ARG_NONE, &all, "List every failure, with its whole log", NULL},
        {"stale", 0, 0, G_OPTION_ARG_NONE, &stale, "Include those of earlier code and drivers",
         NULL},
        {0}};
    g_auto(Question) question = {0};
    if (!question_parse(command, argc, argv, entries, CLI_FORMAT, &question, error))
        return FALSE;
    if (status && !g_strv_contains(statuses, status))
        return cli_usage_error(
            error, "--status takes compile, launch, wrong, crash, timeout or slow, not '%s'",
            status);
    if (!question_open(&question, 0, error))
        return FALSE;
    if (all || question.options.format != FORMAT_TABLE)
        return list_all(&question, status, stale, error);
    return summarise(&question, status, stale, error);
}

const Command command_failures = {"failures", "[OP...]",
                                  "List what failed, why, and how to reproduce it", run};
