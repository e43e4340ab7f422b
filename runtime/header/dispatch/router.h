/* What a context has learnt about the baked targets and variants on this machine. */
#ifndef TUNED_ROUTER_H
#define TUNED_ROUTER_H

#include "runtime/header/dispatch/shortcut.h"
#include "runtime/header/opencl/device.h"

/* How well a target fits this machine. Processors rank between the last two by their features. */
enum {
    TUNED_RANK_ABSENT,
    TUNED_RANK_FOREIGN, /* its kernels may run, but its times say nothing */
    TUNED_RANK_FAMILY,
    TUNED_RANK_PROFILE,
    TUNED_RANK_PLATFORM, /* a profile's device, under the same kind of driver */
    TUNED_RANK_MODEL,
    TUNED_RANK_EXACT = 200
};

enum { TUNED_UNUSABLE, TUNED_UNCHECKED, TUNED_TRUSTED, TUNED_FAILED };

/* A decision, kept so that the next call at the same shape only looks it up. */
typedef struct tuned_route {
    int64_t shape[TUNED_MAX_FIELDS];
    uint64_t key; /* the op, the layout and which tensors are on the device; 0 when empty */
    int variant;
} tuned_route;

#define TUNED_ROUTE_BITS 7

/* A thread's own context, with the decisions of its calls. */
typedef struct tuned_caller {
    tuned_ctx ctx;
    tuned_route routes[1 << TUNED_ROUTE_BITS];
    tuned_shortcut shortcuts[1 << TUNED_SHORTCUT_BITS];
} tuned_caller;

TUNED_INLINE tuned_caller *tuned_caller_of(tuned_ctx *ctx) {
    return (tuned_caller *)ctx;
}

/* What it says of the processor never changes. The rest is for the thread whose turn it is. */
typedef struct tuned_router {
    const tuned_catalog *catalog;
    int is_forced;
    tuned_place forced_place;
    const char *forced_name;      /* one target's, or NULL for any in that place */
    int may_use_device;           /* one is baked, and the processor is not forced */
    int has_searched;             /* for a device; until then each one's rank is a hope */
    unsigned char *ranks;         /* by target */
    unsigned char *is_this_model; /* by target: whether its core sets mean anything here */
    unsigned char *states;        /* by variant */
} tuned_router;

typedef struct tuned_request {
    const tuned_op *op;
    const int64_t *shape;
    unsigned known;    /* the fields that have values */
    int layout;        /* the one that the variant must read, or TUNED_NONE for any */
    double host_share; /* of the bytes in the call's tensors */
    int64_t calls;     /* over which prepare is spread, or 0 to leave it out */
} tuned_request;

/* Gives a context its router. `target` is as in tuned_options. */
TUNED_PRIVATE int tuned_add_router(tuned_ctx *ctx, const tuned_catalog *catalog,
                                   const char *target);

/* Attaches the device that best fits a baked target, if one reaches `least_rank`. */
TUNED_PRIVATE int tuned_search_devices(tuned_ctx *ctx, int least_rank);

/* Claims the turn, and attaches any device, unless one is attached. */
TUNED_PRIVATE int tuned_require_device(tuned_ctx *ctx);

/* Makes the router fit for a forked child. */
TUNED_PRIVATE void tuned_reroute(tuned_ctx *ctx);

/* The variant for a request, wherever it runs best or on the processor, or TUNED_NONE.
 * With one that runs on the device, the thread has the turn. */
TUNED_PRIVATE int tuned_choose(tuned_ctx *ctx, const tuned_request *request);
TUNED_PRIVATE int tuned_choose_on_host(const tuned_ctx *ctx, const tuned_request *request);

/* Runs a variant on its probe shape and has the op's reference judge the result. */
TUNED_PRIVATE int tuned_self_check(tuned_ctx *ctx, const tuned_op *op,
                                   const tuned_variant *variant);

#endif
