/* The plan for a node that reads packed weights is its `extra`, which the CPU back end does not
 * use: NULL if ggml computes it, else the next product of its group, or else the node itself. */
#include "nodes.h"

#include "buffer.h"
#include "log.h"
#include "lookups.h"
#include "products.h"
#include "slices.h"

static bool is_product(Tensor *node) {
    if (node->op != GGML_OP_MUL_MAT && node->op != GGML_OP_MUL_MAT_ID)
        return false;
    Tensor *weights = node->src[0], *x = node->src[1];
    return weights->ne[0] > 0 && weights->nb[0] == ggml_type_size(weights->type) &&
           x->type == GGML_TYPE_F32 && x->nb[0] == sizeof(float) && node->type == GGML_TYPE_F32 &&
           node->nb[0] == sizeof(float);
}

/* llama.cpp holds embeddings that are also the output matrix once, if one buffer type takes both
 * uses. Other tables are better left in the mapped file. */
bool node_wants_packing(Tensor *node) {
    if (!is_product(node) &&
        !(node->op == GGML_OP_GET_ROWS && strcmp(node->src[0]->name, "token_embd.weight") == 0))
        return false;
    Tensor *root = root_of(node->src[0]);
    return root->op == GGML_OP_NONE && (!root->buffer || buffer_type_is_ours(root->buffer->buft)) &&
           weights_have_kernels(node->src[0]->type);
}

/* It takes what it would if they were plain, which they can become. An empty buffer is llama.cpp
 * asking where to put a weight, which the device has already declined. */
bool node_suits_cpu(ggml_backend_dev_t cpu, Tensor *node) {
    struct ggml_tensor plain = *node, sources[GGML_MAX_SRC];
    for (int i = 0; i < GGML_MAX_SRC; i++) {
        Tensor *source = node->src[i];
        if (!source || !source->buffer || !buffer_type_is_ours(source->buffer->buft))
            continue;
        if (source->buffer->size == 0)
            return false;
        sources[i] = *source;
        sources[i].buffer = NULL;
        plain.src[i] = &sources[i];
    }
    return ggml_backend_dev_supports_op(cpu, &plain);
}

/* ---- Planning ---- */

/* The group that the last node planned on this thread was in, until the graph is computed. */
static _Thread_local struct {
    Tensor *x;
    struct ggml_tensor *last;
    int count;
} open_group;

static Weight *weight_for(Tensor *node) {
    const bool may_be_ours = node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_MUL_MAT_ID ||
                             node->op == GGML_OP_GET_ROWS;
    return may_be_ours ? buffer_weight(node->src[0]) : NULL;
}

static void expose(Tensor *tensor, bool is_written) {
    Weight *weight = tensor ? buffer_weight(tensor) : NULL;
    if (weight && !weight_expose(weight, is_written))
        GGML_ABORT("ggml-tuned cannot unpack %s", tensor->name);
}

/* Nothing says where one graph ends and the next begins. But a node whose activations are computed
 * is not the first. */
static bool joins_open_group(Tensor *node) {
    Tensor *last = open_group.last, *x = node->src[1];
    return x == open_group.x && root_of(x)->op != GGML_OP_NONE && open_group.count < MAX_GROUP &&
           node->op == last->op && node->src[2] == last->src[2] &&
           node->src[0]->ne[2] == last->src[0]->ne[2] && node->src[0]->ne[3] == last->src[0]->ne[3];
}

static void plan_product(struct ggml_tensor *node) {
    if (joins_open_group(node))
        open_group.last->extra = node;
    else
        open_group.count = 0;
    node->extra = open_group.last = node;
    open_group.x = node->src[1];
    open_group.count++;
}

bool node_plan(struct ggml_tensor *node) {
    if (ggml_op_is_empty(node->op))
        return false;
    Weight *weight = weight_for(node);
    const bool is_computed = !ggml_is_empty(node) && node->flags & GGML_TENSOR_FLAG_COMPUTE;
    const bool may_pack = is_computed && weight && !weight_is_written(weight);
    if (may_pack && is_product(node)) {
        plan_product(node);
        return true;
    }
    open_group.x = NULL;
    const bool is_lookup = may_pack && lookup_is_possible(node);
    if (weight)
        node->extra = is_lookup ? node : NULL;
    if (is_computed && !is_lookup) {
        expose(node, true);
        for (int i = 0; i < GGML_MAX_SRC; i++)
            expose(node->src[i], false);
    }
    return is_lookup;
}

/* ---- Computing ---- */

static bool compute_group(const Team *team, Tensor *node) {
    Group group = {{node}, 1};
    while (node->extra != node)
        group.nodes[group.count++] = node = node->extra;
    return slices_suit(team, &group) ? slices_compute(team, &group)
                                     : products_compute(team, &group);
}

/* A group is computed at its first node. */
bool node_compute(const Team *team, Tensor *node) {
    static _Thread_local Tensor *next_of_group;
    const bool is_ours = node->extra && weight_for(node), is_done = node == next_of_group;
    next_of_group = is_ours && node->extra != node ? node->extra : NULL;
    open_group.x = NULL;
    if (is_ours && !is_done &&
        !(node->op == GGML_OP_GET_ROWS ? lookup_compute(team, node) : compute_group(team, node)))
        GGML_ABORT("ggml-tuned cannot compute %s", node->name);
    return is_ours;
}
