#include "tuner/question.h"
#include "tuner/table.h"

extern const Command command_best;

static gboolean is_set(json_t *row, const char *key) {
    json_t *value = json_object_get(row, key);
    return json_is_true(value) || json_is_string(value);
}

static void add_note(json_t *row) {
    g_autoptr(GString) note = g_string_new(NULL);
    g_string_append(note, is_set(row, "tie") ? ", tie" : "");
    g_string_append(note, is_set(row, "stale") ? ", stale" : "");
    g_string_append(note, is_set(row, "data") ? ", own data" : "");
    const char *label;
    json_t *gain;
    json_object_foreach (json_object_get(row, "landmarks"), label, gain)
        g_string_append_printf(note, ", %.2fx %s", json_number_value(gain), label);
    if (note->len)
        json_object_set_new(row, "note", json_string(note->str + 2));
}

/* Whether some target stands for more than one device. Rows come by target. */
static gboolean devices_differ(json_t *rows) {
    for (size_t i = 1; i < json_array_size(rows); i++) {
        json_t *a = json_array_get(rows, i - 1), *b = json_array_get(rows, i);
        if (json_equal(json_object_get(a, "target"), json_object_get(b, "target")) &&
            !json_equal(json_object_get(a, "device"), json_object_get(b, "device")))
            return TRUE;
    }
    return FALSE;
}

static gboolean print_best(OutputFormat format, json_t *rows, gboolean ranked, GError **error) {
    const Column columns[] = {{"target", "target", CELL_PLAIN},
                              {"device", devices_differ(rows) ? "device" : NULL, CELL_PLAIN},
                              {"op", "op", CELL_PLAIN},
                              {"shape", "shape", CELL_PLAIN},
                              {"rank", ranked ? "#" : NULL, CELL_PLAIN},
                              {"time_ms", "time", CELL_TIME},
                              {"spread", "spread", CELL_PERCENT},
                              {"kernel_ms", "kernel", CELL_TIME},
                              {"gflops", "Gop/s", CELL_RATE},
                              {"gb_per_s", "GB/s", CELL_RATE},
                              {"roofline", "roofline", CELL_PERCENT},
                              {"gain", "gain", CELL_RATIO},
                              {"note", "note", CELL_PLAIN},
                              {"template", "template", CELL_PLAIN},
                              {"params", "params", CELL_PLAIN},
                              {.key = "tie"},
                              {.key = "stale"},
                              {.key = "landmarks"},
                              {.key = "prepare_ms"},
                              {.key = "write_ms"},
                              {.key = "read_ms"},
                              {.key = "data"},
                              {.key = "threads"},
                              {.key = "driver"},
                              {.key = "machine"},
                              {.key = "variant"},
                              {0}};
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row)
        add_note(row);
    return table_print(format, columns, rows, error);
}

static gboolean run(int argc, char **argv, GError **error) {
    int top = 1;
    const GOptionEntry entries[] = {
        {"top", 0, 0, G_OPTION_ARG_INT, &top, "List the N best of each shape (default: 1)", "N"},
        {0}};
    g_auto(Question) question = {0};
    if (!question_parse(&command_best, argc, argv, entries, CLI_FORMAT, &question, error))
        return FALSE;
    if (top < 1)
        return cli_usage_error(error, "--top must be at least 1");
    if (!question_open(&question, 0, error))
        return FALSE;
    json_auto_t *rows = query_best(question.store, &question.filter, top, error);
    if (rows && !json_array_size(rows))
        g_printerr("No winners yet. `tune failures` lists what went wrong.\n");
    return rows && print_best(question.options.format, rows, top > 1, error);
}

const Command command_best = {"best", "[OP...]", "List the winners, with their times and gains",
                              run};
