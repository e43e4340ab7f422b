/* Writing a file that the user named. */
#ifndef TUNER_OUTPUT_H
#define TUNER_OUTPUT_H

#include <glib.h>

/* Replaces the file, or the one that it links to, with `head` and then `body`, whole or not at all.
 * A device or pipe is simply written to. */
gboolean output_replace(const char *path, const void *head, size_t head_size, const void *body,
                        size_t body_size, GError **error);

/* The same for what `print` writes to stdout, where it stays if `path` is NULL or "-". Refuses to
 * replace the results in `db`, or any SQLite file. */
gboolean output_print(const char *path, const char *db,
                      gboolean (*print)(void *data, GError **error), void *data, GError **error);

gboolean output_is_same_file(const char *a, const char *b);

#endif
