/* The back end's memory, as ggml sees it. */
#ifndef BUFFER_H
#define BUFFER_H

#include "weights.h"

#include "ggml-backend-impl.h"

/* Comes before all else. Returns the type that the device offers. */
ggml_backend_buffer_type_t buffer_start(ggml_backend_dev_t device);

bool buffer_type_is_ours(ggml_backend_buffer_type_t type);

/* The weight that the tensor is, or is a view of. NULL if its bytes lie at its address. */
Weight *buffer_weight(const struct ggml_tensor *tensor);

#endif
