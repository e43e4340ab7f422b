/* Recognising a call like one that has passed its checks and run on the host: the same arguments,
 * types and dims, at any addresses. All of it is inlined where the op is a constant. */
#ifndef TUNED_SHORTCUT_H
#define TUNED_SHORTCUT_H

#include "runtime/header/dispatch/catalog.h"
#include "runtime/header/os/context.h"
#include "runtime/header/tensor/tensor.h"

#define TUNED_SHORTCUT_BITS 6
#define TUNED_SHORTCUT_RANK 4
#define TUNED_UNROLLED _Pragma("GCC unroll 32")

typedef struct tuned_outline {
    int rank;
    tuned_dtype type;
    int64_t dims[TUNED_SHORTCUT_RANK];
    size_t bytes;
    size_t misalignment; /* the bits that its address may not have */
} tuned_outline;

typedef struct tuned_shortcut {
    const tuned_op *op; /* NULL when empty */
    int layout;
    int ignores_cores;
    tuned_run_fn *run;
    const char *label;
    tuned_call call; /* with its shape complete */
    tuned_outline outlines[TUNED_MAX_TENSORS];
} tuned_shortcut;

TUNED_INLINE int tuned_is_passed(const tuned_op *op, int tensor) {
    return op->roles[tensor] >= TUNED_ROLE_IN;
}

/* Whether a field is known before the call's tensors are read. */
TUNED_INLINE int tuned_is_given(const tuned_op *op, int field) {
    return (int)((op->argument_fields | op->prepare_fields) >> field & 1);
}

/* The one place where the call could be remembered, or NULL if it lacks a tensor. */
TUNED_INLINE tuned_shortcut *tuned_shortcut_for(tuned_shortcut *all, const tuned_call *call,
                                                const tuned_op *op) {
    uint64_t hash = (uint64_t)op->first_variant;
    TUNED_UNROLLED for (int field = 0; field < TUNED_MAX_FIELDS; field++) {
        if (tuned_is_given(op, field))
            hash = 3 * hash + (uint64_t)call->shape[field];
    }
    TUNED_UNROLLED for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        if (!tuned_is_passed(op, index))
            continue;
        const tuned_tensor *tensor = call->tensors[index];
        if (!tensor)
            return NULL;
        hash = 9 * (5 * hash + (uint64_t)tensor->dims[0]) + (uint64_t)tensor->dims[1];
    }
    return &all[hash * 0x9e3779b97f4a7c15u >> (64 - TUNED_SHORTCUT_BITS)];
}

/* Whether the tensor has the outline, lies on the host, and may be used as `role` says. */
TUNED_INLINE int tuned_fits(const tuned_tensor *tensor, const tuned_outline *outline,
                            tuned_role role) {
    if (tensor->rank != outline->rank || tensor->type != outline->type ||
        tensor->dims[0] != outline->dims[0] || tensor->dims[1] != outline->dims[1])
        return 0;
    if (__builtin_expect(tensor->rank > 2, 0) &&
        (tensor->dims[2] != outline->dims[2] || tensor->dims[3] != outline->dims[3]))
        return 0;
    return !tensor->buffer && tensor->data && !((uintptr_t)tensor->data & outline->misalignment) &&
           !(role >= TUNED_ROLE_OUT && tensor->flags & TUNED_READ_ONLY);
}

/* Overlap, even where the op allows it, is left to the full checks. */
TUNED_INLINE int tuned_repeats(const tuned_shortcut *shortcut, const tuned_call *call,
                               const tuned_op *op, int layout) {
    if (!shortcut || shortcut->op != op || shortcut->layout != layout)
        return 0;
    TUNED_UNROLLED for (int field = 0; field < TUNED_MAX_FIELDS; field++) {
        if (tuned_is_given(op, field) && call->shape[field] != shortcut->call.shape[field])
            return 0;
    }
    TUNED_UNROLLED for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        if (!tuned_is_passed(op, index))
            continue;
        const tuned_tensor *tensor = call->tensors[index];
        if (!tuned_fits(tensor, &shortcut->outlines[index], op->roles[index]))
            return 0;
        TUNED_UNROLLED for (int other = 0; other < TUNED_MAX_TENSORS; other++) {
            /* Two overlap if either starts within the other. */
            if (other != index && tuned_is_passed(op, other) &&
                (op->roles[index] >= TUNED_ROLE_OUT || op->roles[other] >= TUNED_ROLE_OUT) &&
                (uintptr_t)call->tensors[other]->data - (uintptr_t)tensor->data <
                    shortcut->outlines[index].bytes)
                return 0;
        }
    }
    return 1;
}

/* For a call that has just run on `variant`, with all of its tensors on the host. */
TUNED_HELPER void tuned_remember_call(tuned_shortcut *shortcut, const tuned_call *call,
                                      const tuned_op *op, int layout,
                                      const tuned_variant *variant) {
    shortcut->op = NULL;
    for (int index = 0; index < TUNED_MAX_TENSORS && op->roles[index]; index++) {
        const tuned_tensor *tensor = call->tensors[index];
        tuned_outline *outline = &shortcut->outlines[index];
        if (op->roles[index] == TUNED_ROLE_PREPARE)
            continue;
        outline->rank = tensor->rank;
        outline->type = tensor->type;
        memcpy(outline->dims, tensor->dims, sizeof outline->dims);
        outline->bytes = tuned_size(tensor);
        outline->misalignment = tuned_type_size(tensor->type) - 1;
        if ((!outline->bytes && op->roles[index] >= TUNED_ROLE_OUT) ||
            outline->rank > TUNED_SHORTCUT_RANK)
            return;
    }
    shortcut->op = op;
    shortcut->layout = layout;
    shortcut->ignores_cores = call->ctx->ignores_cores;
    shortcut->run = variant->run;
    shortcut->label = variant->label;
    shortcut->call = *call;
}

#endif
