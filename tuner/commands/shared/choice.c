#include "tuner/commands/shared/choice.h"

Variant *choose_variant(Generator *generator, const Shape *shape, json_t *device,
                        const char *narrow, GError **error) {
    if (!narrow)
        return generator_default_variant(generator, shape, device, error);
    g_autoptr(GPtrArray) spaces = generator_spaces(generator, shape, device, narrow, FALSE, error);
    if (!spaces)
        return NULL;
    const Space *space = spaces->pdata[0];
    return generator_variant(generator, shape, device, space->template_name,
                             json_array_get(space->starts, 0), error);
}
