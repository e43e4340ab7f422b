/* A group is computed one route at a time, so that its products share the dense copy and the
 * rounding of the route's rows. */
#include "products.h"

#include "buffer.h"
#include "workspace.h"

enum { LEAST_TOKENS = 16, SMALL_BYTES = 1 << 20 };

static bool multiply(Workspace *workspace, Tensor *node, int64_t index, const Route *route,
                     const tuned_tensor *x) {
    const Matrix *matrix = buffer_matrix(node->src[0], index);
    void *results = matrix ? dense_rows(node, route, &workspace->y) : NULL;
    const tuned_tensor y = tuned_matrix(results, TUNED_F32, route->count, node->ne[0]);
    const bool ok = results && runner_multiply(workspace->runner, matrix, x, &y);
    if (ok && results == workspace->y.data)
        copy_rows(workspace->runner, node, route, results, false);
    return ok;
}

/* Takes the rows of one matrix through every product of the group. */
static bool follow_route(Workspace *workspace, const Group *group, int64_t index,
                         const Route *route) {
    Tensor *source = group->nodes[0]->src[1];
    void *rows = workspace ? workspace_take_rows(workspace, source, route, group->count) : NULL;
    const tuned_tensor x = tuned_matrix(rows, TUNED_F32, route->count, source->ne[0]);
    bool ok = rows != NULL;
    for (int at = 0; ok && at < group->count; at++)
        ok = multiply(workspace, group->nodes[at], index, route, &x);
    return ok;
}

/* Routes that threads follow on their own, which spares them meeting after every product. */
typedef struct {
    const Group *group;
    const Route *routes;
    int64_t most_rows; /* of such a route */
    bool has_failed;
} Solos;

static void solo_task(void *job, int64_t index, int thread) {
    (void)thread;
    Solos *solos = job;
    const Route *route = &solos->routes[index];
    if (route->count > 0 && route->count <= solos->most_rows &&
        !follow_route(workspace_alone(), solos->group, index, route))
        __atomic_store_n(&solos->has_failed, true, __ATOMIC_RELAXED);
}

/* No more than a thread's share of the rows, and none unless each thread would get a route. */
static int64_t most_rows_alone(Tensor *node, const Route *routes, int threads) {
    const int64_t share = ggml_nrows(node) / threads;
    int64_t short_routes = 0;
    for (int64_t index = 0; index < matrix_count(node); index++)
        short_routes += routes[index].count > 0 && routes[index].count <= share;
    return threads > 1 && short_routes >= threads ? share : 0;
}

static bool lead(const Team *team, const Group *group) {
    Tensor *first = group->nodes[0];
    Workspace *workspace = workspace_leading(team);
    const Route *routes = workspace ? find_routes(&workspace->routes, first) : NULL;
    if (!routes)
        return false;
    clear_skipped_rows(group, routes);
    Solos solos = {group, routes, most_rows_alone(first, routes, team->threads), false};
    if (solos.most_rows > 0)
        runner_parallel(workspace->runner, matrix_count(first), solo_task, &solos);
    bool ok = !solos.has_failed;
    for (int64_t index = 0; ok && index < matrix_count(first); index++)
        if (routes[index].count > solos.most_rows)
            ok = follow_route(workspace, group, index, &routes[index]);
    return ok;
}

/* Threads that each take some tokens through small matrices need not meet. They also tend to have
 * those tokens in their caches from the node before. */
static bool divides_by_tokens(const Team *team, const Group *group) {
    Tensor *first = group->nodes[0];
    bool divides = first->op == GGML_OP_MUL_MAT && matrix_count(first) == 1 &&
                   ggml_nrows(first) >= LEAST_TOKENS * team->threads;
    for (int at = 0; divides && at < group->count; at++) {
        Tensor *weights = group->nodes[at]->src[0];
        const Matrix *matrix = buffer_matrix(weights, 0);
        divides = matrix && !matrix_prefers_device(matrix, ggml_nrows(first)) &&
                  ggml_nbytes(weights) <= SMALL_BYTES;
    }
    return divides;
}

static bool take_tokens(const Team *team, const Group *group) {
    Workspace *workspace = workspace_alone();
    const Route *all = workspace ? find_routes(&workspace->routes, group->nodes[0]) : NULL;
    if (!all)
        return false;
    const int64_t first = all->count * team->thread / team->threads;
    const Route own = {all->rows + first, all->count * (team->thread + 1) / team->threads - first};
    return follow_route(workspace, group, 0, &own);
}

bool products_compute(const Team *team, const Group *group) {
    if (divides_by_tokens(team, group))
        return take_tokens(team, group);
    if (team->thread > 0) {
        team_help(team);
        return true;
    }
    const bool ok = lead(team, group);
    team_dismiss(team);
    return ok;
}
