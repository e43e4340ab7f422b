#include "routes.h"

#include "log.h"

enum { COPY_TASK_BYTES = 64 << 10 };

void *block_grow(Block *block, size_t bytes) {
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

/* Experts may all read one row of the activations. */
char *address_of(Tensor *tensor, const Row *row) {
    return (char *)tensor->data +
           (row->i1 < tensor->ne[1] ? row->i1 : row->i1 % tensor->ne[1]) * tensor->nb[1] +
           row->i2 * tensor->nb[2] + row->i3 * tensor->nb[3];
}

static int64_t matrix_of(Tensor *node, const Row *row) {
    Tensor *weights = node->src[0], *ids = node->src[2];
    if (node->op == GGML_OP_MUL_MAT_ID)
        return *(const int32_t *)((char *)ids->data + row->i1 * ids->nb[0] + row->i2 * ids->nb[1]);
    if (matrix_count(node) == 1)
        return 0;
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

const Route *find_routes(Block *block, Tensor *node) {
    const int64_t count = matrix_count(node);
    const size_t list_bytes = (size_t)(count + 1) * sizeof(Route);
    char *memory = block_grow(block, list_bytes + (size_t)ggml_nrows(node) * sizeof(Row));
    if (!memory)
        return NULL;
    Route *routes = (Route *)memset(memory, 0, list_bytes) - SKIPPED;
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
        Route *route = &routes[matrix_of(node, &row)];
        sorted[route->rows - sorted + route->count++] = row;
    } while (next_row(node, &row));
    return routes;
}

void clear_skipped_rows(const Group *group, const Route *routes) {
    for (int at = 0; at < group->count; at++)
        for (int64_t i = 0; i < routes[SKIPPED].count; i++)
            memset(address_of(group->nodes[at], &routes[SKIPPED].rows[i]), 0,
                   row_bytes(group->nodes[at]));
}

/* ---- Dense copies ---- */

typedef struct {
    Tensor *tensor;
    const Route *route;
    char *dense;
    bool gathers;
    int64_t task_rows;
} Copy;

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

void copy_rows(Runner *runner, Tensor *tensor, const Route *route, void *dense, bool gathers) {
    Copy copy = {tensor, route, dense, gathers, (int64_t)(COPY_TASK_BYTES / row_bytes(tensor)) + 1};
    runner_parallel(runner, (route->count + copy.task_rows - 1) / copy.task_rows, copy_task, &copy);
}

void *dense_rows(Tensor *tensor, const Route *route, Block *block) {
    char *first = address_of(tensor, route->rows);
    for (int64_t i = 1; i < route->count; i++)
        if (address_of(tensor, &route->rows[i]) != first + (size_t)i * row_bytes(tensor))
            return block_grow(block, (size_t)route->count * row_bytes(tensor));
    return first;
}
