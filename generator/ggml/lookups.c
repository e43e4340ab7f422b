#include "lookups.h"

#include "buffer.h"
#include "log.h"
#include "workspace.h"

bool lookup_is_possible(Tensor *node) {
    Tensor *table = node->src[0];
    if (node->op != GGML_OP_GET_ROWS || node->type != GGML_TYPE_F32 || table->view_src ||
        !ggml_is_matrix(table) || !ggml_is_vector(node->src[1]))
        return false;
    const Matrix *matrix = buffer_matrix(table, 0);
    return matrix && matrix->panels;
}

bool lookup_compute(const Team *team, Tensor *node) {
    Tensor *table = node->src[0], *ids = node->src[1];
    const Matrix *matrix = buffer_matrix(table, 0);
    Workspace *workspace = workspace_alone();
    char *rows = matrix && workspace ? block_grow(&workspace->y, SLICE_ROWS * table->nb[1]) : NULL;
    if (!rows)
        return false;
    const int64_t count = ids->ne[0], end = count * (team->thread + 1) / team->threads;
    for (int64_t i = count * team->thread / team->threads; i < end; i++) {
        const int32_t id = *(const int32_t *)((char *)ids->data + i * ids->nb[0]);
        if (id < 0 || id >= table->ne[1]) {
            LOG_ERROR("%s asks for row %d of %ld\n", node->name, id, (long)table->ne[1]);
            return false;
        }
        const int within = id % SLICE_ROWS;
        if (!runner_unpack_slice(workspace->runner, matrix, id - within, within + 1, rows))
            return false;
        ggml_get_type_traits(table->type)
            ->to_float(rows + within * table->nb[1],
                       (float *)((char *)node->data + i * node->nb[1]), table->ne[0]);
    }
    return true;
}
