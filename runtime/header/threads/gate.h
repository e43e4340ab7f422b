/* What lets calls read a handle side by side, and a change have it alone. A reader only notes in
 * its own context which gate it has passed, and a change looks through all of those. Those that
 * have to wait go on in the order in which they came.
 *
 * Each side stores and then loads what the other stores, which takes a fence. Readers leave without
 * one, and until the first change enter without one. A change makes up for either with a barrier
 * across the process. */
#ifndef TUNED_GATE_H
#define TUNED_GATE_H

#include "runtime/header/os/context.h"

enum { TUNED_GATE_FENCED = 1, TUNED_GATE_CLOSED = 2, TUNED_GATE_TORN = 4 };

/* All zeros when new. */
typedef struct tuned_gate {
    int state;
    uint64_t begun, ended; /* changes, of which those that wait count as begun */
} tuned_gate;

TUNED_PRIVATE void tuned_start_gates(tuned_shared *shared);
TUNED_PRIVATE void tuned_stop_gates(tuned_shared *shared);

/* In a forked child: opens what other threads had closed, and tears what they were midway in. */
TUNED_PRIVATE void tuned_forget_gates(tuned_shared *shared);

TUNED_INLINE int tuned_is_torn(const tuned_gate *gate) {
    return __atomic_load_n(&gate->state, __ATOMIC_RELAXED) & TUNED_GATE_TORN;
}

/* This and tuned_pass_gate return 0, and hold nothing, for a torn handle. */
TUNED_PRIVATE int tuned_close_gate(tuned_ctx *ctx, tuned_gate *gate);
TUNED_PRIVATE void tuned_reopen_gate(tuned_ctx *ctx);

TUNED_PRIVATE int tuned_wait_at_gate(tuned_ctx *ctx, tuned_gate *gate) __attribute__((noinline));
TUNED_PRIVATE void tuned_report_leaving(tuned_ctx *ctx) __attribute__((noinline));

/* Notes which gate the thread is past, and then gives the state of `gate`. */
TUNED_INLINE int tuned_note_gate(tuned_ctx *ctx, tuned_gate *passed, const tuned_gate *gate,
                                 int fences) {
    if (__builtin_expect(fences, 0))
        __atomic_store_n(&ctx->gate, passed, __ATOMIC_SEQ_CST);
    else
        __atomic_store_n(&ctx->gate, passed, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return __atomic_load_n(&gate->state, __ATOMIC_SEQ_CST);
}

TUNED_INLINE int tuned_pass_gate(tuned_ctx *ctx, tuned_gate *gate) {
    if (__builtin_expect(!(tuned_note_gate(ctx, gate, gate, 0) | ctx->needs_fences), 1))
        return 1;
    return tuned_note_gate(ctx, gate, gate, 1) <= TUNED_GATE_FENCED ||
           tuned_wait_at_gate(ctx, gate);
}

TUNED_INLINE void tuned_leave_gate(tuned_ctx *ctx, tuned_gate *gate) {
    if (__builtin_expect(tuned_note_gate(ctx, NULL, gate, ctx->needs_fences) & TUNED_GATE_CLOSED,
                         0))
        tuned_report_leaving(ctx);
}

#endif
