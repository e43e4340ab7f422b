#include "tuner/report/best.h"

#include "db/row.h"

Best best_read(const json_t *row) {
    g_auto(GStrv) labels =
        g_strsplit(row_text(row, "label") ? row_text(row, "label") : "", " ", -1);
    return (Best){.problem = row_integer(row, "problem_id"),
                  .target = row_text(row, "target"),
                  .device = row_text(row, "device"),
                  .rank = row_integer(row, "rank"),
                  .is_default = g_strv_contains((const char *const *)labels, "default"),
                  .is_drawn = row_integer(row, "drawn") != 0,
                  .tie = row_flag(row, "tie"),
                  .unconfirmed = row_flag(row, "unconfirmed"),
                  .stale = row_flag(row, "stale"),
                  .own_data = row_text(row, "data") && !g_str_equal(row_text(row, "backend"), "t4"),
                  .has_work = row_number(row, "gflops") && row_number(row, "bytes"),
                  .roofline = row_number(row, "roofline"),
                  .landmarks = json_object_get(row, "landmarks")};
}

static json_t *note_on(const Best *best) {
    g_autoptr(GString) note = g_string_new(NULL);
    g_string_append(note, best->is_default ? ", default" : "");
    g_string_append(note, best->is_drawn ? ", drawn" : "");
    g_string_append(note, best->tie ? ", tie" : "");
    g_string_append(note, best->unconfirmed ? ", unconfirmed" : "");
    g_string_append(note, best->stale ? ", stale" : "");
    g_string_append(note, best->own_data ? ", own data" : "");
    const char *label;
    json_t *gain;
    json_object_foreach (best->landmarks, label, gain)
        g_string_append_printf(note, ", %.2fx %s", json_number_value(gain), label);
    return note->len ? json_string(note->str + 2) : json_null();
}

char *best_advice(json_t *rows) {
    /* A ceiling is a measurement too, and scatters by about this much. */
    const double most_credible = 1.05;
    const char *above = NULL, *without = NULL;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const Best best = best_read(json_array_get(rows, i));
        if (best.roofline > most_credible)
            above = best.target;
        else if (!best.roofline && best.has_work)
            without = best.target;
    }
    if (!above && !without)
        return NULL;
    g_autofree char *target = table_text(above ? above : without);
    return g_strdup_printf(
        above ? "A share above 100%% means that the ceilings were measured while the machine was "
                "slower, or that a cache holds part of the data. `tune roofline --target %s` "
                "measures them again."
              : "For the share of the roofline, measure the ceilings: `tune roofline --target %s`.",
        target);
}

Column *best_columns(json_t *rows) {
    gboolean ranked = FALSE, devices_differ = FALSE;
    Best previous = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const Best best = best_read(json_array_get(rows, i));
        json_object_set_new(json_array_get(rows, i), "note", note_on(&best));
        ranked |= best.rank > 1;
        /* Rows come by target, and one may stand for several devices. */
        devices_differ |=
            !g_strcmp0(previous.target, best.target) && g_strcmp0(previous.device, best.device);
        previous = best;
    }
    const Column columns[] = {{"target", "target", CELL_PLAIN},
                              {"device", devices_differ ? "device" : NULL, CELL_PLAIN},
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
                              {"threads_used", "threads", CELL_PLAIN},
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
