/* The variant that --shape and --params name, for the commands that look at one. */
#ifndef TUNER_COMMANDS_SHARED_CHOICE_H
#define TUNER_COMMANDS_SHARED_CHOICE_H

#include "generator/generator.h"

/* The default, or the point nearest to it among those that `narrow` (or NULL) leaves. */
Variant *choose_variant(Generator *generator, const Shape *shape, json_t *device,
                        const char *narrow, GError **error);

#endif
