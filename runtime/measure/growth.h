/* Brings an index's layout to a problem's rows by way of `update`, as a handle's changes would. */
#ifndef RUNTIME_MEASURE_GROWTH_H
#define RUNTIME_MEASURE_GROWTH_H

#include "runtime/measure/operands.h"

/* As operands_prepare. It also rejects a layout that does not give the very same rows back. */
gboolean growth_prepare(const Operands *given, const Problem *problem, const VariantEntry *variant,
                        void **prepared, GError **error);

#endif
