/* Handles: laying prepared tensors out, and moving them from a device that has failed. */
#include "runtime/header/api/handle.h"

#include "runtime/header/threads/pool.h"

static void tuned_release_inputs(tuned_handle *handle) {
    for (int index = 0; index < TUNED_MAX_TENSORS; index++)
        tuned_release(&handle->inputs[index]);
    handle->has_inputs = 0;
}

static void tuned_release_layout(tuned_handle *handle) {
    const int layout = handle->layout;
    handle->layout = TUNED_NONE;
    if (layout != TUNED_NONE)
        handle->ctx->router->catalog->layouts[layout].release(handle->ctx, handle->prepared);
}

void tuned_empty_handle(tuned_handle *handle) {
    tuned_release_layout(handle);
    tuned_release_inputs(handle);
    tuned_drop_ids(handle->ctx, &handle->ids);
    tuned_unmap_file(&handle->file);
}

tuned_call tuned_layout_call(tuned_ctx *ctx, const tuned_handle *handle) {
    tuned_call call;
    memset(&call, 0, sizeof call);
    memcpy(call.shape, handle->shape, sizeof call.shape);
    call.ctx = ctx;
    call.prepared = handle->prepared;
    for (int index = 0; index < TUNED_MAX_TENSORS; index++)
        if (handle->op->roles[index] == TUNED_ROLE_PREPARE)
            call.tensors[index] = &handle->inputs[index];
    return call;
}

/* ---- Laying out ---- */

static int tuned_is_saved_from(const tuned_saved_layout *saved, const tuned_layout *layout) {
    return saved && layout->snapshot && tuned_size(&saved->hash) == strlen(layout->hash) &&
           memcmp(saved->hash.data, layout->hash, strlen(layout->hash)) == 0;
}

/* Gives the handle the layout that `variant` reads. On failure it keeps the one that it had. A
 * layout that can be updated has the only true rows, so its handle has no inputs to read. */
static int tuned_lay_out(tuned_handle *handle, int variant, int may_borrow,
                         tuned_saved_layout *saved) {
    tuned_ctx *ctx = handle->ctx;
    if (variant == TUNED_NONE)
        return tuned_no_variant(ctx, handle->op);
    const tuned_variant *chosen = &ctx->router->catalog->variants[variant];
    const tuned_layout *layout = &ctx->router->catalog->layouts[chosen->layout];
    tuned_call call = tuned_layout_call(ctx, handle);
    call.prepared = NULL;
    call.capacity = layout->update && layout->recover ? handle->capacity : 0;
    call.may_borrow = may_borrow && !(call.capacity && chosen->place == TUNED_DEVICE);
    call.snapshot = tuned_is_saved_from(saved, layout) ? &saved->snapshot : NULL;

    const int status = tuned_execute_prepare(&call, layout->prepare);
    if (status && call.prepared)
        layout->release(ctx, call.prepared);
    if (status == TUNED_ERROR_MEMORY)
        tuned_explain(ctx, "no memory to prepare %s", handle->op->name);
    if (status)
        return status;
    tuned_release_layout(handle);
    /* In this order, a child that is forked in between can still move the handle or free it. */
    handle->prepared = call.prepared;
    __atomic_store_n(&handle->layout, chosen->layout, __ATOMIC_RELEASE);
    __atomic_store_n(&handle->place, chosen->place, __ATOMIC_RELEASE);
    handle->capacity = call.capacity;
    handle->has_inputs = handle->has_inputs && !call.capacity;
    if (call.capacity && !call.may_borrow)
        tuned_release_inputs(handle);
    return TUNED_OK;
}

/* Replaces the handle's inputs with copies on the host: all, or those that are on the device. */
static int tuned_copy_inputs(tuned_handle *handle, int all) {
    for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        tuned_tensor given = handle->inputs[index];
        if (handle->op->roles[index] != TUNED_ROLE_PREPARE || (!all && !given.buffer))
            continue;
        const int status = tuned_duplicate(handle->ctx, &handle->inputs[index], TUNED_HOST, &given);
        tuned_release(&given);
        if (status)
            return status;
    }
    return TUNED_OK;
}

int tuned_prepare_handle(tuned_handle *handle, int inputs_last, tuned_saved_layout *saved) {
    tuned_ctx *ctx = handle->ctx;
    const tuned_op *op = handle->op;
    const tuned_hints *hints = &handle->hints;
    int64_t expected[TUNED_MAX_FIELDS];
    tuned_request request = {op, expected, op->prepare_fields, TUNED_NONE, 1, hints->calls};
    if (hints->place == TUNED_DEVICE)
        request.host_share = 0;
    for (int field = 0; field < TUNED_MAX_FIELDS; field++) {
        expected[field] = (op->prepare_fields >> field & 1 ? handle->shape : hints->shape)[field];
        request.known |= (unsigned)(expected[field] != 0) << field;
    }

    const int variant = tuned_choose(ctx, &request);
    if (variant == TUNED_NONE)
        return tuned_no_variant(ctx, op);
    const tuned_catalog *catalog = ctx->router->catalog;
    const int may_fall_back =
        !ctx->router->is_forced && catalog->variants[variant].place == TUNED_DEVICE;
    const int needs_copy = (may_fall_back || op->indexing.is_index) && !inputs_last &&
                           !catalog->layouts[catalog->variants[variant].layout].recover;
    const int keeps = inputs_last || needs_copy;
    int status = tuned_copy_inputs(handle, needs_copy);
    if (status)
        return status;
    if (op->indexing.is_index && !keeps)
        handle->capacity = handle->shape[op->indexing.count];
    status = tuned_lay_out(handle, variant, keeps, saved);
    if (status && may_fall_back) {
        tuned_explain(ctx, "%s fell back to the CPU: %s", op->name, ctx->reason);
        status = tuned_lay_out(handle, tuned_choose_on_host(ctx, &request), keeps, saved);
    }
    if (!keeps)
        tuned_release_inputs(handle);
    return status;
}

/* ---- Getting the inputs back ---- */

int tuned_call_recover(const tuned_handle *handle, tuned_call *call) {
    tuned_ctx *ctx = call->ctx;
    const char *name = handle->op->name;
    tuned_run_fn *recover = tuned_layout_of(ctx, handle)->recover;
    if (handle->place == TUNED_DEVICE && tuned_driver_is_lost())
        return TUNED_FAIL(ctx, TUNED_ERROR_NO_TARGET,
                          "the data of %s is on the device, and " TUNED_DRIVER_LOST
                          "; prepare it again, or with the hint keeps_input",
                          name);
    if (!recover)
        return TUNED_FAIL(ctx, TUNED_ERROR_ARGUMENT,
                          "the layout of %s cannot give its data back; prepare it with the hint "
                          "keeps_input, or give the layout a `recover`",
                          name);
    const int status = tuned_run_in_place(call, recover);
    return status ? TUNED_FAIL(ctx, status, "the data of %s could not be read back: %s", name,
                               status == TUNED_ERROR_MEMORY ? "no memory" : ctx->reason)
                  : TUNED_OK;
}

int tuned_recover_inputs(tuned_ctx *ctx, const tuned_handle *handle, tuned_tensor *inputs) {
    tuned_call call = tuned_layout_call(ctx, handle);
    for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        if (!call.tensors[index])
            continue;
        call.tensors[index] = &inputs[index];
        handle->op->describe(handle->shape, index, &inputs[index]);
        const int status = tuned_give_storage(ctx, &inputs[index], TUNED_HOST);
        if (status)
            return status;
    }
    return tuned_call_recover(handle, &call);
}

int tuned_move_to_host(tuned_handle *handle, int variant) {
    if (handle->has_inputs)
        return tuned_lay_out(handle, variant, 1, NULL);
    int status = tuned_recover_inputs(handle->ctx, handle, handle->inputs);
    if (!status)
        status = tuned_lay_out(handle, variant, 0, NULL);
    tuned_release_inputs(handle);
    return status;
}

/* ---- Making and freeing ---- */

void tuned_start_handle(tuned_handle *handle, tuned_ctx *ctx, const tuned_op *op,
                        const int64_t *shape, const tuned_hints *hints) {
    memset(handle, 0, sizeof *handle);
    if (shape)
        memcpy(handle->shape, shape, sizeof handle->shape);
    handle->ctx = ctx;
    handle->op = op;
    handle->layout = TUNED_NONE;
    handle->hints = *hints;
}

int tuned_make_handle(tuned_handle **handle, tuned_ctx *ctx, const tuned_op *op,
                      const int64_t *shape, const tuned_hints *hints) {
    int valid = hints->calls >= 0 && (hints->place == TUNED_HOST || hints->place == TUNED_DEVICE);
    for (int field = 0; field < TUNED_MAX_FIELDS; field++)
        valid &= hints->shape[field] >= 0;
    if (!valid)
        return TUNED_FAIL(ctx, TUNED_ERROR_ARGUMENT, "a hint is out of range");
    if (!(*handle = (tuned_handle *)tuned_alloc(ctx, sizeof **handle)))
        return TUNED_FAIL(ctx, TUNED_ERROR_MEMORY, "no memory for a handle");
    tuned_start_handle(*handle, ctx, op, shape, hints);
    return TUNED_OK;
}

int tuned_deliver_handle(tuned_handle **result, tuned_handle *handle, int status) {
    if (status) {
        tuned_empty_handle(handle);
        tuned_dealloc(handle->ctx, handle);
        return status;
    }
    tuned_hold(handle->ctx);
    *result = handle;
    return TUNED_OK;
}

static int tuned_build_handle(tuned_handle **result, tuned_call *call, const tuned_op *op,
                              const tuned_hints *hints) {
    unsigned on_device = 0;
    tuned_handle *handle;
    int status = tuned_check_arguments(call, op, TUNED_STAGE_PREPARE, &on_device);
    if (status || (status = tuned_make_handle(&handle, call->ctx, op, call->shape, hints)))
        return status;
    if (on_device)
        handle->hints.place = TUNED_DEVICE;
    for (int index = 0; index < TUNED_MAX_TENSORS; index++)
        if (op->roles[index] == TUNED_ROLE_PREPARE)
            handle->inputs[index] = tuned_retain(call->tensors[index]);
    handle->has_inputs = 1;
    status = tuned_prepare_handle(handle, hints->keeps_input, NULL);
    return tuned_deliver_handle(result, handle, status);
}

int tuned_handle_new(tuned_handle **handle, tuned_call *call, int op, const tuned_hints *hints) {
    if (!handle)
        return TUNED_ERROR_ARGUMENT;
    *handle = NULL;
    tuned_call own = *call;
    const int status = tuned_begin(&own.ctx, call->ctx);
    if (status)
        return status;
    const tuned_op *described = &own.ctx->router->catalog->ops[op];
    return tuned_end(own.ctx, tuned_build_handle(handle, &own, described, hints));
}

/* Freeing cannot fail, so it does without a context of the thread's own. */
void tuned_handle_delete(tuned_handle *handle) {
    if (!handle)
        return;
    tuned_ctx *ctx = handle->ctx;
    tuned_inherit(ctx);
    if (!tuned_is_torn(&handle->gate))
        tuned_empty_handle(handle);
    tuned_dealloc(ctx, handle);
    tuned_let_go(ctx);
}
