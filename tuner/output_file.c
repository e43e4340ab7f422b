#include "tuner/output_file.h"

#include "tuner/table.h"

#include <gio/gfiledescriptorbased.h>
#include <gio/gio.h>
#include <glib/gstdio.h>
#include <unistd.h>

static gboolean holds_results(const char *path, const char *db) {
    GStatBuf output, input;
    if (g_stat(path, &output) != 0 || !S_ISREG(output.st_mode))
        return FALSE;
    if (g_stat(db, &input) == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
        return TRUE;
    char start[16] = {0};
    FILE *file = g_fopen(path, "rbe");
    const gboolean read = file && fread(start, sizeof start - 1, 1, file) == 1;
    if (file)
        fclose(file);
    return read && g_str_equal(start, "SQLite format 3");
}

gboolean output_file_write(const char *path, const char *db,
                           gboolean (*write)(void *data, GError **error), void *data,
                           GError **error) {
    if (!path || g_str_equal(path, "-"))
        return write(data, error) && table_flush(error);
    if (holds_results(path, db))
        return cli_failure(error, "%s is a database; give -o another file", path);

    const gboolean existed = g_file_test(path, G_FILE_TEST_EXISTS);
    g_autoptr(GFile) file = g_file_new_for_path(path);
    g_autoptr(GFileOutputStream) stream = g_file_replace(file, NULL, FALSE, 0, NULL, error);
    if (!stream)
        return FALSE;
    const int terminal = dup(STDOUT_FILENO);
    dup2(g_file_descriptor_based_get_fd(G_FILE_DESCRIPTOR_BASED(stream)), STDOUT_FILENO);
    gboolean ok = write(data, error);
    ok = table_flush(ok ? error : NULL) && ok;
    dup2(terminal, STDOUT_FILENO);
    close(terminal);

    /* A cancelled close leaves the old file in place. */
    g_autoptr(GCancellable) cancellable = g_cancellable_new();
    if (!ok)
        g_cancellable_cancel(cancellable);
    ok = g_output_stream_close(G_OUTPUT_STREAM(stream), cancellable, ok ? error : NULL) && ok;
    if (!ok && !existed)
        g_unlink(path);
    return ok;
}
