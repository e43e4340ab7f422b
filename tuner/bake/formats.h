/* What `bake --format` writes: the header itself, or a folder of sources around it. */
#ifndef TUNER_BAKE_FORMATS_H
#define TUNER_BAKE_FORMATS_H

#include "tuner/bake/bake.h"

typedef struct {
    const char *name;
    const char *default_path;
    /* For a folder, the module in generator/lua/bake/ whose `files` takes the header's text, the
     * names of its ops, the prefix, the selection and the layouts, and gives the text of each file
     * by its path. The header in a folder always has its usual names. */
    const char *module;
    gboolean takes_prefix;
    gboolean is_selective; /* the module's `calls` gives the one op and the choices that it needs */
} BakeFormat;

/* NULL names the default. Fails with a usage error. */
const BakeFormat *bake_format_find(const char *name, GError **error);

/* Adds the op and the choices that the format stands for to the user's. */
gboolean bake_format_select(const BakeFormat *format, Generator *generator, char ***ops,
                            char ***only, GError **error);

/* Replaces the format's files, all of them or none, and leaves others in a folder alone. */
gboolean bake_format_write(const BakeFormat *format, Generator *generator, const Baked *baked,
                           const char *prefix, json_t *selection, const char *path, GError **error);

#endif
