/* Public calls: checking arguments, routing them to a variant, and falling back. */
#include "runtime/header/api/dispatch.h"

#include "runtime/header/api/record.h"
#include "runtime/header/threads/pool.h"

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
    tuned_route *routes = tuned_caller_of(call->ctx)->routes;
    const uint64_t key =
        (uint64_t)(op->first_variant + 1) << 44 | (uint64_t)(layout + 1) << 24 | on_device;
    uint64_t hash = key ^ key >> 32;
    TUNED_UNROLLED for (int field = 0; field < TUNED_MAX_FIELDS; field++) {
        hash += (uint64_t)call->shape[field] << 5 * field % 48;
    }
    tuned_route *route = &routes[hash * 0x9e3779b97f4a7c15u >> (64 - TUNED_ROUTE_BITS)];
    uint64_t differences = route->key ^ key;
    TUNED_UNROLLED for (int field = 0; field < TUNED_MAX_FIELDS; field++) {
        differences |= (uint64_t)(route->shape[field] ^ call->shape[field]);
    }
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
    const tuned_cl *cl = call->ctx->cl;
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

TUNED_INLINE void tuned_note_variant(tuned_ctx *ctx, const char *label, tuned_place place) {
    ctx->last_variant = label;
    ctx->last_place = place;
}

const char *tuned_last_variant(const tuned_ctx *ctx) {
    const tuned_ctx *own = tuned_find_own(ctx);
    return own && own->last_variant ? own->last_variant : "";
}

tuned_place tuned_last_place(const tuned_ctx *ctx) {
    const tuned_ctx *own = tuned_find_own(ctx);
    return own ? own->last_place : TUNED_HOST;
}

int tuned_last_threads(const tuned_ctx *ctx) {
    const tuned_ctx *own = tuned_find_own(ctx);
    return own ? own->last_threads : 0;
}

TUNED_INLINE int tuned_run_variant(tuned_call *call, const tuned_op *op, int index) {
    tuned_ctx *ctx = call->ctx;
    const tuned_variant *variant = &ctx->router->catalog->variants[index];
    tuned_note_variant(ctx, variant->label, variant->place);
    ctx->ignores_cores =
        variant->target != TUNED_NONE && !ctx->router->is_this_model[variant->target];
    tuned_role roles[TUNED_MAX_TENSORS];
    memcpy(roles, op->roles, sizeof roles);
    for (int tensor = 0; ctx->turn && tensor < TUNED_MAX_TENSORS; tensor++)
        roles[tensor] = tuned_role_in(call, op, tensor); /* it matters only to transfers */
    const int status = tuned_execute(call, variant->run, variant->place, roles);
    if (status == TUNED_ERROR_MEMORY && variant->place == TUNED_HOST)
        tuned_explain(ctx, "no memory to run %s", op->name);
    return status;
}

TUNED_INLINE void tuned_bind_handle(tuned_call *call, const tuned_op *op,
                                    const tuned_handle *handle) {
    call->prepared = handle->prepared;
    TUNED_UNROLLED for (int field = 0; field < TUNED_MAX_FIELDS; field++) {
        if (op->prepare_fields >> field & 1)
            call->shape[field] = handle->shape[field];
    }
}

/* Moving is a change, so the call leaves the handle and comes back, perhaps after other changes.
 * It is one that a forked child can take up, and neither beginning can fail. */
static int tuned_move_handle(tuned_ctx *ctx, tuned_handle *handle, int variant) {
    tuned_end(ctx, TUNED_OK);
    tuned_begin_on(&ctx, handle, 1);
    const int status =
        handle->place == TUNED_DEVICE ? tuned_move_to_host(handle, variant) : TUNED_OK;
    tuned_end(ctx, TUNED_OK);
    tuned_begin_reading(&ctx, handle);
    return status;
}

/* Moves the call, and its handle if it has one, to the processor. */
static int tuned_fall_back(tuned_call *call, const tuned_op *op, tuned_handle *handle,
                           tuned_route *route, int failure) {
    tuned_request request = tuned_request_of(call, op, TUNED_NONE);
    int variant = tuned_choose_on_host(call->ctx, &request);
    if (variant == TUNED_NONE)
        return failure;
    if (!handle) {
        route->variant = variant;
        return tuned_run_variant(call, op, variant);
    }
    unsigned on_device = 0;
    int status = tuned_move_handle(call->ctx, handle, variant);
    tuned_bind_handle(call, op, handle);
    if (status || (status = tuned_check_arguments(call, op, TUNED_STAGE_RUN, &on_device)))
        return status;
    request.layout = handle->layout;
    variant = tuned_choose_on_host(call->ctx, &request);
    return variant == TUNED_NONE ? failure : tuned_run_variant(call, op, variant);
}

static int tuned_try_device(tuned_call *call, const tuned_op *op, tuned_handle *handle,
                            tuned_route *route) {
    tuned_ctx *ctx = call->ctx;
    const tuned_variant *variant = &ctx->router->catalog->variants[route->variant];
    tuned_claim_turn(ctx);
    unsigned char *state = &ctx->router->states[route->variant];
    if (*state == TUNED_FAILED)
        return tuned_fall_back(call, op, handle, route, TUNED_ERROR_LAUNCH);

    int status = *state == TUNED_UNCHECKED ? tuned_self_check(ctx, op, variant) : TUNED_OK;
    const int64_t launches = ctx->cl->launches, deliveries = ctx->cl->deliveries;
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
    if (ctx->shared->record)
        tuned_record_call(ctx, op, call->shape);
    tuned_route *route = tuned_find_route(call, op, layout, on_device);
    if (handle && handle->place == TUNED_DEVICE && !ctx->cl->queue && !ctx->router->is_forced) {
        tuned_explain(ctx, "%s fell back to the CPU: " TUNED_DRIVER_LOST, op->name);
        return tuned_fall_back(call, op, handle, route, TUNED_ERROR_NO_TARGET);
    }
    if (route->variant == TUNED_NONE)
        return tuned_no_variant(ctx, op);
    const tuned_variant *variant = &ctx->router->catalog->variants[route->variant];
    if (variant->place == TUNED_DEVICE)
        return tuned_try_device(call, op, handle, route);
    status = tuned_run_variant(call, op, route->variant);
    if (!status && !on_device && !ctx->shared->record)
        tuned_remember_call(shortcut, call, op, layout, variant);
    return status;
}

/* The same for an index, whose layout knows nothing of ids. While a call moves its handle to the
 * processor, another thread's change may come first, and then it starts again. */
static __attribute__((noinline)) int tuned_serve_index(const tuned_call *call, const tuned_op *op,
                                                       tuned_handle *handle,
                                                       tuned_shortcut *shortcut) {
    int64_t version;
    int status;
    do {
        tuned_call own = *call;
        tuned_tensor mask;
        version = handle->version;
        tuned_bind_handle(&own, op, handle);
        status = tuned_is_renumbered(&handle->ids)
                     ? tuned_mask_by_place(&own, op, &handle->ids, &mask)
                     : TUNED_OK;
        status = status ? status : tuned_serve(&own, op, handle, shortcut);
    } while (version != handle->version);
    return status ? status
                  : tuned_places_to_ids(call->ctx, &handle->ids, handle->shape[op->indexing.count],
                                        call->tensors[op->indexing.ids]);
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
    tuned_note_variant(ctx, shortcut->label, TUNED_HOST);
    ctx->ignores_cores = shortcut->ignores_cores;
    const int status = tuned_run_in_place(&shortcut->call, shortcut->run);
    if (status == TUNED_ERROR_MEMORY)
        tuned_explain(ctx, "no memory to run %s", op->name);
    return status;
}

/* Every call that runs an op. It has a context or a handle, unless the caller's was NULL. */
TUNED_INLINE int tuned_enter(tuned_call *call, const tuned_op *op, tuned_handle *handle) {
    tuned_ctx *ctx = NULL;
    int status = handle ? tuned_begin_reading(&ctx, handle) : tuned_begin(&ctx, call->ctx);
    if (status)
        return status;
    call->ctx = ctx;
    if (handle)
        tuned_bind_handle(call, op, handle);
    tuned_shortcut *shortcut = tuned_shortcut_for(tuned_caller_of(ctx)->shortcuts, call, op);
    const int is_index = handle && op->indexing.is_index;
    if (__builtin_expect(
            !(is_index && tuned_is_renumbered(&handle->ids)) &&
                tuned_repeats(shortcut, call, op, handle ? handle->layout : TUNED_NONE),
            1)) {
        status = tuned_take_shortcut(call, op, shortcut);
    } else {
        tuned_call copy;
        tuned_copy_call(&copy, call);
        status = is_index ? tuned_serve_index(&copy, op, handle, shortcut)
                          : tuned_serve(&copy, op, handle, shortcut);
    }
    tuned_yield_turn(ctx);
    if (handle)
        tuned_leave_gate(ctx, &handle->gate);
    return status;
}

/* One copy serves both, since it is long where the op is not a constant. */
static __attribute__((noinline, unused)) int tuned_enter_any(tuned_call *call, const tuned_op *op,
                                                             tuned_handle *handle) {
    return tuned_enter(call, op, handle);
}

int tuned_dispatch(tuned_call *call, int op) {
    return call->ctx ? tuned_enter_any(call, &call->ctx->router->catalog->ops[op], NULL)
                     : TUNED_ERROR_ARGUMENT;
}

int tuned_handle_dispatch(tuned_handle *handle, tuned_call *call) {
    return handle ? tuned_enter_any(call, handle->op, handle) : TUNED_ERROR_ARGUMENT;
}
