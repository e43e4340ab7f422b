/* Both ops multiply each row of the activations by one of the weights' matrices: the one that it is
 * broadcast to, or the expert that it is routed to. The rows are sorted by matrix, and those of
 * each go through one call. Where they do not lie end to end, they go by way of a dense copy. */
#include "products.h"

#include "buffer.h"
#include "log.h"

enum { MAX_GROUP = 8, COPY_TASK_BYTES = 64 << 10, SKIPPED = -1 };

typedef const struct ggml_tensor Tensor;

bool product_is_ours(Tensor *node) {
    if (node->op != GGML_OP_MUL_MAT && node->op != GGML_OP_MUL_MAT_ID)
        return false;
    Tensor *weights = node->src[0], *x = node->src[1], *root = root_of(weights);
    const bool may_be_held =
        root->op == GGML_OP_NONE && (!root->buffer || buffer_type_is_ours(root->buffer->buft));
    return may_be_held && weights_have_kernels(weights->type) && weights->ne[0] > 0 &&
           weights->nb[0] == ggml_type_size(weights->type) && x->type == GGML_TYPE_F32 &&
           x->nb[0] == sizeof(float) && node->type == GGML_TYPE_F32 && node->nb[0] == sizeof(float);
}

static void *grow(Block *block, size_t bytes) {
    if (bytes > block->bytes) {
        free(block->data);
        block->bytes = GGML_PAD(bytes, 64);
        if (!(block->data = aligned_alloc(64, block->bytes))) {
            LOG_ERROR("no memory for %zu bytes\n", bytes);
            block->bytes = 0;
        }
    }
    return block->data;
}

void workspace_clear(Workspace *workspace) {
    runner_free(workspace->runner);
    free(workspace->routes.data);
    free(workspace->x.data);
    free(workspace->y.data);
}

/* ---- Routes ---- */

/* A row of a product's result, by its indices on axes 1 to 3. */
typedef struct {
    int64_t i1, i2, i3;
} Row;

typedef struct {
    const Row *rows;
    int64_t count;
} Rows;

/* Experts may all read one row of the activations. */
static char *address_of(Tensor *tensor, const Row *row) {
    return (char *)tensor->data +
           (tensor->ne[1] == 1 ? 0 : row->i1 % tensor->ne[1]) * tensor->nb[1] +
           row->i2 * tensor->nb[2] + row->i3 * tensor->nb[3];
}

static int64_t matrix_count(Tensor *node) {
    return node->src[0]->ne[2] * node->src[0]->ne[3];
}

static int64_t matrix_of(Tensor *node, const Row *row) {
    Tensor *weights = node->src[0], *ids = node->src[2];
    if (node->op == GGML_OP_MUL_MAT_ID)
        return *(const int32_t *)((char *)ids->data + row->i1 * ids->nb[0] + row->i2 * ids->nb[1]);
    return row->i3 / (node->ne[3] / weights->ne[3]) * weights->ne[2] +
           row->i2 / (node->ne[2] / weights->ne[2]);
}

static bool next_row(Tensor *node, Row *row) {
    if (++row->i1 == node->ne[1])
        row->i1 = 0, row->i2++;
    if (row->i2 == node->ne[2])
        row->i2 = 0, row->i3++;
    return row->i3 < node->ne[3];
}

/* Returns the rows of each matrix, from SKIPPED on, or NULL. */
static const Rows *find_routes(Block *block, Tensor *node) {
    const int64_t count = matrix_count(node);
    const size_t list_bytes = (size_t)(count + 1) * sizeof(Rows);
    char *memory = grow(block, list_bytes + (size_t)ggml_nrows(node) * sizeof(Row));
    if (!memory)
        return NULL;
    Rows *routes = (Rows *)memset(memory, 0, list_bytes) - SKIPPED;
    Row row = {0}, *sorted = (Row *)(memory + list_bytes);
    do {
        const int64_t matrix = matrix_of(node, &row);
        if (matrix < SKIPPED || matrix >= count) {
            LOG_ERROR("%s asks for expert %ld of %ld\n", node->name, (long)matrix, (long)count);
            return NULL;
        }
        routes[matrix].count++;
    } while (next_row(node, &row));
    for (int64_t matrix = SKIPPED, first = 0; matrix < count; matrix++) {
        routes[matrix].rows = sorted + first;
        first += routes[matrix].count;
        routes[matrix].count = 0;
    }
    row = (Row){0};
    do {
        Rows *route = &routes[matrix_of(node, &row)];
        sorted[route->rows - sorted + route->count++] = row;
    } while (next_row(node, &row));
    return routes;
}

/* ---- Dense copies ---- */

typedef struct {
    Tensor *tensor;
    const Rows *route;
    char *dense;
    bool gathers;
    int64_t task_rows;
} Copy;

static size_t row_bytes(Tensor *tensor) {
    return (size_t)tensor->ne[0] * sizeof(float);
}

static void copy_task(void *job, int64_t task, int thread) {
    (void)thread;
    const Copy *copy = job;
    const size_t bytes = row_bytes(copy->tensor);
    const int64_t first = task * copy->task_rows;
    for (int64_t i = first; i < MIN(first + copy->task_rows, copy->route->count); i++) {
        char *own = address_of(copy->tensor, &copy->route->rows[i]);
        char *dense = copy->dense + (size_t)i * bytes;
        memcpy(copy->gathers ? dense : own, copy->gathers ? own : dense, bytes);
    }
}

static void copy_rows(Runner *runner, Tensor *tensor, const Rows *route, void *dense,
                      bool gathers) {
    Copy copy = {tensor, route, dense, gathers, (int64_t)(COPY_TASK_BYTES / row_bytes(tensor)) + 1};
    runner_parallel(runner, (route->count + copy.task_rows - 1) / copy.task_rows, copy_task, &copy);
}

/* The rows themselves if they lie end to end, else room for them in `block`, or NULL. */
static void *dense_rows(Tensor *tensor, const Rows *route, Block *block) {
    char *first = address_of(tensor, route->rows);
    for (int64_t i = 1; i < route->count; i++)
        if (address_of(tensor, &route->rows[i]) != first + (size_t)i * row_bytes(tensor))
            return grow(block, (size_t)route->count * row_bytes(tensor));
    return first;
}

/* ---- Products ---- */

/* Neighbours in the graph that read the same activations along the same routes. */
typedef struct {
    Tensor *nodes[MAX_GROUP];
    int count;
} Group;

static bool belongs(const Group *group, Tensor *node) {
    Tensor *first = group->nodes[0];
    return group->count < MAX_GROUP && node->op == first->op && node->src[1] == first->src[1] &&
           node->src[2] == first->src[2] && node->src[0]->ne[2] == first->src[0]->ne[2] &&
           node->src[0]->ne[3] == first->src[0]->ne[3];
}

static bool multiply(Workspace *workspace, Tensor *node, int64_t index, const Rows *route,
                     const tuned_tensor *x) {
    Tensor *weights = node->src[0];
    Matrix temporary = {0};
    const Matrix *matrix = weight_matrix(buffer_weight(weights), weights, index % weights->ne[2],
                                         index / weights->ne[2], &temporary);
    void *results = matrix ? dense_rows(node, route, &workspace->y) : NULL;
    const tuned_tensor y = tuned_matrix(results, TUNED_F32, route->count, node->ne[0]);
    const bool ok = results && runner_multiply(workspace->runner, matrix, x, &y);
    if (ok && results == workspace->y.data)
        copy_rows(workspace->runner, node, route, results, false);
    matrix_clear(&temporary);
    return ok;
}

static bool compute_group(Workspace *workspace, const Group *group) {
    Tensor *first = group->nodes[0], *source = first->src[1];
    const Rows *routes = find_routes(&workspace->routes, first);
    if (!routes)
        return false;
    for (int at = 0; at < group->count; at++)
        for (int64_t i = 0; i < routes[SKIPPED].count; i++)
            memset(address_of(group->nodes[at], &routes[SKIPPED].rows[i]), 0,
                   row_bytes(group->nodes[at]));

    /* The experts of a single token all read the same row. */
    const bool shares = group->count > 1 || (first->op == GGML_OP_MUL_MAT_ID && first->ne[2] == 1);
    const void *rounded = NULL;
    for (int64_t index = 0; index < matrix_count(first); index++) {
        const Rows *route = &routes[index];
        if (route->count == 0)
            continue;
        void *rows = dense_rows(source, route, &workspace->x);
        if (!rows)
            return false;
        if (rows == workspace->x.data)
            copy_rows(workspace->runner, source, route, rows, true);
        if (rows != rounded || rows == workspace->x.data)
            runner_share_roundings(workspace->runner, shares);
        rounded = rows;
        const tuned_tensor x = tuned_matrix(rows, TUNED_F32, route->count, source->ne[0]);
        for (int at = 0; at < group->count; at++)
            if (!multiply(workspace, group->nodes[at], index, route, &x))
                return false;
    }
    return true;
}

enum ggml_status products_compute(Workspace *workspace, struct ggml_cgraph *graph) {
    Group group = {.count = 0};
    for (int i = 0; i < graph->n_nodes; i++) {
        Tensor *node = graph->nodes[i];
        if (ggml_op_is_empty(node->op) || ggml_is_empty(node) ||
            !(node->flags & GGML_TENSOR_FLAG_COMPUTE))
            continue;
        if ((node->op != GGML_OP_MUL_MAT && node->op != GGML_OP_MUL_MAT_ID) ||
            !weights_have_kernels(node->src[0]->type) || node->src[1]->type != GGML_TYPE_F32) {
            LOG_ERROR("%s is no product of quantised weights and float32\n", node->name);
            return GGML_STATUS_FAILED;
        }
        if (group.count > 0 && !belongs(&group, node)) {
            if (!compute_group(workspace, &group))
                return GGML_STATUS_FAILED;
            group.count = 0;
        }
        group.nodes[group.count++] = node;
    }
    return group.count == 0 || compute_group(workspace, &group) ? GGML_STATUS_SUCCESS
                                                                : GGML_STATUS_FAILED;
}
