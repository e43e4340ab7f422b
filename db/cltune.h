/* The JSON results of CLTune and of CLBlast's tuners, which are read by way of the T4 format. */
#ifndef DB_CLTUNE_H
#define DB_CLTUNE_H

#include <glib.h>
#include <jansson.h>

gboolean cltune_is_results(const json_t *file);

/* The same results as a T4 file, or NULL. */
json_t *cltune_as_t4(json_t *file, GError **error);

#endif
