/* A thread's context stays in the list until the whole is closed, so the list is read without a
 * lock. A thread that ends frees nothing: the next new thread takes over its scratch. */
#include "runtime/header/threads/callers.h"

/* The key exists only while a context does, so that a library with this code can be unloaded. */
static struct {
    tuned_shared *open;
    pthread_key_t key;
    int has_key;
} tuned_watch;

static void tuned_vacate(tuned_ctx *ctx) {
    for (int skipped = 0; ctx->thread && skipped < TUNED_SLOTS_TRIED; skipped++) {
        tuned_ctx **slot = tuned_slot(ctx->shared, ctx->thread, skipped);
        if (*slot == ctx)
            __atomic_store_n(slot, NULL, __ATOMIC_RELAXED);
    }
    __atomic_store_n(&ctx->thread, 0, __ATOMIC_RELAXED);
}

static void tuned_on_thread_end(void *unused) {
    (void)unused;
    pthread_mutex_lock(tuned_mutex_for(TUNED_JOINING));
    for (tuned_shared *shared = tuned_watch.open; shared; shared = shared->next_open) {
        tuned_ctx *own = tuned_find_own(shared->first);
        if (own)
            tuned_vacate(own);
    }
    pthread_mutex_unlock(tuned_mutex_for(TUNED_JOINING));
}

/* Without a key, a context waits for a thread that has the same id as its last. */
static void tuned_occupy(tuned_ctx *ctx) {
    const uintptr_t self = tuned_this_thread();
    if (tuned_watch.has_key)
        pthread_setspecific(tuned_watch.key, &tuned_watch);
    ctx->reason[0] = '\0';
    ctx->last_variant = NULL;
    ctx->last_place = TUNED_HOST;
    ctx->last_threads = 0;
    __atomic_store_n(&ctx->forks, tuned_forks(), __ATOMIC_RELAXED);
    __atomic_store_n(&ctx->thread, self, __ATOMIC_RELAXED);
    for (int skipped = 0; skipped < TUNED_SLOTS_TRIED; skipped++) {
        tuned_ctx **slot = tuned_slot(ctx->shared, self, skipped);
        if (!*slot) {
            __atomic_store_n(slot, ctx, __ATOMIC_RELEASE);
            return;
        }
    }
}

void tuned_watch_callers(tuned_shared *shared) {
    pthread_mutex_lock(tuned_mutex_for(TUNED_JOINING));
    if (!tuned_watch.has_key)
        tuned_watch.has_key = !pthread_key_create(&tuned_watch.key, tuned_on_thread_end);
    shared->next_open = tuned_watch.open;
    __atomic_store_n(&tuned_watch.open, shared, __ATOMIC_RELEASE);
    tuned_occupy(shared->first);
    pthread_mutex_unlock(tuned_mutex_for(TUNED_JOINING));
}

void tuned_unwatch_callers(tuned_shared *shared) {
    pthread_mutex_lock(tuned_mutex_for(TUNED_JOINING));
    tuned_shared **link = &tuned_watch.open;
    while (*link != shared)
        link = &(*link)->next_open;
    *link = shared->next_open;
    if (!tuned_watch.open && tuned_watch.has_key) {
        tuned_watch.has_key = 0;
        pthread_key_delete(tuned_watch.key);
    }
    pthread_mutex_unlock(tuned_mutex_for(TUNED_JOINING));
}

static tuned_ctx *tuned_take_vacancy(tuned_ctx *first) {
    pthread_mutex_lock(tuned_mutex_for(TUNED_JOINING));
    tuned_ctx *ctx = first;
    while (ctx && ctx->thread)
        ctx = ctx->next;
    if (ctx)
        tuned_occupy(ctx);
    pthread_mutex_unlock(tuned_mutex_for(TUNED_JOINING));
    return ctx;
}

tuned_ctx *tuned_add_caller(tuned_ctx *ctx, size_t bytes) {
    tuned_ctx *first = ctx->shared->first, *own = tuned_take_vacancy(first);
    if (own || !(own = (tuned_ctx *)tuned_alloc(first, bytes)))
        return own;
    memset((void *)own, 0, bytes);
    own->takes_turns = first->takes_turns;
    own->needs_fences = first->needs_fences;
    own->shared = first->shared;
    own->cl = first->cl;
    own->router = first->router;
    own->scratch = first->takes_turns ? first->scratch : own->own_scratch;

    pthread_mutex_lock(tuned_mutex_for(TUNED_JOINING));
    own->next = first->next;
    __atomic_store_n(&first->next, own, __ATOMIC_SEQ_CST);
    tuned_occupy(own);
    pthread_mutex_unlock(tuned_mutex_for(TUNED_JOINING));
    return own;
}

void tuned_forget_callers(tuned_shared *shared) {
    pthread_mutex_lock(tuned_mutex_for(TUNED_JOINING));
    for (tuned_ctx *ctx = shared->first; ctx; ctx = ctx->next) {
        ctx->turn = TUNED_NO_TURN;
        if (ctx->thread != tuned_forking_thread())
            tuned_vacate(ctx);
    }
    pthread_mutex_unlock(tuned_mutex_for(TUNED_JOINING));
}
