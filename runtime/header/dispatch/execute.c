/* Brings a call's tensors to where its variant runs, and its outputs back. */
#include "runtime/header/dispatch/execute.h"

#include "runtime/header/opencl/device.h"
#include "runtime/header/tensor/tensor.h"
#include "runtime/header/threads/pool.h"

static int tuned_is_read(tuned_role role) {
    return role == TUNED_ROLE_IN || role == TUNED_ROLE_INOUT;
}

/* The first of the call's tensors that has the very bytes of tensor `index`. */
static int tuned_first_alias(const tuned_call *call, const tuned_role *roles, int index) {
    const tuned_tensor *tensor = call->tensors[index];
    for (int other = 0; other < index; other++) {
        const tuned_tensor *alias = call->tensors[other];
        if (roles[other] >= TUNED_ROLE_IN && alias->data == tensor->data &&
            alias->buffer == tensor->buffer && alias->offset == tensor->offset &&
            tuned_size(alias) == tuned_size(tensor))
            return other;
    }
    return index;
}

static int tuned_run_on_device(const tuned_call *call, tuned_run_fn *run, const tuned_role *roles) {
    tuned_ctx *ctx = call->ctx;
    tuned_call staged = *call;
    tuned_tensor copies[TUNED_MAX_TENSORS];
    int status = TUNED_OK, reads_back = 0;

    for (int index = 0; index < TUNED_MAX_TENSORS && !status; index++) {
        const tuned_tensor *tensor = call->tensors[index];
        if (roles[index] < TUNED_ROLE_IN || tensor->buffer)
            continue;
        /* One input may be given twice, as for a plain transpose. */
        const int alias = tuned_first_alias(call, roles, index);
        const int holder =
            roles[index] == TUNED_ROLE_IN && roles[alias] == TUNED_ROLE_IN ? alias : index;
        tuned_cl_block *block = &ctx->cl->staging[holder];
        status = tuned_cl_grow(ctx, block, tuned_size(tensor));
        if (!status && holder == index && tuned_is_read(roles[index]) && tuned_size(tensor))
            status = tuned_cl_write(ctx, block->buffer, 0, tensor->data, tuned_size(tensor));
        tuned_shape_tensor(&copies[index], tensor->type, tensor->rank, tensor->dims);
        copies[index].buffer = block->buffer;
        staged.tensors[index] = &copies[index];
    }
    if (!status)
        status = tuned_run_in_place(&staged, run);

    for (int index = 0; index < TUNED_MAX_TENSORS && !status; index++) {
        const tuned_tensor *tensor = call->tensors[index];
        if (roles[index] < TUNED_ROLE_OUT || tensor->buffer)
            continue;
        reads_back = 1;
        status =
            tuned_cl_read(ctx, ctx->cl->staging[index].buffer, 0, tensor->data, tuned_size(tensor));
    }
    const int waited = reads_back ? tuned_cl_wait(ctx) : TUNED_OK;
    return status ? status : waited;
}

/* An op that works in place gets one mapping, since OpenCL forbids two of bytes being written. */
static int tuned_run_mapped(const tuned_call *call, tuned_run_fn *run, const tuned_role *roles) {
    tuned_ctx *ctx = call->ctx;
    tuned_call mapped = *call;
    tuned_tensor views[TUNED_MAX_TENSORS];
    uint64_t access[TUNED_MAX_TENSORS] = {0};
    void *data[TUNED_MAX_TENSORS] = {NULL};
    int status = TUNED_OK;

    for (int index = 0; index < TUNED_MAX_TENSORS; index++)
        if (roles[index] >= TUNED_ROLE_IN && call->tensors[index]->buffer)
            access[tuned_first_alias(call, roles, index)] |=
                (tuned_is_read(roles[index]) ? TUNED_CL_MAP_READ : 0) |
                (roles[index] >= TUNED_ROLE_OUT ? TUNED_CL_MAP_WRITE : 0);

    for (int index = 0; index < TUNED_MAX_TENSORS && !status; index++) {
        const tuned_tensor *tensor = call->tensors[index];
        if (roles[index] < TUNED_ROLE_IN || !tensor->buffer)
            continue;
        if (access[index] == TUNED_CL_MAP_WRITE)
            access[index] = TUNED_CL_MAP_WRITE_INVALIDATE_REGION;
        if (access[index])
            status = tuned_cl_map(ctx, tensor->buffer, tensor->offset, tuned_size(tensor),
                                  access[index], &data[index]);
        tuned_shape_tensor(&views[index], tensor->type, tensor->rank, tensor->dims);
        views[index].data = data[tuned_first_alias(call, roles, index)];
        mapped.tensors[index] = &views[index];
    }
    if (!status)
        status = tuned_run_in_place(&mapped, run);

    for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        const int unmapped =
            data[index] ? tuned_cl_unmap(ctx, call->tensors[index]->buffer, data[index]) : TUNED_OK;
        status = status ? status : unmapped;
    }
    return status;
}

int tuned_execute(tuned_call *call, tuned_run_fn *run, tuned_place runs_on,
                  const tuned_role *roles) {
    int has_output = 0, on_device = 0;
    for (int index = 0; index < TUNED_MAX_TENSORS && roles[index]; index++) {
        if (roles[index] == TUNED_ROLE_PREPARE)
            continue;
        on_device |= call->tensors[index]->buffer != NULL;
        if (roles[index] >= TUNED_ROLE_OUT && !has_output)
            has_output = tuned_elements(call->tensors[index]) != 0;
    }
    if (!has_output)
        return TUNED_OK;
    if (runs_on == TUNED_DEVICE)
        return tuned_run_on_device(call, run, roles);
    return on_device ? tuned_run_mapped(call, run, roles) : tuned_run_in_place(call, run);
}

int tuned_execute_prepare(tuned_call *call, tuned_run_fn *prepare) {
    const int64_t buffers = call->ctx->device_buffers;
    const int status = tuned_run_in_place(call, prepare);
    return status || call->ctx->device_buffers == buffers ? status : tuned_cl_wait(call->ctx);
}
