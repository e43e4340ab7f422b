#include "tuner/terminal/table.h"
#include "tuner/workload/target.h"

#include <stdio.h>

/* The facts of the target's device, or of its profile's stand-in where the device is absent. */
static json_t *find_device(Generator *generator, const WorkerOptions *remote, const char *name,
                           GError **error) {
    g_autoptr(Profile) profile = target_profile(generator, name, error);
    g_autoptr(Worker) worker = profile ? worker_new(remote, error) : NULL;
    if (!worker)
        return NULL;
    g_autoptr(Target) target = target_resolve(generator, worker, name, error);
    if (target)
        return json_incref(target->device.json);
    json_t *stand_in = json_array_get(target_stand_ins(profile, *error), 0);
    if (stand_in)
        g_clear_error(error);
    return json_incref(stand_in);
}

/* The default, or the point nearest to it among those that `narrow` leaves. */
static Variant *choose_variant(Generator *generator, const Shape *shape, json_t *device,
                               const char *narrow, GError **error) {
    if (!narrow)
        return generator_default_variant(generator, shape, device, error);
    g_autoptr(GPtrArray) spaces = generator_spaces(generator, shape, device, narrow, FALSE, error);
    if (!spaces)
        return NULL;
    const Space *space = spaces->pdata[0];
    return generator_variant(generator, shape, device, space->template_name,
                             json_array_get(space->starts, 0), error);
}

static gboolean print_variant(OutputFormat format, const Variant *variant, GError **error) {
    static const Column columns[] = {
        {.key = "op"},          {.key = "template"}, {.key = "backend"},
        {.key = "params"},      {.key = "variant"},  {.key = "layout"},
        {.key = "layout_text"}, {.key = "text"},     {0}};
    if (format == FORMAT_TABLE) {
        if (variant->layout_text)
            printf("%s\n", variant->layout_text);
        fputs(variant->text, stdout);
        return table_flush(error);
    }
    json_auto_t *rows = json_pack(
        "[{sssssssOssss?ss?ss}]", "op", variant->op, "template", variant->template_name, "backend",
        variant->backend, "params", variant->params, "variant", variant->hash, "layout",
        variant->layout_name, "layout_text", variant->layout_text, "text", variant->text);
    return table_print(format, columns, rows, error);
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_autofree char *target = NULL;
    g_auto(GStrv) fields = NULL;
    g_auto(GStrv) params = NULL;
    const GOptionEntry own[] = {
        {"target", 0, 0, G_OPTION_ARG_STRING, &target, "Whose variant (default: cpu)", "TARGET"},
        {"shape", 0, 0, G_OPTION_ARG_STRING_ARRAY, &fields, "The shape that it is for", "F=V,..."},
        {"params", 0, 0, G_OPTION_ARG_STRING_ARRAY, &params,
         "Its template and parameters; the rest are as in the default", "P=V,..."},
        {0}};
    g_auto(WorkerOptions) remote = {0};
    g_autofree GOptionEntry *entries = worker_option_entries(&remote, own);
    g_auto(CliOptions) options = {0};
    if (!cli_parse(command, argc, argv, entries, CLI_FORMAT | CLI_TEMPLATES, &options, error))
        return FALSE;
    if (options.argument_count != 1)
        return cli_usage_error(error, "name one op; `tune ops` lists them");

    g_autofree char *shape_text = fields ? g_strjoinv(",", fields) : NULL;
    g_autofree char *narrow = params ? g_strjoinv(",", params) : NULL;
    g_autoptr(Generator) generator = generator_new(options.templates, error);
    g_autoptr(Shape) shape = generator ? generator_op_shape(generator, options.arguments[0],
                                                            shape_text ? shape_text : "", error)
                                       : NULL;
    json_auto_t *device =
        shape ? find_device(generator, &remote, target ? target : "cpu", error) : NULL;
    g_autoptr(Variant) variant =
        device ? choose_variant(generator, shape, device, narrow, error) : NULL;
    return variant && print_variant(options.format, variant, error);
}

const Command command_show = {"show", "OP", "Print a variant's source", run};
