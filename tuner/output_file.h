/* Writes a command's output to a file that appears whole or not at all, or to stdout. */
#ifndef TUNER_OUTPUT_FILE_H
#define TUNER_OUTPUT_FILE_H

#include <glib.h>

/* `write` prints to stdout, which leads to `path` unless that is NULL or "-". Refuses to replace
 * the database `db`, or any other SQLite file. */
gboolean output_file_write(const char *path, const char *db,
                           gboolean (*write)(void *data, GError **error), void *data,
                           GError **error);

#endif
