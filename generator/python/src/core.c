/* Compiled once for each of the header's parts. The first has the functions of core.h. */
#define TUNED_IMPLEMENTATION
#include "core.h"

#if TUNED_PART == 0

typedef struct {
    int64_t (*read_field)(int field, const tuned_tensor *const *tensors, const int64_t *shape);
    tuned_validate_fn *validate;
} Contract;

#include "contracts.h"

static tuned_stage stage_of(const Operands *operands) {
    return operands->stage == STAGE_PREPARE ? TUNED_STAGE_PREPARE : TUNED_STAGE_RUN;
}

static tuned_call call_of(tuned_ctx *ctx, const Operands *operands) {
    const tuned_role *roles = tuned_baked_ops[operands->op].roles;
    tuned_call call = {.ctx = ctx};
    memcpy(call.shape, operands->shape, sizeof call.shape);
    memcpy(call.scalars, operands->scalars, sizeof call.scalars);
    for (int index = 0; index < MAX_TENSORS && roles[index]; index++)
        if ((roles[index] == TUNED_ROLE_PREPARE) == (operands->stage == STAGE_PREPARE))
            call.tensors[index] = &operands->tensors[index];
    return call;
}

int64_t core_read_field(const Operands *operands, int field) {
    const tuned_tensor *tensors[MAX_TENSORS];
    for (int index = 0; index < MAX_TENSORS; index++)
        tensors[index] = &operands->tensors[index];
    return contracts[operands->op].read_field(field, tensors, operands->shape);
}

int core_check_shape(const Operands *operands, const char **reason) {
    return contracts[operands->op].validate(operands->shape, stage_of(operands), reason);
}

void core_describe(Operands *operands, int tensor) {
    tuned_baked_ops[operands->op].describe(operands->shape, tensor, &operands->tensors[tensor]);
}

int core_check_tensors(const Operands *operands, const char **reason) {
    tuned_call call = call_of(NULL, operands);
    const int status = tuned_baked_ops[operands->op].bind(&call, stage_of(operands), reason);
    /* Overlap is checked last, and is left to the call itself, which has the addresses. */
    return status == TUNED_ERROR_OVERLAP ? TUNED_OK : status;
}

static tuned_hints hints_of(const Hints *hints) {
    tuned_hints expected = {.calls = hints->calls, .keeps_input = hints->keeps_input};
    memcpy(expected.shape, hints->shape, sizeof expected.shape);
    return expected;
}

int core_prepare(tuned_ctx *ctx, const Operands *operands, const Hints *hints, Handle **handle) {
    tuned_call call = call_of(ctx, operands);
    const tuned_hints expected = hints_of(hints);
    return tuned_handle_new(handle, &call, operands->op, &expected);
}

int core_run(tuned_ctx *ctx, Handle *handle, const Operands *operands) {
    tuned_call call = call_of(ctx, operands);
    return handle ? tuned_handle_dispatch(handle, &call) : tuned_dispatch(&call, operands->op);
}

int core_load(tuned_ctx *ctx, int op, const char *path, const Hints *hints, Handle **handle) {
    const tuned_hints expected = hints_of(hints);
    return tuned_handle_load(handle, ctx, op, path, &expected);
}

int core_save(Handle *handle, const char *path) {
    return tuned_handle_save(handle, path);
}

void core_shape(Handle *handle, int64_t *shape) {
    tuned_handle_shape(handle, shape);
}

void core_free(Handle *handle) {
    tuned_handle_delete(handle);
}

int core_add(Handle *handle, const tuned_tensor *rows, int64_t *first_id) {
    return tuned_index_add(handle, rows, first_id);
}

int core_remove(Handle *handle, const tuned_tensor *ids) {
    return tuned_index_remove(handle, ids);
}

int core_replace(Handle *handle, int64_t id, const tuned_tensor *row) {
    return tuned_index_replace(handle, id, row);
}

int core_get(Handle *handle, const tuned_tensor *ids, const tuned_tensor *rows) {
    return tuned_index_get(handle, ids, rows);
}

int64_t core_next_id(Handle *handle) {
    return tuned_index_next_id(handle);
}

#endif
