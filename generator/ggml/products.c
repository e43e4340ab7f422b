/* Neighbouring products of the same activations are computed together, one route at a time, so that
 * they share the dense copy and the rounding of its rows. */
#include "products.h"

#include "buffer.h"
#include "log.h"
#include "routes.h"

enum { MAX_GROUP = 8 };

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

/* ---- Workspaces ---- */

struct Workspace {
    Runner *runner;
    Block routes, x, y;
    const void *rounded;                 /* the activations whose rounding the runner has */
    Workspace *solo[GGML_MAX_N_THREADS]; /* for each thread that has worked on its own */
};

Workspace *workspace_new(int threads) {
    Workspace *workspace = calloc(1, sizeof *workspace);
    if (workspace && (workspace->runner = runner_new(threads)))
        return workspace;
    free(workspace);
    return NULL;
}

void workspace_free(Workspace *workspace) {
    for (int thread = 0; thread < GGML_MAX_N_THREADS && workspace->solo[thread]; thread++)
        workspace_free(workspace->solo[thread]);
    runner_free(workspace->runner);
    free(workspace->routes.data);
    free(workspace->x.data);
    free(workspace->y.data);
    free(workspace);
}

void workspace_set_threads(Workspace *workspace, int threads) {
    runner_set_threads(workspace->runner, MAX(1, MIN(threads, GGML_MAX_N_THREADS)));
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

static bool multiply(Workspace *workspace, Tensor *node, int64_t index, const Route *route,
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

/* Takes the rows of one matrix through every product of the group. */
static bool follow_route(Workspace *workspace, const Group *group, int64_t index,
                         const Route *route) {
    Tensor *first = group->nodes[0], *source = first->src[1];
    void *rows = dense_rows(source, route, &workspace->x);
    if (!rows)
        return false;
    if (rows == workspace->x.data)
        copy_rows(workspace->runner, source, route, rows, true);
    /* The experts of a single token may all read the same row. */
    if (rows != workspace->rounded || rows == workspace->x.data)
        runner_share_roundings(workspace->runner, group->count > 1 || route->count == 1);
    workspace->rounded = rows;
    const tuned_tensor x = tuned_matrix(rows, TUNED_F32, route->count, source->ne[0]);
    for (int at = 0; at < group->count; at++)
        if (!multiply(workspace, group->nodes[at], index, route, &x))
            return false;
    return true;
}

/* Routes that threads follow on their own, which spares them meeting after every product. */
typedef struct {
    Workspace *workspace;
    const Group *group;
    const Route *routes;
    int64_t most_rows; /* of such a route */
    bool has_failed;
} Solos;

static void solo_task(void *job, int64_t index, int thread) {
    Solos *solos = job;
    const Route *route = &solos->routes[index];
    if (route->count > 0 && route->count <= solos->most_rows &&
        !follow_route(solos->workspace->solo[thread], solos->group, index, route))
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

static bool run_solos(Solos *solos) {
    Workspace *workspace = solos->workspace;
    for (int thread = 0; thread < runner_threads(workspace->runner); thread++) {
        if (!workspace->solo[thread] && !(workspace->solo[thread] = workspace_new(1)))
            return false;
        workspace->solo[thread]->rounded = NULL;
    }
    runner_parallel(workspace->runner, matrix_count(solos->group->nodes[0]), solo_task, solos);
    return !solos->has_failed;
}

static bool compute_group(Workspace *workspace, const Group *group) {
    Tensor *first = group->nodes[0];
    const Route *routes = find_routes(&workspace->routes, first);
    if (!routes)
        return false;
    for (int at = 0; at < group->count; at++)
        for (int64_t i = 0; i < routes[SKIPPED].count; i++)
            memset(address_of(group->nodes[at], &routes[SKIPPED].rows[i]), 0,
                   row_bytes(group->nodes[at]));

    Solos solos = {workspace, group, routes,
                   most_rows_alone(first, routes, runner_threads(workspace->runner)), false};
    if (solos.most_rows > 0 && !run_solos(&solos))
        return false;
    workspace->rounded = NULL;
    for (int64_t index = 0; index < matrix_count(first); index++)
        if (routes[index].count > solos.most_rows &&
            !follow_route(workspace, group, index, &routes[index]))
            return false;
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
