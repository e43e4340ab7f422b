/* The variants to inspect, and the texts to build for them. */
#ifndef TUNER_INSPECT_SUBJECTS_H
#define TUNER_INSPECT_SUBJECTS_H

#include "generator/generator.h"
#include "tuner/inspect/inspector.h"

/* One text of one variant. */
typedef struct {
    Shape *shape;
    Variant *variant;
    gboolean is_default; /* of that shape */
    char *program;       /* its name, or NULL for C */
    Unit *unit;
} Subject;

typedef struct {
    Generator *generator; /* this and the next are borrowed */
    json_t *device;
    GPtrArray *all;   /* Subject *, with those of a variant together */
    GPtrArray *units; /* Unit *, each text once */
} Subjects;

Subjects subjects_empty(Generator *generator, json_t *device);
void subjects_clear(Subjects *subjects);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subjects, subjects_clear)

gboolean subjects_add(Subjects *subjects, Shape *shape, Variant *variant, gboolean is_default,
                      GError **error);

/* Adds the starting points of the shape's spaces that are not yet among the subjects. `narrow` is
 * as for generator_spaces. */
gboolean subjects_add_starts(Subjects *subjects, Shape *shape, const char *narrow, GError **error);

#endif
