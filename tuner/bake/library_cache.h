/* Libraries and their sources, kept in the user's cache folder so that `tune run` makes each once.
 */
#ifndef TUNER_BAKE_LIBRARY_CACHE_H
#define TUNER_BAKE_LIBRARY_CACHE_H

#include <glib.h>
#include <jansson.h>

/* What this program baked from `inputs` before, or NULL. They must be all that it read, apart from
 * its built-in files. */
json_t *library_cache_recall_source(const json_t *inputs);
void library_cache_keep_source(const json_t *inputs, const json_t *baked);

/* Loads `source`, which follows fragment.h, and returns the address of `symbol` in it. The library
 * stays loaded. `cc` may be NULL. */
void *library_cache_load(const char *cc, const char *source, const char *symbol, GError **error);

#endif
