#include "slices.h"

#include "buffer.h"
#include "log.h"
#include "workspace.h"

/* Beyond this much for a thread, meeting costs less than waiting for a slow one. */
enum { MOST_BYTES = 1 << 20 };

/* Reading a weight takes about as long as multiplying it by so many tokens. */
enum { READING_TOKENS = 4 };

static int64_t units_of(Tensor *node) {
    return (node->ne[0] + SLICE_ROWS - 1) / SLICE_ROWS;
}

static int64_t unit_cost(const Route *route) {
    return route->count > 0 ? READING_TOKENS + route->count : 0;
}

bool slices_suit(const Team *team, const Group *group) {
    Tensor *first = group->nodes[0], *weights = first->src[0];
    const int64_t tokens = (ggml_nrows(first) - 1) / matrix_count(first) + 1; /* in a usual route */
    if (tokens > SLICE_TOKENS ||
        (size_t)weights->ne[1] * weights->nb[1] / team->threads > MOST_BYTES)
        return false;
    for (int at = 0; at < group->count; at++) {
        const Matrix *matrix = buffer_matrix(group->nodes[at]->src[0], 0);
        if (!matrix || !matrix->panels || matrix_prefers_device(matrix, tokens))
            return false;
    }
    return true;
}

/* Multiplies `rows` rows of matrix `index`, from row `top` on. */
static bool multiply(Workspace *workspace, Tensor *node, int64_t index, const Route *route,
                     const float *x, int64_t top, int64_t rows) {
    const Matrix *matrix = buffer_matrix(node->src[0], index);
    const size_t bytes = (size_t)rows * sizeof(float);
    float *y = route->count == 1 ? (float *)address_of(node, route->rows) + top
                                 : block_grow(&workspace->y, (size_t)route->count * bytes);
    if (!matrix || !y ||
        !runner_multiply_slice(workspace->runner, matrix, top, rows, x, route->count, y))
        return false;
    for (int64_t i = 0; route->count > 1 && i < route->count; i++)
        memcpy((float *)address_of(node, &route->rows[i]) + top, y + i * rows, bytes);
    return true;
}

/* Takes the units from `first` up to `end`, of the route's matrices laid end to end. */
static bool follow_route(Workspace *workspace, const Group *group, int64_t index,
                         const Route *route, int64_t first, int64_t end) {
    const float *x = workspace_take_rows(workspace, group->nodes[0]->src[1], route, group->count);
    bool ok = x != NULL;
    for (int at = 0; ok && at < group->count; at++) {
        Tensor *node = group->nodes[at];
        const int64_t top = MAX(first, 0) * SLICE_ROWS, bottom = MIN(end * SLICE_ROWS, node->ne[0]);
        ok = top >= bottom || multiply(workspace, node, index, route, x, top, bottom - top);
        first -= units_of(node), end -= units_of(node);
    }
    return ok;
}

bool slices_compute(const Team *team, const Group *group) {
    Tensor *node = group->nodes[0];
    Workspace *workspace = workspace_alone();
    const Route *routes = workspace ? find_routes(&workspace->routes, node) : NULL;
    if (!routes)
        return false;
    if (team->thread == 0)
        clear_skipped_rows(group, routes);

    int64_t units = 0, total = 0;
    for (int at = 0; at < group->count; at++)
        units += units_of(group->nodes[at]);
    for (int64_t index = 0; index < matrix_count(node); index++)
        total += units * unit_cost(&routes[index]);
    /* The thread takes the units that end within its share of the cost. */
    int64_t from = total * team->thread / team->threads;
    int64_t to = total * (team->thread + 1) / team->threads;
    for (int64_t index = 0; index < matrix_count(node) && to > 0; index++) {
        const int64_t cost = unit_cost(&routes[index]);
        if (cost == 0)
            continue;
        const int64_t first = MAX(from, 0) / cost, end = MIN(to / cost, units);
        if (first < end && !follow_route(workspace, group, index, &routes[index], first, end))
            return false;
        from -= units * cost, to -= units * cost;
    }
    return true;
}
