#include "runtime/machine/json.h"
#include "tuner/commands/shared/choice.h"
#include "tuner/formats/output.h"
#include "tuner/terminal/table.h"
#include "tuner/workload/requests.h"
#include "tuner/workload/target.h"

#include <errno.h>
#include <stdio.h>

/* Says in the text what each -D among the options says to the compiler. */
static void append_definitions(GString *text, const char *options) {
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(options, NULL, &words, NULL))
        return;
    for (char **word = words; *word; word++) {
        if (!g_str_has_prefix(*word, "-D"))
            continue;
        const char *macro = (*word)[2] || !word[1] ? *word + 2 : *++word;
        const int length = (int)strcspn(macro, "=");
        g_string_append_printf(text, "#ifndef %.*s\n#define %.*s %s\n#endif\n",
                               (int)strcspn(macro, "(="), macro, length, macro,
                               macro[length] ? macro + length + 1 : "1");
    }
}

static char *program_file_text(const Variant *variant, const Program *program) {
    g_autofree char *params = request_params_text(variant->template_name, variant->params);
    g_autofree char *title = table_text(params);
    g_autofree char *options = g_strstrip(table_text(program->options));
    GString *text = g_string_new(NULL);
    g_string_printf(text, "// The program `%s` of %s with %s.\n// Build options: %s\n",
                    program->name, variant->op, title, *options ? options : "none");
    append_definitions(text, program->options);
    g_string_append_printf(text, "\n%s", program->text);
    return g_string_free(text, FALSE);
}

/* Adds the path of each file to `paths`. */
static gboolean write_programs(const Variant *variant, const GPtrArray *programs,
                               const char *folder, json_t *paths, GError **error) {
    if (programs->len == 0)
        return cli_usage_error(error,
                               "the template %s/%s of %s has no OpenCL program; --opencl needs a "
                               "--target such as opencl or mali-g610",
                               variant->backend, variant->template_name, variant->op);
    if (g_mkdir_with_parents(folder, 0777) != 0)
        return cli_failure(error, "cannot make the folder '%s': %s", folder, g_strerror(errno));
    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
    g_autofree OutputFile *files = g_new0(OutputFile, programs->len);
    for (guint i = 0; i < programs->len; i++) {
        const Program *program = programs->pdata[i];
        g_autofree char *name = g_strdup_printf("%s-%s.cl", variant->op, program->name);
        char *path = g_build_filename(folder, name, NULL);
        char *text = program_file_text(variant, program);
        g_ptr_array_add(strings, path);
        g_ptr_array_add(strings, text);
        files[i] = (OutputFile){.path = path, .body = text, .body_size = strlen(text)};
        json_array_append_new(paths, text_to_json(path));
    }
    return output_replace_all(files, programs->len, error);
}

/* `paths` (or NULL) are those of its programs' files, which plain text has in place of the source.
 */
static gboolean print_variant(OutputFormat format, const Variant *variant, json_t *paths,
                              GError **error) {
    const Column columns[] = {{.key = "op"},
                              {.key = "template"},
                              {.key = "backend"},
                              {.key = "params"},
                              {.key = "variant"},
                              {.key = "layout"},
                              {.key = "layout_text"},
                              {.key = "text"},
                              {.key = paths ? "files" : NULL},
                              {0}};
    if (format == FORMAT_TABLE) {
        for (size_t i = 0; i < json_array_size(paths); i++)
            puts(json_string_value(json_array_get(paths, i)));
        if (!paths && variant->layout_text)
            printf("%s\n", variant->layout_text);
        if (!paths)
            fputs(variant->text, stdout);
        return table_flush(error);
    }
    json_auto_t *rows =
        json_pack("[{sssssssOssss?ss?sssO*}]", "op", variant->op, "template",
                  variant->template_name, "backend", variant->backend, "params", variant->params,
                  "variant", variant->hash, "layout", variant->layout_name, "layout_text",
                  variant->layout_text, "text", variant->text, "files", paths);
    return table_print(format, columns, rows, error);
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_autofree char *target = NULL;
    g_autofree char *driver = NULL;
    g_autofree char *folder = NULL;
    g_auto(GStrv) fields = NULL;
    g_auto(GStrv) params = NULL;
    const GOptionEntry own[] = {
        {"target", 0, 0, G_OPTION_ARG_STRING, &target, "Whose variant (default: cpu)", "TARGET"},
        {"driver", 0, 0, G_OPTION_ARG_STRING, &driver, "Which of an absent device's drivers",
         "NAME"},
        {"shape", 0, 0, G_OPTION_ARG_STRING_ARRAY, &fields, "The shape that it is for", "F=V,..."},
        {"params", 0, 0, G_OPTION_ARG_STRING_ARRAY, &params,
         "Its template and parameters; the rest are as in the default", "P=V,..."},
        {"opencl", 0, 0, G_OPTION_ARG_FILENAME, &folder,
         "Write its OpenCL programs as files in this folder", "DIR"},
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
        shape ? target_facts(generator, &remote, target ? target : "cpu", driver, error) : NULL;
    g_autoptr(Variant) variant =
        device ? choose_variant(generator, shape, device, narrow, error) : NULL;
    if (!variant || !folder)
        return variant && print_variant(options.format, variant, NULL, error);
    g_autoptr(GPtrArray) programs = generator_programs(generator, shape, device, variant, error);
    json_auto_t *paths = json_array();
    return programs && write_programs(variant, programs, folder, paths, error) &&
           print_variant(options.format, variant, paths, error);
}

const Command command_show = {"show", "OP", "Print a variant's source", run};
