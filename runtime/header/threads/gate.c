#include "runtime/header/threads/gate.h"

void tuned_start_gates(tuned_shared *shared) {
    pthread_mutex_init(&shared->at_gates, NULL);
    pthread_cond_init(&shared->left, NULL);
    pthread_cond_init(&shared->reopened, NULL);
}

void tuned_stop_gates(tuned_shared *shared) {
    pthread_mutex_destroy(&shared->at_gates);
    pthread_cond_destroy(&shared->left);
    pthread_cond_destroy(&shared->reopened);
}

void tuned_forget_gates(tuned_shared *shared) {
    for (tuned_ctx *ctx = shared->first; ctx; ctx = ctx->next) {
        tuned_gate *gate = ctx->gate;
        if (gate && ctx->is_changing) {
            gate->ended = gate->begun;
            gate->state =
                (gate->state & ~TUNED_GATE_CLOSED) | (ctx->is_midway ? TUNED_GATE_TORN : 0);
        }
        ctx->gate = NULL;
        ctx->changes_ahead = 0;
        ctx->is_changing = ctx->is_midway = 0;
    }
}

/* With the mutex. The change that is under way may have taken this thread for a reader. */
static void tuned_await_changes(tuned_ctx *ctx, const tuned_gate *gate, uint64_t count) {
    tuned_shared *shared = ctx->shared;
    ctx->changes_ahead = count;
    pthread_cond_broadcast(&shared->left);
    while (gate->ended < count)
        pthread_cond_wait(&shared->reopened, &shared->at_gates);
    ctx->changes_ahead = 0;
}

int tuned_wait_at_gate(tuned_ctx *ctx, tuned_gate *gate) {
    if (tuned_is_torn(gate)) {
        tuned_leave_gate(ctx, gate);
        return 0;
    }
    pthread_mutex_lock(&ctx->shared->at_gates);
    tuned_await_changes(ctx, gate, gate->begun);
    pthread_mutex_unlock(&ctx->shared->at_gates);
    return 1;
}

void tuned_report_leaving(tuned_ctx *ctx) {
    pthread_mutex_lock(&ctx->shared->at_gates);
    pthread_cond_broadcast(&ctx->shared->left);
    pthread_mutex_unlock(&ctx->shared->at_gates);
}

/* Whether another thread is past the gate, or is to pass it before the next change. */
static int tuned_has_readers(const tuned_ctx *ctx, const tuned_gate *gate) {
    for (const tuned_ctx *other = ctx->shared->first; other; other = tuned_next_caller(other))
        if (other != ctx && __atomic_load_n(&other->gate, __ATOMIC_SEQ_CST) == gate &&
            other->changes_ahead <= gate->ended)
            return 1;
    return 0;
}

int tuned_close_gate(tuned_ctx *ctx, tuned_gate *gate) {
    tuned_shared *shared = ctx->shared;
    if (tuned_is_torn(gate))
        return 0;
    pthread_mutex_lock(&shared->at_gates);
    ctx->is_changing = 1;
    __atomic_store_n(&ctx->gate, gate, __ATOMIC_SEQ_CST);
    const int was_fenced =
        __atomic_exchange_n(&gate->state, TUNED_GATE_FENCED | TUNED_GATE_CLOSED, __ATOMIC_SEQ_CST);
    if (!ctx->needs_fences &&
        (was_fenced ? tuned_has_readers(ctx, gate) : tuned_next_caller(shared->first) != NULL))
        tuned_await_stores();
    tuned_await_changes(ctx, gate, gate->begun++);
    while (tuned_has_readers(ctx, gate))
        pthread_cond_wait(&shared->left, &shared->at_gates);
    pthread_mutex_unlock(&shared->at_gates);
    return 1;
}

void tuned_reopen_gate(tuned_ctx *ctx) {
    tuned_shared *shared = ctx->shared;
    tuned_gate *gate = ctx->gate;
    pthread_mutex_lock(&shared->at_gates);
    ctx->is_midway = 0;
    if (++gate->ended == gate->begun)
        __atomic_store_n(&gate->state, TUNED_GATE_FENCED, __ATOMIC_SEQ_CST);
    __atomic_store_n(&ctx->gate, (tuned_gate *)NULL, __ATOMIC_SEQ_CST);
    ctx->is_changing = 0;
    pthread_cond_broadcast(&shared->reopened);
    pthread_mutex_unlock(&shared->at_gates);
}
