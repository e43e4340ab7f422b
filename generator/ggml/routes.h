/* MUL_MAT and MUL_MAT_ID multiply each row of the activations by one of the weights' matrices: the
 * one that it is broadcast to, or its expert. The rows of one matrix are its route, and go through
 * one call. Where they do not lie end to end, they go by way of a dense copy. */
#ifndef ROUTES_H
#define ROUTES_H

#include "matrix.h"

#include "ggml.h"

typedef const struct ggml_tensor Tensor;

/* Working memory, which starts as zeros and only grows. */
typedef struct {
    void *data;
    size_t bytes;
} Block;

/* On failure it logs why, and gives NULL. */
void *block_grow(Block *block, size_t bytes);

enum { MAX_GROUP = 8 };

/* Neighbours in the graph that read the same activations along the same routes. */
typedef struct {
    Tensor *nodes[MAX_GROUP];
    int count;
} Group;

/* A row of a product's result, by its indices on axes 1 to 3. */
typedef struct {
    int64_t i1, i2, i3;
} Row;

typedef struct {
    const Row *rows;
    int64_t count;
} Route;

/* In place of an expert, for a row whose results are zeros. */
enum { SKIPPED = -1 };

static inline int64_t matrix_count(Tensor *node) {
    return node->src[0]->ne[2] * node->src[0]->ne[3];
}

static inline size_t row_bytes(Tensor *tensor) {
    return (size_t)tensor->ne[0] * sizeof(float);
}

/* Of the row in a product's result, or in its activations. */
char *address_of(Tensor *tensor, const Row *row);

/* The route of each matrix, from SKIPPED on. On failure it logs why, and gives NULL. */
const Route *find_routes(Block *block, Tensor *node);

void clear_skipped_rows(const Group *group, const Route *routes);

/* The rows themselves if they lie end to end, else room for them in `block`, or NULL. */
void *dense_rows(Tensor *tensor, const Route *route, Block *block);

/* Copies the rows to `dense` if it `gathers`, else from there. */
void copy_rows(Runner *runner, Tensor *tensor, const Route *route, void *dense, bool gathers);

#endif
