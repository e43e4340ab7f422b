/* Compiled libraries, kept in the user's cache folder so that `tune run` compiles each once. */
#ifndef TUNER_BAKE_LIBRARY_CACHE_H
#define TUNER_BAKE_LIBRARY_CACHE_H

#include <glib.h>

/* Loads `source`, which follows fragment.h, and returns the address of `symbol` in it. The library
 * stays loaded. `cc` may be NULL. */
void *library_cache_load(const char *cc, const char *source, const char *symbol, GError **error);

#endif
