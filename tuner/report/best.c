#include "tuner/report/best.h"

#include "db/row.h"

static void add_note(json_t *row) {
    const gboolean own_data = row_text(row, "data") && !g_str_equal(row_text(row, "backend"), "t4");
    g_autoptr(GString) note = g_string_new(NULL);
    g_string_append(note, g_strcmp0(row_text(row, "label"), "default") == 0 ? ", default" : "");
    g_string_append(note, row_flag(row, "tie") ? ", tie" : "");
    g_string_append(note, row_flag(row, "unconfirmed") ? ", unconfirmed" : "");
    g_string_append(note, row_flag(row, "stale") ? ", stale" : "");
    g_string_append(note, own_data ? ", own data" : "");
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
        if (rows_agree(a, b, "target") && !rows_agree(a, b, "device"))
            return TRUE;
    }
    return FALSE;
}

char *best_advice(json_t *rows) {
    /* A ceiling is a measurement too, and scatters by about this much. */
    const double most_credible = 1.05;
    json_t *row, *above = NULL, *without = NULL;
    size_t index;
    json_array_foreach (rows, index, row) {
        if (row_number(row, "roofline") > most_credible)
            above = row;
        else if (!row_number(row, "roofline") && row_number(row, "gflops") &&
                 row_number(row, "bytes"))
            without = row;
    }
    if (!above && !without)
        return NULL;
    g_autofree char *target =
        table_cell(json_object_get(above ? above : without, "target"), CELL_PLAIN);
    return g_strdup_printf(
        above ? "A share above 100%% means that the ceilings were measured while the machine was "
                "slower, or that a cache holds part of the data. `tune roofline --target %s` "
                "measures them again."
              : "For the share of the roofline, measure the ceilings: `tune roofline --target %s`.",
        target);
}

Column *best_columns(json_t *rows) {
    gboolean ranked = FALSE;
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        add_note(row);
        ranked |= row_integer(row, "rank") > 1;
    }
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
    return g_memdup2(columns, sizeof columns);
}
