/* Choosing a variant: the nearest tuned shape, the best layout, and the processor or the device. */
#include "runtime/header/dispatch/router.h"

#define TUNED_CHOICE_DISTANCE 1e2 /* any size with the same choices is nearer than this */
#define TUNED_RANK_DISTANCE 1e4
#define TUNED_UNTIMED_FACTOR 4.0 /* the presumed slowdown of a layout where it was never timed */
#define TUNED_ROUND_TRIP_MS 0.03 /* the least that a call from the host to a device takes */

typedef struct tuned_search {
    const tuned_router *router;
    const tuned_request *request;
    tuned_place place;
    int target; /* the only one to look at, or TUNED_NONE */
    float coordinates[TUNED_MAX_FIELDS];
    double nearest;
} tuned_search;

static int tuned_can_serve(const tuned_router *router, const tuned_request *request, int index) {
    const tuned_variant *variant = &router->catalog->variants[index];
    return router->states[index] != TUNED_UNUSABLE &&
           (request->layout == TUNED_NONE || request->layout == variant->layout) &&
           variant->accepts(request->shape);
}

/* The point's timing `index` if it can serve the request, else NULL. */
static const tuned_timing *tuned_usable_timing(const tuned_search *search, const tuned_point *point,
                                               int index) {
    const tuned_timing *timing = &search->router->catalog->timings[point->first_timing + index];
    return tuned_can_serve(search->router, search->request, timing->variant) ? timing : NULL;
}

/* HUGE_VAL for a point that is of no use. */
static double tuned_distance(const tuned_search *search, int index) {
    const tuned_router *router = search->router;
    const tuned_request *request = search->request;
    const tuned_point *point = &router->catalog->points[index];
    const int rank = router->ranks[point->target];
    if (!rank || router->catalog->targets[point->target].place != search->place ||
        (search->target != TUNED_NONE && search->target != point->target))
        return HUGE_VAL;

    double distance = TUNED_RANK_DISTANCE * (TUNED_RANK_EXACT - rank);
    for (int field = 0; field < TUNED_MAX_FIELDS; field++) {
        const double gap = (double)(search->coordinates[field] - router->coordinates[index][field]);
        if ((request->known & request->op->size_fields) >> field & 1)
            distance += gap * gap;
        else if (request->known >> field & 1 && request->shape[field] != point->shape[field])
            distance += TUNED_CHOICE_DISTANCE;
    }
    if (distance > search->nearest)
        return distance;
    for (int timing = 0; timing < point->timing_count; timing++)
        if (tuned_usable_timing(search, point, timing))
            return distance;
    return HUGE_VAL;
}

/* Steps *index on to the next of the nearest points. There are several while fields are unknown. */
static const tuned_point *tuned_next_nearest(const tuned_search *search, int *index) {
    const tuned_op *op = search->request->op;
    while (++*index < op->point_count)
        if (tuned_distance(search, op->first_point + *index) <= search->nearest)
            return &search->router->catalog->points[op->first_point + *index];
    return NULL;
}

static int tuned_begin_search(tuned_search *search, const tuned_router *router,
                              const tuned_request *request, tuned_place place, int target) {
    search->router = router;
    search->request = request;
    search->place = place;
    search->target = target;
    search->nearest = HUGE_VAL;
    for (int field = 0; field < TUNED_MAX_FIELDS; field++)
        search->coordinates[field] =
            request->op->size_fields >> field & 1 ? tuned_coordinate(request->shape[field]) : 0;
    for (int index = 0; index < request->op->point_count; index++) {
        const double distance = tuned_distance(search, request->op->first_point + index);
        search->nearest = distance < search->nearest ? distance : search->nearest;
    }
    return search->nearest < HUGE_VAL;
}

static double tuned_call_cost(const tuned_request *request, double run_ms, double prepare_ms) {
    return run_ms + (request->calls ? prepare_ms / (double)request->calls : 0);
}

static double tuned_timing_cost(const tuned_request *request, const tuned_timing *timing) {
    return tuned_call_cost(request, timing->run_ms + request->host_share * timing->transfer_ms,
                           timing->prepare_ms);
}

static double tuned_layout_cost(const tuned_search *search, const tuned_point *point, int layout) {
    double least = HUGE_VAL;
    for (int index = 0; index < point->timing_count; index++) {
        const tuned_timing *timing = tuned_usable_timing(search, point, index);
        if (!timing)
            continue;
        const double cost = tuned_timing_cost(search->request, timing);
        if (search->router->catalog->variants[timing->variant].layout == layout)
            return cost;
        least = cost < least ? cost : least;
    }
    return least * TUNED_UNTIMED_FACTOR;
}

/* The variant whose layout has the lowest geometric mean of costs over the nearest points. */
static int tuned_best_measured(const tuned_search *search) {
    double best_score = HUGE_VAL, best_cost = HUGE_VAL;
    int best = TUNED_NONE, cursor = -1;
    for (const tuned_point *point; (point = tuned_next_nearest(search, &cursor));) {
        for (int index = 0; index < point->timing_count; index++) {
            const tuned_timing *timing = tuned_usable_timing(search, point, index);
            if (!timing)
                continue;
            const int layout = search->router->catalog->variants[timing->variant].layout;
            const double cost = tuned_timing_cost(search->request, timing);
            double score = 0;
            int inner = -1;
            for (const tuned_point *other; (other = tuned_next_nearest(search, &inner));)
                score += log(tuned_layout_cost(search, other, layout));
            if (score < best_score || (score <= best_score && cost < best_cost)) {
                best = timing->variant;
                best_score = score;
                best_cost = cost;
            }
        }
    }
    return best;
}

/* The first that can serve, of the target that fits best. */
static int tuned_best_default(const tuned_router *router, const tuned_request *request,
                              tuned_place place) {
    int best = TUNED_NONE, best_rank = -1;
    for (int count = 0; count < request->op->variant_count; count++) {
        const int index = request->op->first_variant + count;
        const tuned_variant *variant = &router->catalog->variants[index];
        const int rank = variant->target == TUNED_NONE ? 0 : router->ranks[variant->target];
        if (variant->is_default && variant->place == place && rank > best_rank &&
            tuned_can_serve(router, request, index)) {
            best = index;
            best_rank = rank;
        }
    }
    return best;
}

static int tuned_choose_on(const tuned_router *router, const tuned_request *request,
                           tuned_place place) {
    tuned_search search;
    return tuned_begin_search(&search, router, request, place, TUNED_NONE)
               ? tuned_best_measured(&search)
               : tuned_best_default(router, request, place);
}

int tuned_choose_on_host(const tuned_ctx *ctx, const tuned_request *request) {
    return tuned_choose_on(ctx->router, request, TUNED_HOST);
}

/* How the request's data compares in size with the point's; its work shrinks at least as fast. */
static double tuned_relative_size(const tuned_request *request, const tuned_point *point) {
    int64_t shape[TUNED_MAX_FIELDS];
    for (int field = 0; field < TUNED_MAX_FIELDS; field++)
        shape[field] = (request->known >> field & 1 ? request->shape : point->shape)[field];
    double asked = 0, measured = 1;
    for (int index = 0; index < TUNED_MAX_TENSORS && request->op->roles[index]; index++) {
        tuned_tensor tensor;
        request->op->describe(shape, index, &tensor);
        asked += (double)tuned_elements(&tensor);
        request->op->describe(point->shape, index, &tensor);
        measured += (double)tuned_elements(&tensor);
    }
    return (asked + 1) / measured;
}

/* The processor's cost on a device's point, with the transfers of the tensors on the device. */
static double tuned_processor_cost(const tuned_search *search, const tuned_point *point) {
    const double transfer_ms = search->router->catalog->timings[point->first_timing].transfer_ms;
    return tuned_call_cost(search->request,
                           point->cpu_ms + (1 - search->request->host_share) * transfer_ms,
                           point->cpu_prepare_ms);
}

/* Whether the device of `target`, or of any, is the better place. Without times that bear on this
 * device, the work goes to where most of its tensors are. */
static int tuned_device_wins(const tuned_router *router, const tuned_request *request, int target) {
    tuned_search search;
    if (!tuned_begin_search(&search, router, request, TUNED_DEVICE, target))
        return request->host_share < 0.5;
    const int layout = router->catalog->variants[tuned_best_measured(&search)].layout;
    double advantage = 0;
    int cursor = -1;
    for (const tuned_point *point; (point = tuned_next_nearest(&search, &cursor));) {
        if (router->ranks[point->target] == TUNED_RANK_FOREIGN)
            return request->host_share < 0.5;
        if (!(point->cpu_ms > 0))
            return 1;
        const double processor = tuned_processor_cost(&search, point);
        const double size = request->host_share < 1 ? 1 : tuned_relative_size(request, point);
        const double device = tuned_layout_cost(&search, point, layout);
        const double least = size < 1 ? fmin(device, TUNED_ROUND_TRIP_MS) / size : 0;
        advantage += log(processor / fmax(device, least));
    }
    return advantage > 0;
}

/* Loading a driver is slow, so it waits until one of the baked devices would be used. */
static void tuned_search_if_worthwhile(tuned_ctx *ctx, const tuned_request *request) {
    const tuned_router *router = ctx->router;
    for (int target = 0; target < router->catalog->target_count && !router->has_searched; target++)
        if (router->catalog->targets[target].place == TUNED_DEVICE &&
            tuned_device_wins(router, request, target) &&
            tuned_search_devices(ctx, TUNED_RANK_FAMILY))
            tuned_explain(ctx, "%s runs on the CPU: %s", request->op->name, ctx->reason);
}

int tuned_choose(tuned_ctx *ctx, const tuned_request *request) {
    const tuned_router *router = ctx->router;
    if (router->is_forced)
        return tuned_choose_on(router, request, router->forced_place);
    const int on_host = tuned_choose_on_host(ctx, request);
    if (request->layout != TUNED_NONE && on_host != TUNED_NONE)
        return on_host;
    tuned_search_if_worthwhile(ctx, request);
    if (!router->has_searched && on_host == TUNED_NONE)
        tuned_require_device(ctx);
    if (!ctx->cl->queue ||
        (on_host != TUNED_NONE && !tuned_device_wins(router, request, TUNED_NONE)))
        return on_host;
    const int on_device = tuned_choose_on(router, request, TUNED_DEVICE);
    return on_device == TUNED_NONE ? on_host : on_device;
}
