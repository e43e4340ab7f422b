#include "generator/generator.h"
#include "runtime/machine/folder.h"
#include "tuner/terminal/cli.h"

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
        if (!g_file_set_contents(path, json_string_value(text), -1, error))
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

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_auto(CliOptions) options = {0};
    if (!cli_parse(command, argc, argv, NULL, 0, &options, error))
        return FALSE;
    if (options.argument_count != 1)
        return cli_usage_error(error, "give the new op a name, as in `tune new blur`");
    const char *name = options.arguments[0];
    g_autoptr(Generator) generator = generator_new(NULL, error);
    json_auto_t *files =
        generator ? generator_call(generator, "starter", "files", json_pack("[s]", name), error)
                  : NULL;
    if (!files || !write_folder(name, files, error))
        return FALSE;
    g_printerr("Wrote %s/: op.lua, reference.c, and a template in each of simd/ and opencl/. Try\n"
               "  tune check --templates %s --target cpu %s\n"
               "  tune --templates %s --target cpu %s --budget 10s\n",
               name, name, name, name, name);
    return TRUE;
}

const Command command_new = {"new", "NAME", "Start an op of your own in ./NAME", run};
