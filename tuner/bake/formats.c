#include "tuner/bake/formats.h"

#include "tuner/formats/output.h"
#include "tuner/terminal/table.h"

#include <errno.h>
#include <stdio.h>

#define BAKED_MARK ".baked"

static const BakeFormat formats[] = {
    {.name = "c", .default_path = "tuned.h", .takes_prefix = TRUE},
    {.name = "python", .default_path = "tuned-python", .module = "python", .takes_prefix = TRUE},
    {.name = "ggml", .default_path = "ggml-tuned", .module = "ggml", .is_selective = TRUE},
};

const BakeFormat *bake_format_find(const char *name, GError **error) {
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (!name || g_str_equal(name, formats[i].name))
            return &formats[i];
        g_string_append_printf(names, "%s%s", i ? ", " : "", formats[i].name);
    }
    cli_usage_error(error, "--format %s: the formats are %s", name, names->str);
    return NULL;
}

static void append_word(char ***list, const char *word) {
    const guint count = *list ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, count + 2);
    (*list)[count] = g_strdup(word);
    (*list)[count + 1] = NULL;
}

gboolean bake_format_select(const BakeFormat *format, Generator *generator, char ***ops,
                            char ***only, GError **error) {
    if (!format->is_selective)
        return TRUE;
    json_auto_t *calls = generator_call(generator, format->module, "calls", json_array(), error);
    if (!calls)
        return FALSE;
    const char *own = json_string_value(json_object_get(calls, "op"));
    for (char **op = *ops; *op; op++)
        if (!g_str_equal(*op, own))
            return cli_usage_error(error, "--format %s takes only %s, not %s", format->name, own,
                                   *op);
    if (!**ops)
        append_word(ops, own);
    append_word(only, json_string_value(json_object_get(calls, "only")));
    return TRUE;
}

static gboolean has_text(const char *path, const char *text) {
    g_autofree char *present = NULL;
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
           g_file_get_contents(path, &present, NULL, NULL) && g_str_equal(present, text);
}

/* A folder that was not baked may be a project whose build files have the same names as ours. */
static gboolean check_folder(const char *folder, json_t *files, GError **error) {
    const char *name, *clash = NULL;
    json_t *text;
    json_object_foreach (files, name, text) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            continue;
        if (g_str_equal(name, BAKED_MARK))
            return TRUE;
        clash = name;
    }
    return !clash || cli_failure(error,
                                 "%s has a %s that `tune bake` did not write\n"
                                 "Give -o a folder of its own.",
                                 folder, clash);
}

/* Files that would not change keep their times, so a build does not compile them again. */
static gboolean write_folder(const char *folder, json_t *files, GError **error) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) changed = g_array_new(FALSE, FALSE, sizeof(OutputFile));
    const char *name;
    json_t *text;
    json_object_foreach (files, name, text) {
        char *path = g_build_filename(folder, name, NULL);
        g_ptr_array_add(paths, path);
        g_autofree char *parent = g_path_get_dirname(path);
        if (g_mkdir_with_parents(parent, 0777) != 0)
            return cli_failure(error, "cannot make the folder %s: %s", parent, g_strerror(errno));
        const OutputFile file = {
            .path = path, .body = json_string_value(text), .body_size = json_string_length(text)};
        if (!has_text(path, file.body))
            g_array_append_val(changed, file);
    }
    return changed->len == 0 ||
           output_replace_all((const OutputFile *)changed->data, changed->len, error);
}

gboolean bake_format_write(const BakeFormat *format, Generator *generator, const Baked *baked,
                           const char *prefix, json_t *selection, const char *path,
                           GError **error) {
    if (format->module) {
        json_auto_t *files =
            generator_call(generator, format->module, "files",
                           json_pack("[OOsOO]", json_object_get(baked->record, "text"),
                                     json_object_get(baked->record, "ops"), prefix, selection,
                                     json_object_get(baked->record, "layouts")),
                           error);
        if (!files)
            return FALSE;
        json_object_set_new(files, BAKED_MARK,
                            json_string("`tune bake` wrote this folder, and may do so again.\n"));
        return check_folder(path, files, error) && write_folder(path, files, error);
    }
    if (g_str_equal(path, "-")) {
        fputs(baked->text, stdout);
        return table_flush(error);
    }
    const OutputFile file = {.path = path, .body = baked->text, .body_size = strlen(baked->text)};
    return output_replace_all(&file, 1, error);
}
