/* ggml's MUL_MAT and MUL_MAT_ID, as calls of qgemv. */
#ifndef PRODUCTS_H
#define PRODUCTS_H

#include "matrix.h"

#include "ggml.h"

typedef struct {
    void *data;
    size_t bytes;
} Block;

/* What one ggml back end computes with. The blocks start as zeros, and only grow. */
typedef struct {
    Runner *runner;
    Block routes, x, y;
} Workspace;

void workspace_clear(Workspace *workspace);

/* Whether the node is a product that this back end takes. */
bool product_is_ours(const struct ggml_tensor *node);

/* Computes a graph of such products and of views. */
enum ggml_status products_compute(Workspace *workspace, struct ggml_cgraph *graph);

#endif
