#include "tuner/report/best.h"
#include "tuner/commands/shared/question.h"

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    int top = 1;
    const GOptionEntry entries[] = {
        {"top", 0, 0, G_OPTION_ARG_INT, &top, "List the N best of each shape (default: 1)", "N"},
        {0}};
    g_auto(Question) question = {0};
    if (!question_parse(command, argc, argv, entries, CLI_FORMAT, &question, error))
        return FALSE;
    if (top < 1)
        return cli_usage_error(error, "--top must be at least 1");
    if (!question_open(&question, 0, error))
        return FALSE;
    json_auto_t *rows = query_best(question.store, &question.filter, top, error);
    if (rows && !json_array_size(rows))
        g_printerr("No winners yet. `tune failures` lists what went wrong.\n");
    if (!rows)
        return FALSE;
    g_autofree Column *columns = best_columns(rows);
    if (!table_print(question.options.format, columns, rows, error))
        return FALSE;
    g_autofree char *advice = question.options.format == FORMAT_TABLE ? best_advice(rows) : NULL;
    if (advice)
        g_printerr("%s\n", advice);
    return TRUE;
}

const Command command_best = {"best", "[OP...]", "List the winners, with their times and gains",
                              run};
