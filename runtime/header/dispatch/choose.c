/* Choosing a variant: the call's region, the best layout, and the processor or the device. */
#include "runtime/header/dispatch/router.h"

/* What keeps a region from being a call's own. Each outweighs all those after it. */
#define TUNED_OUTSIDE_DISTANCE 1e7
#define TUNED_RANK_DISTANCE 1e4
#define TUNED_DEFAULT_DISTANCE 1e3
#define TUNED_CHOICE_DISTANCE 1e2

#define TUNED_MAX_NEAREST 64
#define TUNED_UNTIMED_FACTOR 4.0 /* the presumed slowdown of a layout where it was never timed */
#define TUNED_ROUND_TRIP_MS 0.03 /* the least that a call from the host to a device takes */

typedef struct tuned_search {
    const tuned_router *router;
    const tuned_request *request;
    tuned_place place;
    int target;      /* the only one to look at, or TUNED_NONE */
    int needs_times; /* whether to pass over the defaults */
    int count;       /* of the nearest regions, which are several while fields are unknown */
    const tuned_region *nearest[TUNED_MAX_NEAREST];
} tuned_search;

static int tuned_can_serve(const tuned_router *router, const tuned_request *request, int index) {
    const tuned_variant *variant = &router->catalog->variants[index];
    return router->states[index] != TUNED_UNUSABLE &&
           (request->layout == TUNED_NONE || request->layout == variant->layout) &&
           variant->accepts(request->shape);
}

/* The region's timing `index` if it can serve the request, else NULL. */
static const tuned_timing *tuned_usable_timing(const tuned_search *search,
                                               const tuned_region *region, int index) {
    const tuned_timing *timing = &search->router->catalog->timings[region->first_timing + index];
    return tuned_can_serve(search->router, search->request, timing->variant) ? timing : NULL;
}

/* How far a size lies outside a span: from 0 up to 1, as their ratio grows. */
static double tuned_gap(int64_t size, tuned_span span) {
    if (size < span.least)
        return 1 - (double)size / (double)span.least;
    return size > span.most ? 1 - (double)span.most / (double)size : 0;
}

/* A region that does not hold the call serves only a handle whose layout no other has. Among those
 * that do, the ones with tuned shapes like it know best. HUGE_VAL if it is beyond `limit`. */
static double tuned_distance(const tuned_search *search, const tuned_region *region, double limit) {
    const tuned_router *router = search->router;
    const tuned_request *request = search->request;
    if (router->catalog->targets[region->target].place != search->place)
        return HUGE_VAL;
    const int rank = router->ranks[region->target];
    double distance = TUNED_RANK_DISTANCE * (TUNED_RANK_EXACT - rank) +
                      TUNED_DEFAULT_DISTANCE * region->is_default;
    if (!rank || distance > limit ||
        (search->target != TUNED_NONE && search->target != region->target) ||
        (search->needs_times && region->is_default))
        return HUGE_VAL;

    double outside = 0;
    int is_unmeasured = 0;
    for (int field = 0; request->known >> field; field++) {
        const int64_t value = request->shape[field];
        if ((request->known & request->op->size_fields) >> field & 1) {
            outside += tuned_gap(value, region->bounds[field]);
            is_unmeasured |=
                value < region->measured[field].least || value > region->measured[field].most;
        } else if (request->known >> field & 1 && value != region->bounds[field].least) {
            distance += TUNED_CHOICE_DISTANCE;
        }
    }
    distance += outside > 0 ? TUNED_OUTSIDE_DISTANCE + outside : is_unmeasured;
    for (int timing = 0; distance <= limit && timing < region->timing_count; timing++)
        if (tuned_usable_timing(search, region, timing))
            return distance;
    return HUGE_VAL;
}

/* Returns whether any region is of use. */
static int tuned_find_regions(tuned_search *search) {
    const tuned_op *op = search->request->op;
    double least = DBL_MAX;
    for (int index = 0; index < op->region_count; index++) {
        const tuned_region *region = &search->router->catalog->regions[op->first_region + index];
        const double distance = tuned_distance(search, region, least);
        if (distance < least) {
            least = distance;
            search->count = 0;
        }
        if (distance <= least && search->count < TUNED_MAX_NEAREST)
            search->nearest[search->count++] = region;
    }
    return search->count > 0;
}

static double tuned_call_cost(const tuned_request *request, double run_ms, double prepare_ms) {
    return run_ms + (request->calls ? prepare_ms / (double)request->calls : 0);
}

static double tuned_timing_cost(const tuned_request *request, const tuned_timing *timing) {
    return tuned_call_cost(request, timing->run_ms + request->host_share * timing->transfer_ms,
                           timing->prepare_ms);
}

static double tuned_layout_cost(const tuned_search *search, const tuned_region *region,
                                int layout) {
    double least = HUGE_VAL;
    for (int index = 0; index < region->timing_count; index++) {
        const tuned_timing *timing = tuned_usable_timing(search, region, index);
        if (!timing)
            continue;
        const double cost = tuned_timing_cost(search->request, timing);
        if (search->router->catalog->variants[timing->variant].layout == layout)
            return cost;
        least = cost < least ? cost : least;
    }
    return least * TUNED_UNTIMED_FACTOR;
}

/* The variant whose layout has the lowest geometric mean of costs over the nearest regions. Of
 * those with that layout, it is the first region's. */
static int tuned_best_variant(const tuned_search *search) {
    double best_score = HUGE_VAL;
    int best = TUNED_NONE;
    for (int at = 0; at < search->count; at++) {
        for (int index = 0; index < search->nearest[at]->timing_count; index++) {
            const tuned_timing *timing = tuned_usable_timing(search, search->nearest[at], index);
            if (!timing)
                continue;
            const int layout = search->router->catalog->variants[timing->variant].layout;
            double score = 0;
            for (int other = 0; other < search->count; other++)
                score += log(tuned_layout_cost(search, search->nearest[other], layout));
            if (score < best_score) {
                best = timing->variant;
                best_score = score;
            }
        }
    }
    return best;
}

static int tuned_choose_on(const tuned_router *router, const tuned_request *request,
                           tuned_place place) {
    tuned_search search = {router, request, place, TUNED_NONE, 0, 0, {NULL}};
    return tuned_find_regions(&search) ? tuned_best_variant(&search) : TUNED_NONE;
}

int tuned_choose_on_host(const tuned_ctx *ctx, const tuned_request *request) {
    return tuned_choose_on(ctx->router, request, TUNED_HOST);
}

/* How the request's data compares in size with the least that was measured in the region. Its work
 * shrinks at least as fast. */
static double tuned_relative_size(const tuned_request *request, const tuned_region *region) {
    int64_t shape[TUNED_MAX_FIELDS], least[TUNED_MAX_FIELDS];
    for (int field = 0; field < TUNED_MAX_FIELDS; field++) {
        least[field] = region->measured[field].least;
        shape[field] = (request->known >> field & 1 ? request->shape : least)[field];
    }
    double asked = 0, measured = 1;
    for (int index = 0; index < TUNED_MAX_TENSORS && request->op->roles[index]; index++) {
        tuned_tensor tensor;
        request->op->describe(shape, index, &tensor);
        asked += (double)tuned_elements(&tensor);
        request->op->describe(least, index, &tensor);
        measured += (double)tuned_elements(&tensor);
    }
    return (asked + 1) / measured;
}

/* The processor's cost in a device's region, with the transfers of the tensors on the device. */
static double tuned_processor_cost(const tuned_search *search, const tuned_region *region) {
    const double transfer_ms = search->router->catalog->timings[region->first_timing].transfer_ms;
    return tuned_call_cost(search->request,
                           region->cpu_ms + (1 - search->request->host_share) * transfer_ms,
                           region->cpu_prepare_ms);
}

/* Whether the device of `target`, or of any, is the better place. Without times that bear on this
 * device, the work goes to where most of its tensors are. */
static int tuned_device_wins(const tuned_router *router, const tuned_request *request, int target) {
    tuned_search search = {router, request, TUNED_DEVICE, target, 1, 0, {NULL}};
    if (!tuned_find_regions(&search))
        return request->host_share < 0.5;
    const int layout = router->catalog->variants[tuned_best_variant(&search)].layout;
    double advantage = 0;
    for (int at = 0; at < search.count; at++) {
        const tuned_region *region = search.nearest[at];
        if (router->ranks[region->target] == TUNED_RANK_FOREIGN)
            return request->host_share < 0.5;
        if (!(region->cpu_ms > 0))
            return 1;
        const double processor = tuned_processor_cost(&search, region);
        const double size = request->host_share < 1 ? 1 : tuned_relative_size(request, region);
        const double device = tuned_layout_cost(&search, region, layout);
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

/* With the turn. `on_host` is what the processor has to offer. */
static int tuned_choose_place(tuned_ctx *ctx, const tuned_request *request, int on_host) {
    const tuned_router *router = ctx->router;
    if (router->is_forced)
        return tuned_choose_on(router, request, TUNED_DEVICE);
    tuned_search_if_worthwhile(ctx, request);
    if (!router->has_searched && on_host == TUNED_NONE)
        tuned_require_device(ctx);
    if (!ctx->cl->queue ||
        (on_host != TUNED_NONE && !tuned_device_wins(router, request, TUNED_NONE)))
        return on_host;
    const int on_device = tuned_choose_on(router, request, TUNED_DEVICE);
    return on_device == TUNED_NONE ? on_host : on_device;
}

int tuned_choose(tuned_ctx *ctx, const tuned_request *request) {
    const tuned_router *router = ctx->router;
    const int on_host = router->is_forced && router->forced_place == TUNED_DEVICE
                            ? TUNED_NONE
                            : tuned_choose_on_host(ctx, request);
    if (!router->may_use_device || (request->layout != TUNED_NONE && on_host != TUNED_NONE))
        return on_host;
    const int had_turn = ctx->turn != TUNED_NO_TURN;
    tuned_claim_turn(ctx);
    const int variant = tuned_choose_place(ctx, request, on_host);
    if (!had_turn && variant == on_host)
        tuned_yield_turn(ctx);
    return variant;
}
