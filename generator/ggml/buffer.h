/* The back end's memory, as ggml sees it. */
#ifndef BUFFER_H
#define BUFFER_H

#include "weights.h"

#include "ggml-backend-impl.h"

/* Comes before all else. */
void buffer_start(ggml_backend_dev_t device);

/* The type that the device offers, and the one that a buffer has once it holds weights. */
ggml_backend_buffer_type_t buffer_plain_type(void);
ggml_backend_buffer_type_t buffer_packed_type(void);
bool buffer_type_is_ours(ggml_backend_buffer_type_t type);

/* The weight that the tensor is, or is a view of. NULL if its bytes lie at its address. */
Weight *buffer_weight(const struct ggml_tensor *tensor);

static inline const Matrix *buffer_matrix(const struct ggml_tensor *weights, int64_t index) {
    return weight_matrix(buffer_weight(weights), weights, index);
}

#endif
