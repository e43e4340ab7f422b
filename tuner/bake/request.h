/* What `tune run` is asked for: an op, its shape, and the files of its tensors and its handle. */
#ifndef TUNER_BAKE_REQUEST_H
#define TUNER_BAKE_REQUEST_H

#include "generator/generator.h"
#include "runtime/header/dispatch/catalog.h"
#include "tuner/formats/arrays.h"

/* As the command line names them. Any may be NULL. The lists end with NULL. */
typedef struct {
    char **inputs, **outputs;
    char *load, *save;    /* a saved handle */
    char **add, **remove; /* rows and ids, for an index */
} CallFiles;

typedef struct {
    const Op *op;
    const CallFiles *files;
    gboolean runs;   /* else it only prepares, changes or saves a handle */
    Shape *shape;    /* the defaults, under what the user gave and what the files say of choices */
    json_t *given;   /* the names of the fields that the user gave */
    json_t *scalars; /* their values, in the op's order */
    Array *inputs[TUNED_MAX_TENSORS]; /* by tensor; NULL for an output or one that has no file */
    char *outputs[TUNED_MAX_TENSORS]; /* paths, likewise */
    GPtrArray *added, *removed;       /* Array */
} Call;

void call_clear(Call *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Call, call_clear)

/* Fills a zeroed request, which borrows `files`, and reads its arrays. `text` (or NULL) gives
 * fields and scalars. */
gboolean call_load(Call *request, Generator *generator, const Op *op, const char *text,
                   const CallFiles *files, GError **error);

#endif
