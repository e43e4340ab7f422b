/* Describing tensors: sizes, borrowing, views and reshapes. Nothing here touches elements. */
#ifndef TUNED_TENSOR_H
#define TUNED_TENSOR_H

#include "runtime/header/fragment.h"

typedef struct tuned_storage {
    tuned_ctx *ctx;
    int references;
    size_t capacity;
    void *data;
    struct _cl_mem *buffer;
} tuned_storage;

TUNED_HELPER tuned_tensor tuned_invalid(void) {
    tuned_tensor tensor;
    memset(&tensor, 0, sizeof tensor);
    return tensor;
}

TUNED_INLINE size_t tuned_type_size(tuned_dtype type) {
    static const unsigned char sizes[] = {0, 4, 8, 8, 1, 1, 2, 2, 4, 4, 2, 8};
    return sizes[type];
}

/* The bytes of a tensor that is known to be valid. */
TUNED_INLINE size_t tuned_size(const tuned_tensor *tensor) {
    return (size_t)tuned_elements(tensor) * tuned_type_size(tensor->type);
}

/* Even an empty tensor's other dims must multiply without overflow, as kernels index by them. */
TUNED_INLINE int tuned_check_dims(tuned_dtype type, int rank, const int64_t *dims) {
    if (type < TUNED_F32 || type > TUNED_U64)
        return TUNED_ERROR_TYPE;
    if (rank < 0 || rank > TUNED_MAX_RANK)
        return rank < 0 ? TUNED_ERROR_SHAPE : TUNED_ERROR_LIMIT;
    if (rank && !dims)
        return TUNED_ERROR_ARGUMENT;
    ptrdiff_t bytes = (ptrdiff_t)tuned_type_size(type);
    for (int axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0)
            return TUNED_ERROR_SHAPE;
        if (dims[axis] && __builtin_mul_overflow(bytes, dims[axis], &bytes))
            return TUNED_ERROR_LIMIT;
    }
    return TUNED_OK;
}

/* tuned_is_valid, for the checks of every call. */
TUNED_INLINE int tuned_well_formed(const tuned_tensor *tensor) {
    if (!tensor || tuned_check_dims(tensor->type, tensor->rank, tensor->dims))
        return 0;
    const uintptr_t address = tensor->buffer ? tensor->offset : (uintptr_t)tensor->data;
    return !(address & (tuned_type_size(tensor->type) - 1)) &&
           (tensor->data || tensor->buffer || !tuned_elements(tensor));
}

/* Gives `tensor` this type and these dims and no memory, or says what is wrong with them. */
TUNED_PRIVATE int tuned_shape_tensor(tuned_tensor *tensor, tuned_dtype type, int rank,
                                     const int64_t *dims);

#endif
