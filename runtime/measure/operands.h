/* The tensors that a variant is called with: a problem's own, or copies placed elsewhere. */
#ifndef RUNTIME_MEASURE_OPERANDS_H
#define RUNTIME_MEASURE_OPERANDS_H

#include "runtime/measure/problem.h"

enum { OUTPUT_ROLES = 1 << TUNED_ROLE_OUT | 1 << TUNED_ROLE_INOUT };

typedef enum {
    PLACE_OWN,     /* the problem's own tensors */
    PLACE_ALIGNED, /* copies on the host */
    PLACE_AT_END,
    PLACE_AT_START,
    PLACE_DEVICE, /* copies on the device, at an offset that keeps their alignment */
    PLACE_DEVICE_UNALIGNED
} Placement;

typedef struct {
    Placement placement;
    tuned_tensor tensors[TUNED_MAX_TENSORS]; /* zero for those of the other stage */
    unsigned owned;                          /* bit i is set if tensor i has memory of its own */
} Operands;

/* The tensors of one stage, with the inputs copied in. */
Operands *operands_new(const Problem *problem, tuned_stage stage, Placement placement,
                       GError **error);
void operands_free(Operands *operands);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Operands, operands_free)

/* Copy the tensors whose role is in the set (of 1 << role) from the problem, and to it. */
gboolean operands_write(const Operands *operands, const Problem *problem, unsigned roles,
                        GError **error);
gboolean operands_read(const Operands *operands, const Problem *problem, GError **error);

/* A call on these tensors. */
tuned_call operands_call(const Operands *operands, const Problem *problem, void *prepared);

/* Runs the variant's prepare; *prepared stays NULL for an op without one. */
gboolean operands_prepare(const Operands *operands, const Problem *problem,
                          const VariantEntry *variant, gboolean may_borrow, void **prepared,
                          GError **error);

/* The prepared tensors, as the variant's `recover` gives them back. */
Operands *operands_recover(const Problem *problem, const VariantEntry *variant, void *prepared,
                           GError **error);

/* Runs the variant once on poisoned outputs and fresh scratch, and has the result verified.
 * *milliseconds (or NULL) gets the length of the call. */
gboolean operands_try(const Operands *operands, Problem *problem, const VariantEntry *variant,
                      void *prepared, double seconds, double *milliseconds, GError **error);

#endif
