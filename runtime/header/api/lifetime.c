#include "runtime/header/api/lifetime.h"

#include "runtime/header/api/record.h"
#include "runtime/header/dispatch/router.h"
#include "runtime/header/threads/callers.h"
#include "runtime/header/threads/pool.h"

typedef struct tuned_ctx_block {
    tuned_caller first;
    tuned_shared shared;
    tuned_cl cl;
} tuned_ctx_block;

/* Leaves no thread in any call. */
static void tuned_start_locks(tuned_shared *shared) {
    const tuned_ctx *first = shared->first;
    pthread_mutex_init(&shared->allocating, NULL);
    tuned_start_turns(&shared->turns, first->takes_turns && !first->needs_fences);
    tuned_start_gates(shared);
    __atomic_store_n(&shared->forks, tuned_forks(), __ATOMIC_RELEASE);
}

static int tuned_is_inherited(const tuned_shared *shared) {
    return __atomic_load_n(&shared->forks, __ATOMIC_ACQUIRE) != tuned_forks();
}

void tuned_inherit(tuned_ctx *ctx) {
    tuned_shared *shared = ctx->shared;
    if (!tuned_is_inherited(shared))
        return;
    pthread_mutex_lock(tuned_mutex_for(TUNED_INHERITING));
    if (tuned_is_inherited(shared)) {
        tuned_forget_threads(shared);
        tuned_forget_gates(shared);
        tuned_forget_callers(shared);
        tuned_cl_abandon(ctx);
        tuned_forget_calls(ctx);
        if (ctx->router)
            tuned_reroute(ctx);
        tuned_start_locks(shared);
    }
    pthread_mutex_unlock(tuned_mutex_for(TUNED_INHERITING));
}

tuned_ctx *tuned_join(tuned_ctx *ctx) {
    tuned_inherit(ctx);
    tuned_ctx *own = tuned_find_own(ctx);
    if (!own && !(own = tuned_add_caller(ctx, sizeof(tuned_caller))))
        tuned_turn_thread_away(ctx);
    else if (own->forks != tuned_forks())
        __atomic_store_n(&own->forks, tuned_forks(), __ATOMIC_RELAXED);
    return own;
}

int tuned_end(tuned_ctx *ctx, int status) {
    tuned_yield_turn(ctx);
    if (ctx->is_changing)
        tuned_reopen_gate(ctx);
    else if (ctx->gate)
        tuned_leave_gate(ctx, ctx->gate);
    return status;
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

    tuned_ctx_block *block = (tuned_ctx_block *)memset((void *)ctx, 0, sizeof *block);
    tuned_shared *shared = &block->shared;
    shared->first = ctx;
    if (folder_length)
        shared->cache_folder =
            (char *)memcpy((void *)(block + 1), options->cache_folder, folder_length + 1);
    shared->references = 1;
    shared->allocator = allocator;
    shared->guards_allocator = options->allocator.allocate && !options->thread_safe;
    shared->allocations = 1;
    shared->threads = options->threads ? options->threads
                                       : (int)tuned_min(tuned_cpu_threads(), TUNED_MAX_THREADS);
    shared->callers_pool = options->pool;
    tuned_get_affinity(&shared->allowed_cpus);
    ctx->shared = shared;
    ctx->cl = &block->cl;
    ctx->scratch = ctx->own_scratch;
    ctx->takes_turns = (options->allocator.allocate || options->pool.run) && !options->thread_safe;
    ctx->needs_fences = !tuned_has_process_barrier();
    tuned_start_locks(shared);
    tuned_watch_callers(shared);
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
    __atomic_fetch_add(&ctx->shared->references, 1, __ATOMIC_RELAXED);
}

void tuned_let_go(tuned_ctx *ctx) {
    tuned_shared *shared = ctx->shared;
    if (__atomic_sub_fetch(&shared->references, 1, __ATOMIC_ACQ_REL))
        return;
    ctx = shared->first;
    tuned_inherit(ctx);
    tuned_unwatch_callers(shared);
    tuned_stop_record(ctx);
    tuned_cl_detach(ctx);
    tuned_stop_pool(ctx);
    for (tuned_ctx *other; (other = ctx->next);) {
        ctx->next = other->next;
        tuned_drop_scratch(other);
        tuned_dealloc(ctx, other);
    }
    tuned_drop_scratch(ctx);
    tuned_drop_derived(ctx);
    tuned_dealloc(ctx, ctx->router);
    tuned_stop_gates(shared);
    tuned_stop_turns(&shared->turns);
    pthread_mutex_destroy(&shared->allocating);
    shared->allocator.release(shared->allocator.user, ctx);
}

void tuned_close(tuned_ctx *ctx) {
    if (ctx)
        tuned_let_go(ctx);
}

int tuned_finish(tuned_ctx *ctx) {
    const int status = tuned_begin(&ctx, ctx);
    if (status)
        return status;
    tuned_claim_turn(ctx);
    return tuned_end(ctx, ctx->cl->queue ? tuned_cl_wait(ctx) : TUNED_OK);
}

int tuned_queue(tuned_ctx *ctx, struct _cl_command_queue **queue) {
    int status = queue ? tuned_begin(&ctx, ctx) : TUNED_ERROR_ARGUMENT;
    if (status)
        return status;
    status = tuned_require_device(ctx);
    *queue = ctx->cl->queue;
    return tuned_end(ctx, status);
}
