#include "tuner/terminal/table.h"
#include "tuner/workload/workload.h"

/* Such as "n=100000,metric=ip|l2|cosine". */
static char *describe_fields(const Op *op) {
    GString *text = g_string_new(NULL);
    for (size_t index = 0; index < op->field_count; index++) {
        const OpField *field = &op->fields[index];
        g_autofree char *values =
            table_cell(field->choices ? field->choices : field->default_value, CELL_PLAIN);
        g_string_append_printf(text, "%s%s=%s", index ? "," : "", field->name,
                               g_strdelimit(values, " ", '|'));
    }
    return g_string_free(text, FALSE);
}

static json_t *describe_op(Generator *generator, const Op *op, GError **error) {
    g_autoptr(GPtrArray) shapes = generator_default_shapes(generator, op, error);
    json_auto_t *templates = shapes ? generator_call(generator, "candidates", "templates",
                                                     json_pack("[s]", op->name), error)
                                    : NULL;
    if (!templates)
        return NULL;
    json_t *texts = json_array();
    for (guint i = 0; i < shapes->len; i++)
        json_array_append_new(texts, json_string(((Shape *)shapes->pdata[i])->text));
    g_autofree char *shape = describe_fields(op);
    return json_pack("{sssssssOsOsOsosO}", "op", op->name, "summary", op->summary, "shape", shape,
                     "fields", op->json.fields, "tensors", op->json.tensors, "scalars",
                     op->json.scalars, "default_shapes", texts, "templates", templates);
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    static const Column columns[] = {{"op", "op", CELL_PLAIN},
                                     {"summary", "summary", CELL_PLAIN},
                                     {"shape", "shape fields and defaults", CELL_PLAIN},
                                     {"templates", "templates", CELL_PLAIN},
                                     {.key = "default_shapes"},
                                     {.key = "fields"},
                                     {.key = "tensors"},
                                     {.key = "scalars"},
                                     {0}};
    g_auto(CliOptions) options = {0};
    if (!cli_parse(command, argc, argv, NULL, CLI_FORMAT | CLI_TEMPLATES, &options, error))
        return FALSE;
    g_autoptr(Generator) generator = generator_new(options.templates, error);
    g_autoptr(GPtrArray) ops = generator ? workload_ops(generator, options.arguments, error) : NULL;
    if (!ops)
        return FALSE;
    json_auto_t *rows = json_array();
    for (guint i = 0; i < ops->len; i++)
        if (json_array_append_new(rows, describe_op(generator, ops->pdata[i], error)) != 0)
            return FALSE;
    return table_print(options.format, columns, rows, error);
}

const Command command_ops = {"ops", "[OP...]", "List what can be tuned, with its shape fields",
                             run};
