#include "tuner/session/budget.h"

#include "runtime/client/worker.h"
#include "tuner/terminal/signals.h"

#include <math.h>

#define LONGEST_RUN (8 * 3600.0)
/* A run that is too short for any winner would be no use, so it may take this much longer. */
#define FIRST_WINNER_GRACE 60.0
#define FIRST_WINNER_TRIES 8
#define LEAST_OVERTIME 10.0

struct Budget {
    gint64 started;
    double total, deadline;
    gboolean has_winner;
    int failures;
    void (*on_tick)(void *data);
    void *data;
};

Budget *budget_new(double seconds, void (*on_tick)(void *data), void *data) {
    const Budget budget = {.started = g_get_monotonic_time(),
                           .total = seconds ? seconds : LONGEST_RUN,
                           .deadline = INFINITY,
                           .on_tick = on_tick,
                           .data = data};
    return g_memdup2(&budget, sizeof budget);
}

void budget_free(Budget *budget) {
    g_free(budget);
}

double budget_now(const Budget *budget) {
    return (double)(g_get_monotonic_time() - budget->started) / G_USEC_PER_SEC;
}

double budget_total(const Budget *budget) {
    return budget->total;
}

double budget_overtime(const Budget *budget) {
    return budget->total + CLAMP(budget->total / 10, LEAST_OVERTIME, FIRST_WINNER_GRACE);
}

void budget_set_deadline(Budget *budget, double deadline) {
    budget->deadline = deadline;
}

double budget_deadline(const Budget *budget) {
    return budget->deadline;
}

void budget_note_winner(Budget *budget) {
    budget->has_winner = TRUE;
}

void budget_note_failure(Budget *budget) {
    budget->failures++;
}

gboolean budget_has_winner(const Budget *budget) {
    return budget->has_winner;
}

gboolean budget_past(const Budget *budget, double time) {
    const gboolean lenient = !budget->has_winner && budget->failures < FIRST_WINNER_TRIES;
    return signals_stop_asked() || budget_now(budget) >= time + (lenient ? FIRST_WINNER_GRACE : 0);
}

gboolean budget_tick(Budget *budget, GError **error) {
    budget->on_tick(budget->data);
    if (!budget_past(budget, budget->deadline))
        return TRUE;
    g_set_error_literal(error, WORKER_ERROR, WORKER_ERROR_CANCELLED, "stopped");
    return FALSE;
}
