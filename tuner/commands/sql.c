#include "db/query.h"
#include "tuner/terminal/spool.h"
#include "tuner/terminal/table.h"

typedef struct {
    OutputFormat format;
    GStrv names;
    Column *columns;
    Table *table;
} Printer;

static void start_table(char **names, void *data) {
    Printer *printer = data;
    printer->names = g_strdupv(names);
    printer->columns = g_new0(Column, g_strv_length(names) + 1);
    for (size_t i = 0; names[i]; i++)
        printer->columns[i] = (Column){printer->names[i], printer->names[i], CELL_PLAIN};
    printer->table = table_new(printer->format, printer->columns);
}

static void add_row(json_t *row, void *data) {
    table_add(((Printer *)data)->table, row);
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    /* A query that opens with a comment is no option. */
    g_autoptr(GPtrArray) spaced = g_ptr_array_new_with_free_func(g_free);
    for (int i = 1; i < argc; i++)
        if (g_str_has_prefix(argv[i], "--") && g_ascii_isspace(argv[i][2]))
            g_ptr_array_add(spaced, argv[i] = g_strconcat(" ", argv[i], NULL));
    g_auto(CliOptions) options = {0};
    if (!cli_parse(command, argc, argv, NULL, CLI_DB | CLI_FORMAT, &options, error))
        return FALSE;
    if (options.argument_count != 1)
        return cli_usage_error(error,
                               "give one query, in quotes: tune sql 'SELECT * FROM winners'");
    g_autoptr(Store) store = store_open(options.db, STORE_READ, error);
    if (!store)
        return FALSE;

    spool_stdout();
    Printer printer = {.format = options.format};
    gboolean ok = query_sql(store, options.arguments[0],
                            &(QueryOutput){start_table, add_row, &printer}, error);
    if (printer.table)
        ok = table_finish(printer.table, ok ? error : NULL) && ok;
    g_strfreev(printer.names);
    g_free(printer.columns);
    return ok;
}

const Command command_sql = {"sql", "QUERY", "Run a read-only SQL query on the results", run};
