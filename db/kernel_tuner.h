/* Kernel Tuner's cache files, which are read by way of the T4 format. */
#ifndef DB_KERNEL_TUNER_H
#define DB_KERNEL_TUNER_H

#include <glib.h>
#include <jansson.h>

/* Makes JSON of what Python wrote: NaN and the infinities become null, and a cache that its run
 * left open is closed after its last whole entry. Lines keep their numbers. */
GString *kernel_tuner_mend(const GString *text);

gboolean kernel_tuner_is_cache(const json_t *file);

/* The same results as a T4 file, or NULL. */
json_t *kernel_tuner_as_t4(json_t *file, GError **error);

/* What a cache keeps as it grows, and what tells it from other caches. */
char *kernel_tuner_identity(json_t *file);

#endif
