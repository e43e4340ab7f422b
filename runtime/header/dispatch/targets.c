/* Which of the baked targets and variants this machine can use. */
#include "runtime/header/dispatch/router.h"

#define TUNED_MAX_DEVICES 64

/* ---- The processor ---- */

/* The features in a list, as bits by their index. One that is not known here sets the top bit. */
static uint64_t tuned_feature_bits(const char *list) {
    uint64_t bits = 0;
    for (size_t length; (length = strcspn(list += strspn(list, " "), " ")); list += length) {
        int index = 0;
        const char *name;
        while ((name = tuned_cpu_feature(index)) &&
               (strlen(name) != length || memcmp(name, list, length) != 0))
            index++;
        bits |= (uint64_t)1 << (name ? index : 63);
    }
    return bits;
}

static int tuned_is_allowed(const tuned_router *router, const tuned_target *target) {
    if (!router->is_forced || target->is_isa)
        return target->is_native;
    return target->is_native && target->place == router->forced_place &&
           (!router->forced_name || !strcmp(router->forced_name, target->name));
}

/* Another processor's winners go before the defaults of the instructions that it had, and after
 * those of better ones, which they never raced. */
static int tuned_rank_features(const tuned_router *router, const tuned_target *target,
                               uint64_t present, int is_this_model) {
    const uint64_t features = tuned_feature_bits(target->features);
    const int rank = TUNED_RANK_MODEL + 2 * __builtin_popcountll(features & present);
    if (target->is_isa)
        return features & ~present ? TUNED_RANK_ABSENT : rank;
    if (is_this_model && !(present & ~features))
        return TUNED_RANK_EXACT;
    return router->forced_name ? TUNED_RANK_EXACT - 1 : rank + 1;
}

/* Forcing an instruction set leaves the variants that a processor with just that set would get. */
static void tuned_rank_processor(tuned_router *router, const tuned_target *only_isa) {
    const tuned_catalog *catalog = router->catalog;
    uint64_t present = tuned_cpu_features();
    if (only_isa && (!only_isa->is_native || tuned_feature_bits(only_isa->features) & ~present))
        return;
    if (only_isa)
        present = tuned_feature_bits(only_isa->features);
    char identity[TUNED_TEXT_SIZE];
    tuned_cpu_identity(identity);

    for (int index = 0; index < catalog->target_count; index++) {
        const tuned_target *target = &catalog->targets[index];
        if (target->place != TUNED_HOST || !tuned_is_allowed(router, target))
            continue;
        const int is_this_model = identity[0] && !strcmp(identity, target->identity.name);
        router->is_this_model[index] = (unsigned char)is_this_model;
        router->ranks[index] =
            (unsigned char)tuned_rank_features(router, target, present, is_this_model);
    }
    for (int index = 0; index < catalog->variant_count; index++) {
        const tuned_variant *variant = &catalog->variants[index];
        if (variant->place == TUNED_HOST && variant->run &&
            !(tuned_feature_bits(variant->features) & ~present) &&
            (variant->target == TUNED_NONE || router->ranks[variant->target]))
            router->states[index] = TUNED_TRUSTED;
    }
}

/* ---- The device ---- */

static int tuned_lower_case(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

/* Ignores case. Any text contains NULL. */
static int tuned_contains(const char *text, const char *part) {
    for (; part; text++) {
        size_t length = 0;
        while (part[length] && tuned_lower_case(text[length]) == tuned_lower_case(part[length]))
            length++;
        if (!part[length] || !*text)
            return !part[length];
    }
    return 1;
}

/* Drivers pad their answers with blanks. */
static int tuned_is_same(const char *answer, const char *stored) {
    answer += strspn(answer, " ");
    stored += strspn(stored, " ");
    const size_t length = strlen(stored);
    return !strncmp(answer, stored, length) && !answer[length + strspn(answer + length, " ")];
}

static int tuned_rank_identity(const tuned_target *target, const tuned_identity *device) {
    const tuned_identity *tuned = &target->identity;
    const int same_platform = tuned_is_same(device->platform, tuned->platform);
    if (tuned_is_same(device->name, tuned->name))
        return same_platform && tuned_is_same(device->version, tuned->version) &&
                       tuned_is_same(device->driver, tuned->driver)
                   ? TUNED_RANK_EXACT
                   : TUNED_RANK_MODEL;
    for (int index = 0; index < target->pattern_count; index++) {
        const tuned_identity *pattern = &target->patterns[index];
        if (tuned_contains(device->name, pattern->name) &&
            tuned_contains(device->platform, pattern->platform) &&
            tuned_contains(device->vendor, pattern->vendor) &&
            tuned_contains(device->version, pattern->version) &&
            tuned_contains(device->driver, pattern->driver))
            return same_platform ? TUNED_RANK_PLATFORM : TUNED_RANK_PROFILE;
    }
    return !target->pattern_count && same_platform && tuned_is_same(device->vendor, tuned->vendor)
               ? TUNED_RANK_FAMILY
               : TUNED_RANK_FOREIGN;
}

/* Sets the ranks of the OpenCL targets for this device, which may be NULL, and returns the best. */
static int tuned_rank_targets(tuned_ctx *ctx, tuned_cl_device_id id) {
    tuned_router *router = ctx->router;
    const tuned_cl_api *api = &ctx->cl->api;
    char texts[5][TUNED_TEXT_SIZE] = {""};
    const tuned_identity device = {texts[0], texts[1], texts[2], texts[3], texts[4]};
    if (id) {
        tuned_cl_device_text(api, id, TUNED_CL_DEVICE_NAME, texts[0]);
        tuned_cl_platform_name(api, id, texts[1]);
        tuned_cl_device_text(api, id, TUNED_CL_DEVICE_VENDOR, texts[2]);
        tuned_cl_device_text(api, id, TUNED_CL_DEVICE_VERSION, texts[3]);
        tuned_cl_device_text(api, id, TUNED_CL_DRIVER_VERSION, texts[4]);
    }
    /* A broken install lists a device that has no name. */
    int best = device.name[0] ? TUNED_RANK_FOREIGN : TUNED_RANK_ABSENT;
    for (int index = 0; index < router->catalog->target_count; index++) {
        const tuned_target *target = &router->catalog->targets[index];
        if (target->place != TUNED_DEVICE)
            continue;
        const int rank = device.name[0] && tuned_is_allowed(router, target)
                             ? tuned_rank_identity(target, &device)
                             : TUNED_RANK_ABSENT;
        router->ranks[index] = (unsigned char)rank;
        best = (int)tuned_max(best, rank);
    }
    return best;
}

static void tuned_set_device_states(tuned_router *router) {
    for (int index = 0; index < router->catalog->variant_count; index++) {
        const tuned_variant *variant = &router->catalog->variants[index];
        if (variant->place != TUNED_DEVICE)
            continue;
        const int rank = router->ranks[variant->target];
        router->states[index] = rank == TUNED_RANK_EXACT && variant->is_verified ? TUNED_TRUSTED
                                : rank                                           ? TUNED_UNCHECKED
                                                                                 : TUNED_UNUSABLE;
    }
}

/* Ranks the OpenCL targets by the attached device, or by none. */
static void tuned_rank_device(tuned_ctx *ctx) {
    tuned_rank_targets(ctx, ctx->cl->queue ? ctx->cl->device : NULL);
    tuned_set_device_states(ctx->router);
    ctx->router->has_searched = 1;
}

static int tuned_attach_best(tuned_ctx *ctx, int least_rank) {
    const int status = tuned_cl_prepare_api(ctx);
    if (status)
        return status;
    tuned_cl_device_id devices[TUNED_MAX_DEVICES], best = NULL;
    const int count = tuned_cl_devices(&ctx->cl->api, devices, TUNED_MAX_DEVICES);
    for (int index = 0, best_score = 2 * least_rank - 1; index < count; index++) {
        const int score = 2 * tuned_rank_targets(ctx, devices[index]) +
                          !tuned_cl_is_processor(&ctx->cl->api, devices[index]);
        if (score > best_score) {
            best = devices[index];
            best_score = score;
        }
    }
    return best ? tuned_cl_attach(ctx, best)
                : TUNED_FAIL(ctx, TUNED_ERROR_NO_TARGET,
                             "none of the %d OpenCL devices here is one that was tuned", count);
}

/* One context at a time: while PoCL starts up in one thread, it tells others of no devices. */
int tuned_search_devices(tuned_ctx *ctx, int least_rank) {
    pthread_mutex_lock(tuned_mutex_for(TUNED_SEARCHING));
    const int status = tuned_attach_best(ctx, least_rank);
    pthread_mutex_unlock(tuned_mutex_for(TUNED_SEARCHING));
    tuned_rank_device(ctx);
    return status;
}

int tuned_require_device(tuned_ctx *ctx) {
    tuned_claim_turn(ctx);
    if (ctx->cl->queue)
        return TUNED_OK;
    return ctx->router ? tuned_search_devices(ctx, TUNED_RANK_FOREIGN)
                       : TUNED_FAIL(ctx, TUNED_ERROR_NO_TARGET, "no device is attached");
}

/* A decision may be half written, or lead to a device that the child cannot use. */
void tuned_reroute(tuned_ctx *ctx) {
    for (tuned_ctx *own = ctx->shared->first; own; own = own->next) {
        tuned_caller *caller = tuned_caller_of(own);
        memset(caller->routes, 0, sizeof caller->routes);
        memset(caller->shortcuts, 0, sizeof caller->shortcuts);
    }
    if (tuned_driver_is_lost())
        tuned_rank_device(ctx);
}

/* ---- Opening ---- */

static int tuned_new_router(tuned_ctx *ctx, const tuned_catalog *catalog) {
    const size_t bytes =
        sizeof(tuned_router) + 2 * (size_t)catalog->target_count + (size_t)catalog->variant_count;
    tuned_router *router = (tuned_router *)tuned_alloc(ctx, bytes);
    if (!router)
        return TUNED_FAIL(ctx, TUNED_ERROR_MEMORY, "no memory for a context");
    memset(router, 0, bytes);
    router->catalog = catalog;
    router->ranks = (unsigned char *)(router + 1);
    router->is_this_model = router->ranks + catalog->target_count;
    router->states = router->is_this_model + catalog->target_count;
    ctx->router = router;
    return TUNED_OK;
}

static int tuned_unknown_target(tuned_ctx *ctx, const char *name) {
    const tuned_catalog *catalog = ctx->router->catalog;
    tuned_explain(ctx, "no target is called \"%.100s\"; this header has: cpu", name);
    for (int index = 0; index < catalog->target_count; index++) {
        const char *own = catalog->targets[index].name;
        if (strcmp(own, "cpu") != 0 &&
            (!index || strcmp(own, catalog->targets[index - 1].name) != 0))
            tuned_explain(ctx, "%s, %s", ctx->reason, own);
    }
    return TUNED_ERROR_NO_TARGET;
}

/* Returns whether the name is known. */
static int tuned_force(tuned_router *router, const char *name, const tuned_target **only_isa) {
    const tuned_catalog *catalog = router->catalog;
    router->is_forced = 1;
    if (!strcmp(name, "cpu"))
        return 1;
    for (int index = 0; index < catalog->target_count; index++) {
        const tuned_target *target = &catalog->targets[index];
        const int any_device = target->place == TUNED_DEVICE && !strcmp(name, "opencl");
        if (any_device || !strcmp(name, target->name)) {
            router->forced_place = target->place;
            router->forced_name = any_device || target->is_isa ? NULL : target->name;
            *only_isa = target->is_isa ? target : NULL;
            return 1;
        }
    }
    return 0;
}

/* Whether a variant of what was forced can run here. */
static int tuned_has_forced(const tuned_router *router) {
    for (int index = 0; index < router->catalog->variant_count; index++) {
        const tuned_variant *variant = &router->catalog->variants[index];
        if (router->states[index] && variant->place == router->forced_place &&
            (!router->forced_name || (variant->target != TUNED_NONE &&
                                      router->ranks[variant->target] > TUNED_RANK_FOREIGN)))
            return 1;
    }
    return 0;
}

static int tuned_find_targets(tuned_ctx *ctx, const char *forced) {
    tuned_router *router = ctx->router;
    const tuned_target *only_isa = NULL;
    if (forced && !tuned_force(router, forced, &only_isa))
        return tuned_unknown_target(ctx, forced);
    tuned_rank_processor(router, only_isa);
    for (int index = 0; index < router->catalog->target_count; index++)
        if (router->catalog->targets[index].place == TUNED_DEVICE)
            router->may_use_device = !forced || router->forced_place == TUNED_DEVICE;

    if (ctx->cl->queue || (forced && router->forced_place == TUNED_HOST)) {
        tuned_rank_device(ctx);
    } else if (forced) {
        const int status =
            tuned_search_devices(ctx, router->forced_name ? TUNED_RANK_FAMILY : TUNED_RANK_FOREIGN);
        if (status)
            return status;
    } else {
        for (int index = 0; index < router->catalog->target_count; index++)
            if (router->catalog->targets[index].place == TUNED_DEVICE)
                router->ranks[index] = TUNED_RANK_PROFILE;
        tuned_set_device_states(router);
    }
    return !forced || tuned_has_forced(router)
               ? TUNED_OK
               : TUNED_FAIL(ctx, TUNED_ERROR_NO_TARGET, "no variant for %s can run here", forced);
}

int tuned_add_router(tuned_ctx *ctx, const tuned_catalog *catalog, const char *target) {
    const int is_forced = target && *target && strcmp(target, "auto") != 0;
    const int status = tuned_new_router(ctx, catalog);
    return status ? status : tuned_find_targets(ctx, is_forced ? target : NULL);
}
