/* A run's clock. Times are in seconds since its start. */
#ifndef TUNER_SESSION_BUDGET_H
#define TUNER_SESSION_BUDGET_H

#include <glib.h>

typedef struct Budget Budget;

/* `seconds` is 0 for a run that ends when its gains do. budget_tick calls `on_tick`. */
Budget *budget_new(double seconds, void (*on_tick)(void *data), void *data);
void budget_free(Budget *budget);

double budget_now(const Budget *budget);
double budget_total(const Budget *budget);

/* How late a run may end rather than leave a far faster variant unraced, or a winner unverified. */
double budget_overtime(const Budget *budget);

/* The time at which a call in flight is abandoned. */
void budget_set_deadline(Budget *budget, double deadline);
double budget_deadline(const Budget *budget);

/* Until something has won or several variants have failed, every time is a minute later. */
void budget_note_winner(Budget *budget);
void budget_note_failure(Budget *budget);
gboolean budget_has_winner(const Budget *budget);

/* Whether `time` has passed or a signal has asked to stop. */
gboolean budget_past(const Budget *budget, double time);

/* Fails with WORKER_ERROR_CANCELLED past the deadline. */
gboolean budget_tick(Budget *budget, GError **error);

#endif
