/* ggml's MUL_MAT and MUL_MAT_ID, as calls of qgemv. */
#ifndef PRODUCTS_H
#define PRODUCTS_H

#include "ggml.h"

/* The threads and memory that one ggml back end computes with. */
typedef struct Workspace Workspace;

Workspace *workspace_new(int threads);
void workspace_free(Workspace *workspace);
void workspace_set_threads(Workspace *workspace, int threads);

/* Whether the node is a product that this back end takes. */
bool product_is_ours(const struct ggml_tensor *node);

/* Computes a graph of such products and of views. */
enum ggml_status products_compute(Workspace *workspace, struct ggml_cgraph *graph);

#endif
