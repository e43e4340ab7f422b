#include "tuner/inspect/findings.h"

#include "runtime/machine/json.h"
#include "tuner/terminal/table.h"
#include "tuner/workload/requests.h"

#include <stdio.h>

static const Column COLUMNS[] = {{.key = "op"},
                                 {.key = "shape"},
                                 {.key = "template"},
                                 {.key = "params"},
                                 {.key = "default"},
                                 {"program", "program", CELL_PLAIN},
                                 {"kernel", "kernel", CELL_PLAIN},
                                 {"registers", "registers", CELL_PLAIN},
                                 {"spills", "spills", CELL_PLAIN},
                                 {.key = "fills"},
                                 {"instructions", "instructions", CELL_PLAIN},
                                 {"loop_instructions", "in loop", CELL_PLAIN},
                                 {"outside_loop", "outside", CELL_PLAIN},
                                 {"products", "products", CELL_PLAIN},
                                 {"cycles", "cycles", CELL_RATE},
                                 {"share", "share", CELL_PERCENT},
                                 {.key = "fma"},
                                 {.key = "sfu"},
                                 {.key = "cvt"},
                                 {.key = "loads"},
                                 {.key = "load_bytes"},
                                 {"loads_per_product", "loads/product", CELL_RATE},
                                 {"load_widths", "loads x bytes", CELL_PLAIN},
                                 {.key = "assembly"},
                                 {.key = "estimated_by"},
                                 {0}};

static void set_count(json_t *row, const char *key, int count) {
    if (count != UNKNOWN_COUNT)
        json_object_set_new(row, key, json_integer(count));
}

static json_t *assembly(const Loop *loop) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < loop->body->len; i++)
        g_string_append_printf(text, "    %s\n", ((Instruction *)loop->body->pdata[i])->text);
    return text_to_json(text->str);
}

static void add_loop(json_t *row, const Kernel *kernel, const Loop *loop,
                     const FindingsStyle *style) {
    g_autofree char *widths = loop_load_widths(loop);
    json_object_update_new(
        row, json_pack("{si si si sf si si ss*}", "loop_instructions", loop->body->len,
                       "outside_loop", kernel->code->len - loop->body->len, "products",
                       loop->products, "cycles", loop->cycles, "loads", loop->loads, "load_bytes",
                       loop->load_bytes, "load_widths", widths));
    if (loop->products)
        json_object_update_new(row, json_pack("{sf sf}", "share", loop->share, "loads_per_product",
                                              (double)loop->loads / loop->products));
    if (loop->pipes[PIPE_NONE] < (int)loop->body->len)
        json_object_update_new(row, json_pack("{si si si}", "fma", loop->pipes[PIPE_FMA], "sfu",
                                              loop->pipes[PIPE_SFU], "cvt", loop->pipes[PIPE_CVT]));
    if (style->assembly)
        json_object_set_new(row, "assembly", assembly(loop));
}

static json_t *kernel_row(const Subject *subject, const Kernel *kernel,
                          const FindingsStyle *style) {
    const Variant *variant = subject->variant;
    json_t *row = json_pack("{ss ss ss sO sb ss* so si so}", "op", variant->op, "shape",
                            subject->shape->text, "template", variant->template_name, "params",
                            variant->params, "default", subject->is_default, "program",
                            subject->program, "kernel", text_to_json(kernel->name), "instructions",
                            kernel->code->len, "estimated_by", text_to_json(style->tools));
    set_count(row, "registers", kernel->registers);
    set_count(row, "spills", kernel->spills);
    set_count(row, "fills", kernel->fills);
    return row;
}

static void add_rows(json_t *rows, const Subject *subject, const FindingsStyle *style) {
    const GPtrArray *kernels = subject->unit->kernels;
    for (guint i = 0; kernels && i < kernels->len; i++) {
        const Kernel *kernel = kernels->pdata[i];
        for (guint at = 0; at == 0 || (style->every_loop && at < kernel->loops->len); at++) {
            json_t *row = kernel_row(subject, kernel, style);
            if (at < kernel->loops->len)
                add_loop(row, kernel, kernel->loops->pdata[at], style);
            json_array_append_new(rows, row);
        }
    }
}

static char *describe(const Subject *subject) {
    const Variant *variant = subject->variant;
    g_autofree char *params = request_params_text(variant->template_name, variant->params);
    return g_strdup_printf("%s --shape %s --params %s", variant->op, subject->shape->text, params);
}

/* In aligned text each variant has a table of its own, under the options that select it. */
static gboolean print_variant(const Subject *subject, json_t *rows, GError **error) {
    g_autofree char *title = describe(subject);
    printf("%s%s\n", title, subject->is_default ? " (the default)" : "");
    if (!table_print(FORMAT_TABLE, COLUMNS, rows, error))
        return FALSE;
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row)
        if (json_object_get(row, "assembly"))
            printf("\n%s:\n%s", member_text(row, "kernel"), member_text(row, "assembly"));
    putchar('\n');
    return TRUE;
}

static gboolean report_failures(const GPtrArray *subjects, GError **error) {
    g_autoptr(GHashTable) failed = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < subjects->len; i++) {
        const Subject *subject = subjects->pdata[i];
        if (!subject->unit->failure || !g_hash_table_add(failed, subject->unit))
            continue;
        g_autofree char *title = describe(subject);
        fprintf(stderr, "%s: %s: %s\n", title, subject->program ? subject->program : "C",
                subject->unit->failure);
    }
    return g_hash_table_size(failed) == 0 ||
           cli_failure(error, "%u of the programs could not be inspected",
                       g_hash_table_size(failed));
}

gboolean findings_print(const GPtrArray *subjects, const FindingsStyle *style, GError **error) {
    json_auto_t *rows = json_array();
    for (guint i = 0; i < subjects->len; i++) {
        const Subject *subject = subjects->pdata[i];
        const gboolean continues = i + 1 < subjects->len &&
                                   ((Subject *)subjects->pdata[i + 1])->variant == subject->variant;
        add_rows(rows, subject, style);
        if (style->format != FORMAT_TABLE || continues)
            continue;
        if (!print_variant(subject, rows, error))
            return FALSE;
        json_array_clear(rows);
    }
    if (style->format == FORMAT_TABLE)
        printf("These are estimates from %s. Nothing was run or timed.\n", style->tools);
    const gboolean printed = style->format == FORMAT_TABLE
                                 ? table_flush(error)
                                 : table_print(style->format, COLUMNS, rows, error);
    return printed && report_failures(subjects, error);
}
