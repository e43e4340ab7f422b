/* The project's parsers, each followed by what uses its result. They write files in the current
 * folder. */
#ifndef TESTS_FUZZ_PARSERS_H
#define TESTS_FUZZ_PARSERS_H

#include <glib.h>

typedef struct {
    const char *name;
    /* Returns whether it accepted the bytes, which end with an uncounted zero. */
    gboolean (*parse)(const char *bytes, size_t size, GError **error);
    gboolean has_literals; /* whether the input is JSON or Lua */
} Parser;

/* The last has no name. */
extern const Parser parsers[];

#endif
