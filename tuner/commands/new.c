#include "generator/generator.h"
#include "runtime/machine/folder.h"
#include "tuner/formats/json_file.h"
#include "tuner/terminal/cli.h"
#include "tuner/terminal/table.h"

#include <errno.h>
#include <gio/gio.h>
#include <glib/gstdio.h>

static gboolean write_files(const char *folder, json_t *files, GError **error) {
    const char *name;
    json_t *text;
    json_object_foreach (files, name, text) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *parent = g_path_get_dirname(path);
        if (g_mkdir_with_parents(parent, 0777) != 0)
            return cli_failure(error, "cannot make %s: %s", parent, g_strerror(errno));
        if (!g_file_set_contents(path, json_string_value(text), (gssize)json_string_length(text),
                                 error))
            return FALSE;
    }
    return TRUE;
}

/* The folder appears whole or not at all. */
static gboolean write_folder(const char *name, json_t *files, GError **error) {
    g_autoptr(Folder) drafts = folder_new_draft(".");
    if (!drafts || g_file_test(name, G_FILE_TEST_EXISTS))
        return cli_failure(error, "cannot make the folder %s: %s", name,
                           g_strerror(drafts ? EEXIST : errno));
    g_autofree char *draft = g_build_filename(drafts->path, "draft", NULL);
    g_autoptr(GFile) from = g_file_new_for_path(draft), to = g_file_new_for_path(name);
    return write_files(draft, files, error) &&
           g_file_move(from, to, G_FILE_COPY_NONE, NULL, NULL, NULL, error);
}

static gboolean start_afresh(Generator *generator, const char *name, GError **error) {
    json_auto_t *files =
        generator_call(generator, "starter", "files", json_pack("[s]", name), error);
    if (!files || !write_folder(name, files, error))
        return FALSE;
    g_printerr("Wrote %s/: op.lua, reference.c, and a template in each of simd/ and opencl/. Try\n"
               "  tune check --templates %s --target cpu %s\n"
               "  tune --templates %s --target cpu %s --budget 10s\n",
               name, name, name, name, name);
    return TRUE;
}

static json_t *convert(Generator *generator, const char *name, const char *path, GError **error) {
    json_auto_t *problem = json_file_read(path, error);
    if (!problem)
        return NULL;
    json_auto_t *space =
        generator_call(generator, "t1", "describe", json_pack("[O]", problem), error);
    if (space)
        g_printerr("%s\n", json_string_value(space));
    json_t *op = space ? generator_call(generator, "t1", "convert",
                                        json_pack("[Oss]", problem, path, name), error)
                       : NULL;
    if (!op && (*error)->domain == GENERATOR_ERROR) {
        g_autofree char *cause = table_text((*error)->message); /* it quotes the file */
        g_clear_error(error);
        cli_failure(error, "%s: %s", path, cause);
    }
    return op;
}

static gboolean start_from(Generator *generator, char *name, const char *path, GError **error) {
    json_auto_t *op = convert(generator, name, path, error);
    if (!op || !write_folder(name, json_object_get(op, "files"), error))
        return FALSE;
    size_t index;
    json_t *note;
    json_array_foreach (json_object_get(op, "notes"), index, note) {
        g_autofree char *line = table_text(json_string_value(note));
        g_printerr("%s\n", line);
    }
    g_autoptr(Generator) reader = generator_new((char *[]){name, NULL}, error);
    if (!reader || !generator_op(reader, name, error)) {
        g_prefix_error(error, "%s/op.lua is written, but you must mend it: ", name);
        return FALSE;
    }
    g_printerr("Wrote %s/op.lua. Try\n  tune --templates %s --target %s %s%s\n", name, name,
               json_string_value(json_object_get(op, "target")), name,
               json_string_value(json_object_get(op, "budget")));
    return TRUE;
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_autofree char *from = NULL;
    const GOptionEntry entries[] = {{"from", 0, 0, G_OPTION_ARG_FILENAME, &from,
                                     "Make it of a problem in the T1 format", "FILE"},
                                    {0}};
    g_auto(CliOptions) options = {0};
    if (!cli_parse(command, argc, argv, entries, 0, &options, error))
        return FALSE;
    if (options.argument_count != 1)
        return cli_usage_error(error, "give the new op a name, as in `tune new blur%s`",
                               from ? " --from problem.json" : "");
    char *name = options.arguments[0];
    if (!from && g_str_has_suffix(name, ".json"))
        return cli_usage_error(error, "for a T1 problem, write `tune new NAME --from %s`", name);
    g_autoptr(Generator) generator = generator_new(NULL, error);
    return generator &&
           (from ? start_from(generator, name, from, error) : start_afresh(generator, name, error));
}

const Command command_new = {"new", "NAME", "Start an op of your own in ./NAME", run};
