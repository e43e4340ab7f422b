/* Quantised tensors that are held packed, in place of the bytes at their address. A function that
 * fails has logged why. */
#ifndef WEIGHTS_H
#define WEIGHTS_H

#include "matrix.h"

#include "ggml.h"

/* Comes before all else. Returns how many of ggml's types there are kernels for. */
int weights_start(void);

bool weights_have_kernels(enum ggml_type type);

/* The tensor whose memory this one is in: itself, unless it is a view. */
static inline const struct ggml_tensor *root_of(const struct ggml_tensor *tensor) {
    return tensor->view_src ? tensor->view_src : tensor;
}

typedef struct Weight Weight;

/* Adds a weight for a dense tensor to the list at `*first`. */
Weight *weight_new(Weight **first, const struct ggml_tensor *tensor);

/* These take a list. The second drops what is packed, so that the bytes at the addresses count. */
void weights_free(Weight *first);
void weights_forget(Weight *first);

/* A whole tensor is packed at once. One that is written in pieces is packed on its first use. */
bool weight_write(Weight *weight, const void *data, size_t offset, size_t size);
bool weight_read(Weight *weight, void *data, size_t offset, size_t size);

/* From now on the bytes are also at the tensor's address, for an op that ggml computes. Once such
 * an op has written them, packed copies are of no use. */
bool weight_expose(Weight *weight, bool is_written);
bool weight_is_written(const Weight *weight);

/* A matrix of `tensor`, which is `weight` or any view of it. A view that cuts across the packed
 * matrices gets a packed copy, which is kept. NULL on failure. */
const Matrix *weight_matrix(Weight *weight, const struct ggml_tensor *tensor, int64_t index);

#endif
