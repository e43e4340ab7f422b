/* Says what the target's compiler makes of variants, and runs none of them. */
#include "runtime/machine/folder.h"
#include "runtime/machine/json.h"
#include "tuner/commands/shared/choice.h"
#include "tuner/inspect/findings.h"
#include "tuner/workload/target.h"
#include "tuner/workload/workload.h"

typedef struct {
    char **shapes, **narrowings;
    gboolean starts;
} Selection;

/* The given shapes. Else each op's usual one, or with --starts all that the profile tunes. */
static GPtrArray *list_shapes(Generator *generator, const Profile *profile, char **names,
                              const Selection *selection, GError **error) {
    g_autoptr(GPtrArray) ops = workload_ops(generator, names, error);
    g_autoptr(GPtrArray) workload = workload_new();
    if (!ops || !workload_add_shapes(workload, generator, ops, selection->shapes, error))
        return NULL;
    for (guint i = 0; i < ops->len && !selection->shapes; i++) {
        if (selection->starts) {
            g_autoptr(GPtrArray) shapes = target_shapes(generator, profile, ops->pdata[i], error);
            if (!shapes)
                return NULL;
            for (guint at = 0; at < shapes->len; at++)
                workload_add(workload, shapes->pdata[at], 0);
        } else {
            g_autoptr(Shape) shape = generator_shape(generator, ops->pdata[i], "", error);
            if (!shape)
                return NULL;
            workload_add(workload, shape, 0);
        }
    }
    return g_steal_pointer(&workload);
}

static gboolean add_variants(Subjects *subjects, Shape *shape, const Selection *selection,
                             GError **error) {
    const guint count = selection->narrowings ? g_strv_length(selection->narrowings) : 1;
    for (guint i = 0; i < count; i++) {
        const char *narrow = selection->narrowings ? selection->narrowings[i] : NULL;
        g_autoptr(Variant) variant =
            choose_variant(subjects->generator, shape, subjects->device, narrow, error);
        if (!variant || !subjects_add(subjects, shape, variant, !narrow, error) ||
            (selection->starts && !subjects_add_starts(subjects, shape, narrow, error)))
            return FALSE;
    }
    return TRUE;
}

/* The device itself if it is here under the inspector's driver, and else its stand-in. */
static json_t *find_device(Generator *generator, const Profile *profile, gboolean *is_native,
                           GError **error) {
    const char *driver = json_string_value(json_object_get(profile->inspector, "driver"));
    const WorkerOptions local = {0};
    json_auto_t *found = target_facts(generator, &local, profile->name, NULL, error);
    if (!found || !driver)
        return g_steal_pointer(&found);
    json_t *stand_in = target_stand_in(generator, profile->name, driver, error);
    const gboolean is_here = json_object_get(found, "index") != NULL;
    *is_native = stand_in && is_here &&
                 g_str_equal(member_text(found, "platform"), member_text(stand_in, "platform"));
    if (!*is_native)
        return stand_in;
    json_decref(stand_in);
    return g_steal_pointer(&found);
}

static gboolean inspect(Inspection *inspection, const Subjects *subjects, FindingsStyle style,
                        GError **error) {
    g_autoptr(Folder) folder = folder_new(error);
    if (!folder)
        return FALSE;
    inspection->folder = folder->path;
    inspection->units = subjects->units;
    const gboolean is_mesa = g_str_equal(member_text(inspection->settings, "tool"), "mesa");
    const gboolean done = (is_mesa ? inspect_with_mesa : inspect_with_mca)(inspection, error);
    g_autofree char *tools = inspection->tools;
    style.tools = tools;
    return done && findings_print(subjects->all, &style, error);
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_autofree char *target = NULL;
    g_autofree char *cc = NULL;
    g_auto(GStrv) shapes = NULL;
    g_auto(GStrv) narrowings = NULL;
    gboolean starts = FALSE;
    FindingsStyle style = {0};
    const GOptionEntry entries[] = {
        {"target", 0, 0, G_OPTION_ARG_STRING, &target, "Whose variants and compiler", "TARGET"},
        {"shape", 0, 0, G_OPTION_ARG_STRING_ARRAY, &shapes, "The shape that they are for; repeats",
         "F=V,..."},
        {"params", 0, 0, G_OPTION_ARG_STRING_ARRAY, &narrowings,
         "A template and parameters, with the rest as in the default; repeats", "P=V,..."},
        {"starts", 0, 0, G_OPTION_ARG_NONE, &starts,
         "Add the starting points, for all the target's shapes unless some are given", NULL},
        {"loops", 0, 0, G_OPTION_ARG_NONE, &style.every_loop,
         "List every innermost loop, not only the hottest", NULL},
        {"assembly", 0, 0, G_OPTION_ARG_NONE, &style.assembly,
         "Print the instructions of those loops", NULL},
        {"cc", 0, 0, G_OPTION_ARG_FILENAME, &cc, "The C compiler for arm64", "COMMAND"},
        {0}};
    g_auto(CliOptions) options = {0};
    if (!cli_parse(command, argc, argv, entries, CLI_FORMAT | CLI_TEMPLATES, &options, error))
        return FALSE;
    if (!target)
        return cli_usage_error(error, "give a --target, such as mali-g610 or rk3588-cpu");
    if (options.argument_count == 0 && !starts)
        return cli_usage_error(error,
                               "name an op, or give --starts for all; `tune ops` lists them");
    style.format = options.format;

    g_autoptr(Generator) generator = generator_new(options.templates, error);
    g_autoptr(Profile) profile = generator ? target_profile(generator, target, error) : NULL;
    if (!profile)
        return FALSE;
    if (!profile->inspector)
        return cli_usage_error(
            error,
            "the target '%s' has no `inspector` in its profile, as mali-g610 and rk3588-cpu do",
            target);
    const Selection selection = {shapes, narrowings, starts};
    Inspection inspection = {.settings = profile->inspector, .cc = cc};
    g_autoptr(GPtrArray) workload =
        list_shapes(generator, profile, options.arguments, &selection, error);
    json_auto_t *device =
        workload ? find_device(generator, profile, &inspection.is_native, error) : NULL;
    if (!device)
        return FALSE;
    g_auto(Subjects) subjects = subjects_empty(generator, device);
    for (guint i = 0; i < workload->len; i++)
        if (!add_variants(&subjects, ((WorkItem *)workload->pdata[i])->shape, &selection, error))
            return FALSE;
    if (subjects.units->len == 0)
        return cli_failure(error,
                           "there is nothing to inspect: no shape, or no variant with a `program`");
    return inspect(&inspection, &subjects, style, error);
}

const Command command_inspect = {"inspect", "OP... --target TARGET",
                                 "Estimate how well a variant compiles for a target", run};
