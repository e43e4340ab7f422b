/* Public calls: checking arguments, routing them to a variant, handles, and falling back. */
#include "router.h"

struct tuned_handle {
    tuned_ctx *ctx;
    const tuned_op *op;
    int64_t shape[TUNED_MAX_FIELDS];
    int layout;
    void *prepared;
    /* The prepared tensors on the host, while the layout borrows them or a fall-back needs them. */
    int has_inputs;
    tuned_tensor inputs[TUNED_MAX_TENSORS];
};

/* Admits the tensors of one stage and finds the shape. Bit i of *on_device is for tensor i. */
TUNED_INLINE int tuned_check_arguments(tuned_call *call, const tuned_op *op, tuned_stage stage,
                                       unsigned *on_device) {
    for (int index = 0; index < TUNED_MAX_TENSORS && op->roles[index]; index++) {
        const tuned_role role = op->roles[index];
        if ((role == TUNED_ROLE_PREPARE) != (stage == TUNED_STAGE_PREPARE))
            continue;
        const int status = tuned_admit(call->ctx, call->tensors[index], role >= TUNED_ROLE_OUT,
                                       op->tensor_names[index]);
        if (status)
            return status;
        *on_device |= (unsigned)(call->tensors[index]->buffer != NULL) << index;
    }
    const char *reason = "";
    const int status = op->bind(call, stage, &reason);
    if (status)
        tuned_explain(call->ctx, "%s", reason);
    return status;
}

static int tuned_no_variant(tuned_ctx *ctx, const tuned_op *op) {
    return TUNED_FAIL(ctx, TUNED_ERROR_NO_TARGET, "this target has no variant of %s for the call",
                      op->name);
}

/* ---- Handles ---- */

static void tuned_release_inputs(tuned_handle *handle) {
    for (int index = 0; index < TUNED_MAX_TENSORS; index++)
        tuned_release(&handle->inputs[index]);
    handle->has_inputs = 0;
}

static void tuned_release_layout(tuned_handle *handle) {
    if (handle->layout != TUNED_NONE)
        handle->ctx->router->catalog->layouts[handle->layout].release(handle->ctx,
                                                                      handle->prepared);
}

/* A call of a layout's function on the handle's inputs. */
static tuned_call tuned_layout_call(const tuned_handle *handle) {
    tuned_call call;
    memset(&call, 0, sizeof call);
    memcpy(call.shape, handle->shape, sizeof call.shape);
    call.ctx = handle->ctx;
    for (int index = 0; index < TUNED_MAX_TENSORS; index++)
        if (handle->op->roles[index] == TUNED_ROLE_PREPARE)
            call.tensors[index] = &handle->inputs[index];
    return call;
}

/* Gives the handle the layout that `variant` reads. On failure it keeps the one that it had. */
static int tuned_lay_out(tuned_handle *handle, int variant, int may_borrow) {
    tuned_ctx *ctx = handle->ctx;
    if (variant == TUNED_NONE)
        return tuned_no_variant(ctx, handle->op);
    tuned_call call = tuned_layout_call(handle);
    call.may_borrow = may_borrow;

    const tuned_catalog *catalog = ctx->router->catalog;
    const int layout = catalog->variants[variant].layout;
    const int status = tuned_execute_prepare(&call, catalog->layouts[layout].prepare);
    if (status && call.prepared)
        catalog->layouts[layout].release(ctx, call.prepared);
    if (status == TUNED_ERROR_MEMORY)
        tuned_explain(ctx, "no memory to prepare %s", handle->op->name);
    if (status)
        return status;
    tuned_release_layout(handle);
    handle->layout = layout;
    handle->prepared = call.prepared;
    return TUNED_OK;
}

/* Makes the handle's inputs copies on the host, if they are on the device or `all` is set. */
static int tuned_copy_inputs(tuned_handle *handle, const tuned_call *call, int all) {
    for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        const tuned_tensor *given = call->tensors[index];
        if (handle->op->roles[index] != TUNED_ROLE_PREPARE)
            continue;
        if (!all && !given->buffer) {
            handle->inputs[index] = tuned_retain(given);
            continue;
        }
        const int status = tuned_duplicate(handle->ctx, &handle->inputs[index], TUNED_HOST, given);
        if (status)
            return status;
    }
    handle->has_inputs = 1;
    return TUNED_OK;
}

/* Makes the handle's inputs again from its layout on the device. */
static int tuned_recover_inputs(tuned_handle *handle) {
    tuned_ctx *ctx = handle->ctx;
    tuned_call call = tuned_layout_call(handle);
    call.prepared = handle->prepared;
    int status = TUNED_OK;
    for (int index = 0; index < TUNED_MAX_TENSORS && !status; index++) {
        if (!call.tensors[index])
            continue;
        handle->op->describe(handle->shape, index, &handle->inputs[index]);
        status = tuned_give_storage(ctx, &handle->inputs[index], TUNED_HOST);
    }
    if (!status)
        status = ctx->router->catalog->layouts[handle->layout].recover(&call);
    if (!status)
        return TUNED_OK;
    tuned_release_inputs(handle);
    return TUNED_FAIL(ctx, status,
                      "%s failed on the device, and its data could not be read back: %s",
                      handle->op->name, ctx->reason);
}

static int tuned_move_to_host(tuned_handle *handle, int variant) {
    if (handle->has_inputs)
        return tuned_lay_out(handle, variant, 1);
    int status = tuned_recover_inputs(handle);
    if (!status)
        status = tuned_lay_out(handle, variant, 0);
    tuned_release_inputs(handle);
    return status;
}

static int tuned_fill_handle(tuned_handle *handle, const tuned_call *call,
                             const tuned_hints *hints) {
    tuned_ctx *ctx = handle->ctx;
    const tuned_op *op = handle->op;
    int64_t expected[TUNED_MAX_FIELDS];
    tuned_request request = {op, expected, op->prepare_fields, TUNED_NONE, 1, hints->calls};
    if (hints->place == TUNED_DEVICE)
        request.host_share = 0;
    for (int field = 0; field < TUNED_MAX_FIELDS; field++) {
        expected[field] = (op->prepare_fields >> field & 1 ? handle->shape : hints->shape)[field];
        request.known |= (unsigned)(expected[field] != 0) << field;
    }

    const int variant = tuned_choose(ctx, &request);
    const tuned_catalog *catalog = ctx->router->catalog;
    const int may_fall_back = variant != TUNED_NONE && !ctx->router->is_forced &&
                              catalog->variants[variant].place == TUNED_DEVICE;
    const int needs_copy =
        may_fall_back && !catalog->layouts[catalog->variants[variant].layout].recover;
    const int keeps = hints->keeps_input || needs_copy;
    int status = tuned_copy_inputs(handle, call, needs_copy && !hints->keeps_input);
    if (status)
        return status;
    status = tuned_lay_out(handle, variant, keeps);
    if (status && may_fall_back) {
        tuned_explain(ctx, "%s fell back to the CPU: %s", op->name, ctx->reason);
        status = tuned_lay_out(handle, tuned_choose_on_host(ctx, &request), keeps);
    }
    if (!keeps)
        tuned_release_inputs(handle);
    return status;
}

static int tuned_check_hints(tuned_ctx *ctx, const tuned_hints *hints) {
    int valid = hints->calls >= 0 && (hints->place == TUNED_HOST || hints->place == TUNED_DEVICE);
    for (int field = 0; field < TUNED_MAX_FIELDS; field++)
        valid &= hints->shape[field] >= 0;
    return valid ? TUNED_OK : TUNED_FAIL(ctx, TUNED_ERROR_ARGUMENT, "a hint is out of range");
}

static int tuned_build_handle(tuned_handle **result, tuned_call *call, const tuned_op *op,
                              tuned_hints hints) {
    tuned_ctx *ctx = call->ctx;
    unsigned on_device = 0;
    int status = tuned_check_hints(ctx, &hints);
    if (status || (status = tuned_check_arguments(call, op, TUNED_STAGE_PREPARE, &on_device)))
        return status;
    if (on_device)
        hints.place = TUNED_DEVICE;

    tuned_handle *handle = (tuned_handle *)tuned_alloc(ctx, sizeof *handle);
    if (!handle)
        return TUNED_FAIL(ctx, TUNED_ERROR_MEMORY, "no memory for a handle");
    memset(handle, 0, sizeof *handle);
    memcpy(handle->shape, call->shape, sizeof handle->shape);
    handle->ctx = ctx;
    handle->op = op;
    handle->layout = TUNED_NONE;
    if ((status = tuned_fill_handle(handle, call, &hints))) {
        tuned_release_inputs(handle);
        tuned_dealloc(ctx, handle);
        return status;
    }
    tuned_hold(ctx);
    *result = handle;
    return TUNED_OK;
}

int tuned_handle_new(tuned_handle **handle, tuned_call *call, int op, const tuned_hints *hints) {
    tuned_ctx *ctx = call->ctx;
    if (handle)
        *handle = NULL;
    if (!ctx || !handle)
        return TUNED_ERROR_ARGUMENT;
    tuned_lock(ctx);
    return tuned_unlock(ctx,
                        tuned_build_handle(handle, call, &ctx->router->catalog->ops[op], *hints));
}

void tuned_handle_delete(tuned_handle *handle) {
    if (!handle)
        return;
    tuned_ctx *ctx = handle->ctx;
    tuned_lock(ctx);
    tuned_release_layout(handle);
    tuned_release_inputs(handle);
    tuned_dealloc(ctx, handle);
    tuned_unlock(ctx, TUNED_OK);
    tuned_let_go(ctx);
}

/* ---- Calls ---- */

static tuned_request tuned_request_of(const tuned_call *call, const tuned_op *op, int layout) {
    double all = 0, on_device = 0;
    for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        if (op->roles[index] < TUNED_ROLE_IN)
            continue;
        const double bytes = (double)tuned_size(call->tensors[index]) + 1;
        all += bytes;
        on_device += call->tensors[index]->buffer ? bytes : 0;
    }
    const tuned_request request = {op,     call->shape,         op->size_fields | op->choice_fields,
                                   layout, 1 - on_device / all, 0};
    return request;
}

TUNED_INLINE tuned_route *tuned_find_route(const tuned_call *call, const tuned_op *op, int layout,
                                           unsigned on_device) {
    tuned_router *router = call->ctx->router;
    const uint64_t key =
        (uint64_t)(op->first_variant + 1) << 36 | (uint64_t)(layout + 1) << 8 | on_device;
    uint64_t hash = key ^ key >> 32;
    TUNED_UNROLLED for (int field = 0; field < TUNED_MAX_FIELDS; field++) hash +=
        (uint64_t)call->shape[field] << 5 * field;
    tuned_route *route = &router->routes[hash * 0x9e3779b97f4a7c15u >> (64 - TUNED_ROUTE_BITS)];
    uint64_t differences = route->key ^ key;
    TUNED_UNROLLED for (int field = 0; field < TUNED_MAX_FIELDS; field++) differences |=
        (uint64_t)(route->shape[field] ^ call->shape[field]);
    if (differences) {
        const tuned_request request = tuned_request_of(call, op, layout);
        memcpy(route->shape, call->shape, sizeof route->shape);
        route->key = key;
        route->variant = tuned_choose(call->ctx, &request);
    }
    return route;
}

TUNED_INLINE tuned_role tuned_role_in(const tuned_call *call, const tuned_op *op, int index) {
    return op->read_if[index] && call->scalars[op->read_if[index] - 1] == 0 ? TUNED_ROLE_OUT
                                                                            : op->roles[index];
}

/* Whether a failed call, which began at these counts, may have changed one of its own inputs. */
static int tuned_spoilt_input(const tuned_call *call, const tuned_op *op, int64_t launches,
                              int64_t deliveries) {
    const tuned_cl *cl = &call->ctx->cl;
    for (int out = 0; out < TUNED_MAX_TENSORS; out++) {
        if (op->roles[out] < TUNED_ROLE_OUT ||
            (call->tensors[out]->buffer ? cl->launches == launches : cl->deliveries == deliveries))
            continue;
        for (int in = 0; in < TUNED_MAX_TENSORS; in++)
            if ((op->roles[in] == TUNED_ROLE_IN ||
                 tuned_role_in(call, op, in) == TUNED_ROLE_INOUT) &&
                tuned_overlap(call->tensors[in], call->tensors[out]))
                return 1;
    }
    return 0;
}

TUNED_INLINE int tuned_run_variant(tuned_call *call, const tuned_op *op, int index) {
    tuned_ctx *ctx = call->ctx;
    const tuned_variant *variant = &ctx->router->catalog->variants[index];
    ctx->last_variant = variant->label;
    ctx->last_place = variant->place;
    ctx->ignores_cores =
        variant->target != TUNED_NONE && ctx->router->ranks[variant->target] != TUNED_RANK_EXACT;
    tuned_role roles[TUNED_MAX_TENSORS];
    memcpy(roles, op->roles, sizeof roles);
    for (int tensor = 0; ctx->cl.queue && tensor < TUNED_MAX_TENSORS; tensor++)
        roles[tensor] = tuned_role_in(call, op, tensor); /* it matters only to transfers */
    const int status = tuned_execute(call, variant->run, variant->place, roles);
    if (status == TUNED_ERROR_MEMORY && variant->place == TUNED_HOST)
        tuned_explain(ctx, "no memory to run %s", op->name);
    return status;
}

/* Moves the call, and its handle if it has one, to the processor. */
static int tuned_fall_back(tuned_call *call, const tuned_op *op, tuned_handle *handle,
                           tuned_route *route, int failure) {
    const tuned_request request = tuned_request_of(call, op, TUNED_NONE);
    const int variant = tuned_choose_on_host(call->ctx, &request);
    if (variant == TUNED_NONE)
        return failure;
    if (handle) {
        const int status = tuned_move_to_host(handle, variant);
        if (status)
            return status;
        call->prepared = handle->prepared;
    } else {
        route->variant = variant;
    }
    return tuned_run_variant(call, op, variant);
}

static int tuned_try_device(tuned_call *call, const tuned_op *op, tuned_handle *handle,
                            tuned_route *route) {
    tuned_ctx *ctx = call->ctx;
    const tuned_variant *variant = &ctx->router->catalog->variants[route->variant];
    unsigned char *state = &ctx->router->states[route->variant];
    if (*state == TUNED_FAILED)
        return tuned_fall_back(call, op, handle, route, TUNED_ERROR_LAUNCH);

    int status = *state == TUNED_UNCHECKED ? tuned_self_check(ctx, op, variant) : TUNED_OK;
    const int64_t launches = ctx->cl.launches, deliveries = ctx->cl.deliveries;
    if (!status) {
        *state = TUNED_TRUSTED;
        if (!(status = tuned_run_variant(call, op, route->variant)))
            return TUNED_OK;
    }
    if (ctx->router->is_forced)
        return TUNED_FAIL(ctx, status, "%s failed with %s: %s", op->name, variant->label,
                          ctx->reason);
    if (status != TUNED_ERROR_MEMORY) /* smaller calls may still fit */
        *state = TUNED_FAILED;
    if (tuned_spoilt_input(call, op, launches, deliveries))
        return TUNED_FAIL(ctx, status, "%s failed while updating a tensor in place: %s", op->name,
                          ctx->reason);
    tuned_explain(ctx, "%s fell back to the CPU from %s: %s", op->name, variant->label,
                  ctx->reason);
    return tuned_fall_back(call, op, handle, route, status);
}

/* Checks and routes a call. If it went well on the host, `shortcut` gets to repeat it. */
static __attribute__((noinline)) int tuned_serve(tuned_call *call, const tuned_op *op,
                                                 tuned_handle *handle, tuned_shortcut *shortcut) {
    tuned_ctx *ctx = call->ctx;
    const int layout = handle ? handle->layout : TUNED_NONE;
    unsigned on_device = 0;
    int status = tuned_check_arguments(call, op, TUNED_STAGE_RUN, &on_device);
    if (status)
        return status;
    tuned_route *route = tuned_find_route(call, op, layout, on_device);
    if (route->variant == TUNED_NONE)
        return tuned_no_variant(ctx, op);
    const tuned_variant *variant = &ctx->router->catalog->variants[route->variant];
    if (variant->place == TUNED_DEVICE)
        return tuned_try_device(call, op, handle, route);
    status = tuned_run_variant(call, op, route->variant);
    if (!status && !on_device)
        tuned_remember_call(shortcut, call, op, layout, variant);
    return status;
}

TUNED_INLINE int tuned_take_shortcut(const tuned_call *call, const tuned_op *op,
                                     tuned_shortcut *shortcut) {
    tuned_ctx *ctx = call->ctx;
    TUNED_UNROLLED for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        if (tuned_is_passed(op, index))
            shortcut->call.tensors[index] = call->tensors[index];
    }
    TUNED_UNROLLED for (int index = 0; index < TUNED_MAX_SCALARS; index++) {
        shortcut->call.scalars[index] = call->scalars[index];
    }
    shortcut->call.prepared = call->prepared;
    ctx->last_variant = shortcut->label;
    ctx->last_place = TUNED_HOST;
    ctx->ignores_cores = shortcut->ignores_cores;
    const int status = tuned_run_in_place(&shortcut->call, shortcut->run);
    if (status == TUNED_ERROR_MEMORY)
        tuned_explain(ctx, "no memory to run %s", op->name);
    return status;
}

/* Every call that runs an op. It has a context or a handle, unless the caller's was NULL. */
TUNED_INLINE int tuned_enter(tuned_call *call, const tuned_op *op, tuned_handle *handle) {
    tuned_ctx *ctx = handle ? handle->ctx : call->ctx;
    if (!ctx)
        return TUNED_ERROR_ARGUMENT;
    const int is_owner = tuned_begin_turn(&ctx->turns);
    call->ctx = ctx;
    if (handle) {
        call->prepared = handle->prepared;
        TUNED_UNROLLED for (int field = 0; field < TUNED_MAX_FIELDS; field++) {
            if (op->prepare_fields >> field & 1)
                call->shape[field] = handle->shape[field];
        }
    }
    tuned_shortcut *shortcut = tuned_shortcut_for(ctx->router->shortcuts, call, op);
    int status;
    if (__builtin_expect(tuned_repeats(shortcut, call, op, handle ? handle->layout : TUNED_NONE),
                         1)) {
        status = tuned_take_shortcut(call, op, shortcut);
    } else {
        tuned_call copy;
        tuned_copy_call(&copy, call);
        status = tuned_serve(&copy, op, handle, shortcut);
    }
    tuned_end_turn(&ctx->turns, is_owner);
    return status;
}

int tuned_dispatch(tuned_call *call, int op) {
    return call->ctx ? tuned_enter(call, &call->ctx->router->catalog->ops[op], NULL)
                     : TUNED_ERROR_ARGUMENT;
}

int tuned_handle_dispatch(tuned_handle *handle, tuned_call *call) {
    return handle ? tuned_enter(call, handle->op, handle) : TUNED_ERROR_ARGUMENT;
}
