#include "runtime/header/api/lifetime.h"

#include "runtime/header/api/record.h"
#include "runtime/header/dispatch/router.h"
#include "runtime/header/threads/pool.h"

typedef struct tuned_ctx_block {
    tuned_ctx ctx;
    tuned_cl cl;
} tuned_ctx_block;

static void tuned_inherit(tuned_ctx *ctx) {
    if (!tuned_is_inherited(&ctx->turns))
        return;
    pthread_mutex_lock(tuned_mutex_for(TUNED_INHERITING));
    if (tuned_is_inherited(&ctx->turns)) {
        tuned_forget_threads(ctx);
        tuned_cl_abandon(ctx);
        tuned_forget_calls(ctx);
        if (ctx->router)
            tuned_reroute(ctx);
        tuned_start_turns(&ctx->turns);
    }
    pthread_mutex_unlock(tuned_mutex_for(TUNED_INHERITING));
}

void tuned_lock(tuned_ctx *ctx) {
    tuned_inherit(ctx);
    tuned_take_turn(&ctx->turns);
}

/* Passes on the status of a step in opening, and closes a context that it has failed. */
static int tuned_go_on_opening(tuned_ctx **ctx, int status) {
    if (status) {
        tuned_explain(NULL, "%s", (*ctx)->reason);
        tuned_let_go(*ctx);
        *ctx = NULL;
    }
    return status;
}

int tuned_create(tuned_ctx **result, const tuned_options *options) {
    *result = NULL;
    if (options->threads < 0 || options->threads > TUNED_MAX_THREADS)
        return TUNED_FAIL(NULL, TUNED_ERROR_ARGUMENT, "threads must be from 0 to %d, not %d",
                          TUNED_MAX_THREADS, options->threads);
    if (!options->allocator.allocate != !options->allocator.release)
        return TUNED_FAIL(NULL, TUNED_ERROR_ARGUMENT, "an allocator needs both of its functions");
    const size_t folder_length = options->cache_folder ? strlen(options->cache_folder) : 0;
    if (folder_length > TUNED_MAX_FOLDER)
        return TUNED_FAIL(NULL, TUNED_ERROR_ARGUMENT,
                          "the cache folder's name is over %d bytes long", TUNED_MAX_FOLDER);

    const tuned_allocator allocator =
        options->allocator.allocate ? options->allocator : *tuned_default_allocator();
    tuned_ctx *ctx = (tuned_ctx *)allocator.allocate(allocator.user,
                                                     sizeof(tuned_ctx_block) + folder_length + 1);
    if (!ctx)
        return TUNED_FAIL(NULL, TUNED_ERROR_MEMORY, "no memory for a context");
    if ((uintptr_t)ctx % TUNED_ALIGNMENT) {
        allocator.release(allocator.user, ctx);
        return TUNED_FAIL(NULL, TUNED_ERROR_ARGUMENT, "the allocator must align to 64 bytes");
    }

    memset(ctx, 0, sizeof(tuned_ctx_block));
    ctx->cl = &((tuned_ctx_block *)ctx)->cl;
    if (folder_length)
        ctx->cache_folder =
            (char *)memcpy((tuned_ctx_block *)ctx + 1, options->cache_folder, folder_length + 1);
    tuned_start_turns(&ctx->turns);
    ctx->references = 1;
    ctx->allocator = allocator;
    ctx->allocations = 1;
    ctx->threads = options->threads ? options->threads
                                    : (int)tuned_min(tuned_cpu_threads(), TUNED_MAX_THREADS);
    ctx->callers_pool = options->pool;
    tuned_get_affinity(&ctx->allowed_cpus);
    *result = ctx;
    return options->queue ? tuned_go_on_opening(result, tuned_cl_adopt(ctx, options->queue))
                          : TUNED_OK;
}

int tuned_open_catalog(tuned_ctx **ctx, const tuned_options *options,
                       const tuned_catalog *catalog) {
    int status = tuned_create(ctx, options);
    if (status)
        return status;
    status = tuned_add_router(*ctx, catalog, options->target);
    if (!status && options->record)
        status = tuned_start_record(*ctx, options->record);
    return tuned_go_on_opening(ctx, status);
}

int tuned_open_baked(tuned_ctx **ctx, const tuned_options *options, const tuned_catalog *catalog) {
    if (!ctx)
        return TUNED_FAIL(NULL, TUNED_ERROR_ARGUMENT, "there is nowhere to put the context");
    *ctx = NULL;
    tuned_options settled;
    memset(&settled, 0, sizeof settled);
    if (options)
        settled = *options;
    if (!settled.target)
        settled.target = getenv("TUNED_TARGET");
    const char *threads = settled.threads ? NULL : getenv("TUNED_THREADS");
    if (threads && *threads) {
        char *end;
        const long count = strtol(threads, &end, 10);
        if (*end || count < 0 || count > TUNED_MAX_THREADS)
            return TUNED_FAIL(NULL, TUNED_ERROR_ARGUMENT,
                              "TUNED_THREADS must be a number from 0 to %d", TUNED_MAX_THREADS);
        settled.threads = (int)count;
    }
    return tuned_open_catalog(ctx, &settled, catalog);
}

void tuned_hold(tuned_ctx *ctx) {
    __atomic_fetch_add(&ctx->references, 1, __ATOMIC_RELAXED);
}

void tuned_let_go(tuned_ctx *ctx) {
    if (__atomic_sub_fetch(&ctx->references, 1, __ATOMIC_ACQ_REL))
        return;
    tuned_inherit(ctx);
    tuned_stop_record(ctx);
    tuned_cl_detach(ctx);
    tuned_stop_pool(ctx);
    tuned_drop_scratch(ctx);
    tuned_drop_derived(ctx);
    tuned_dealloc(ctx, ctx->router);
    pthread_mutex_destroy(&ctx->turns.mutex);
    tuned_dealloc(ctx, ctx);
}

void tuned_close(tuned_ctx *ctx) {
    if (ctx)
        tuned_let_go(ctx);
}

int tuned_finish(tuned_ctx *ctx) {
    if (!ctx)
        return TUNED_ERROR_ARGUMENT;
    tuned_lock(ctx);
    return tuned_unlock(ctx, ctx->cl->queue ? tuned_cl_wait(ctx) : TUNED_OK);
}

int tuned_queue(tuned_ctx *ctx, struct _cl_command_queue **queue) {
    if (!ctx || !queue)
        return TUNED_ERROR_ARGUMENT;
    tuned_lock(ctx);
    const int status = tuned_require_device(ctx);
    *queue = ctx->cl->queue;
    return tuned_unlock(ctx, status);
}
