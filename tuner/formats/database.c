#include "tuner/formats/database.h"

#include "runtime/machine/folder.h"
#include "tuner/terminal/cli.h"

#include <errno.h>
#include <glib/gstdio.h>

Store *database_open(const char *path, GError **error) {
    g_autofree char *folder = g_path_get_dirname(path);
    folder_remove_drafts(folder);
    return store_open(path, STORE_WRITE, error);
}

static char *nearest_existing_folder(const char *path) {
    char *folder = g_path_get_dirname(path);
    if (g_file_test(folder, G_FILE_TEST_EXISTS) || g_str_equal(folder, path))
        return folder;
    g_autofree char *missing = folder;
    return nearest_existing_folder(missing);
}

static gboolean publish(const char *draft, const char *path, GError **error) {
    g_autofree char *folder = g_path_get_dirname(path), *log = g_strconcat(path, "-wal", NULL);
    /* The log of a database that was deleted after a kill would be applied to this one. */
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        g_unlink(log);
    if (g_mkdir_with_parents(folder, 0777) != 0)
        return cli_failure(error, "%s: cannot make its folder: %s", path, g_strerror(errno));
    g_autoptr(GFile) from = g_file_new_for_path(draft), to = g_file_new_for_path(path);
    return g_file_move(from, to, G_FILE_COPY_NONE, NULL, NULL, NULL, error);
}

/* Takes over `store`, which may be NULL. */
static gboolean change_and_close(Store *store, StoreChange *change, void *data, GError **error) {
    const gboolean ok = store && store_change(store, change, data, error);
    store_close(store);
    return ok;
}

gboolean database_update(const char *path, StoreChange *change, void *data, GError **error) {
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return change_and_close(database_open(path, error), change, data, error);
    g_autofree char *parent = nearest_existing_folder(path);
    g_autoptr(Folder) folder = folder_new_draft(parent);
    if (!folder)
        return cli_failure(error, "%s: cannot write in %s: %s", path, parent, g_strerror(errno));
    g_autofree char *draft = g_build_filename(folder->path, "draft", NULL);
    return change_and_close(store_open_draft(draft, path, error), change, data, error) &&
           publish(draft, path, error);
}
