/* The stage that keeps a task's results, in memory and in the store. */
#ifndef TUNER_SESSION_RECORD_H
#define TUNER_SESSION_RECORD_H

#include "tuner/session/task.h"
#include "tuner/session/verify.h"

/* A variant that works and is among the task's fastest, or that gains are stated over. */
typedef struct {
    Variant *variant;
    double time_ms;    /* as it was last measured */
    double clock_mhz;  /* that it was measured at */
    double spread;     /* as a fraction of the time */
    double ranked_ms;  /* on one scale with the others; see standings.h */
    double promise_ms; /* its fastest sample, which load cannot spoil; after a race, ranked_ms */
    gboolean raced;    /* its time comes from interleaved rounds */
    gboolean verified; /* on the edges of its tiles and of this shape */
    gboolean eligible; /* --params lets it win */
    gboolean unstored; /* it is outside --params, and timed only to state the gain */
    gboolean failed;   /* it has since been found faulty */
} Candidate;

typedef struct Record Record;

/* Takes up what earlier runs stored for the task. Finding the results whose code has changed may
 * take about `seconds`. */
Record *record_open(const Task *task, Verifier *verifier, double seconds, GError **error);
void record_free(Record *record);

/* ---- Writing ---- */

/* Verifies and times a variant on the task's shape, as an attempt that a kill would leave open. The
 * caller ends it with record_result or record_withdraw. The effort's slow_ms is on the scale of
 * ranked times. */
gboolean record_attempt(Record *record, const Variant *variant, WorkerEffort effort,
                        WorkerResult *result, GError **error);

/* The same once more, within that attempt. */
gboolean record_measure(Record *record, const Variant *variant, WorkerEffort effort,
                        WorkerResult *result, GError **error);
gboolean record_withdraw(Record *record, GError **error);

/* Swaps two results of one attempt unless `result` is the faster. A failure counts as faster. */
void record_keep_faster(const Record *record, WorkerResult *result, WorkerResult *other);

/* Stores a result. `ranked_ms` is 0 for a first time, which ranks as record_on_scale says. */
gboolean record_result(Record *record, Variant *variant, const WorkerResult *result,
                       double ranked_ms, gboolean raced, GError **error);

/* Makes a candidate of a variant that cannot win, without storing it. */
void record_unstored(Record *record, Variant *variant, double ranked_ms);

/* Verifies a candidate unless it has been. If it fails, that becomes its result. */
gboolean record_verify(Record *record, Candidate *candidate, GError **error);

/* Makes a verified candidate the winner. `ties` (or NULL) are the hashes that could not be told
 * from it. A winner that `is_settled` has been through finals, and from then on keeps its place in
 * a tie. */
gboolean record_crown(Record *record, Candidate *candidate, char *const *ties, gboolean is_settled,
                      GError **error);

/* Names a variant "default", or after a landmark. */
gboolean record_label(Record *record, const char *label, Variant *variant, GError **error);

/* Learns the factor of a new GPU clock from a time of the winner. */
void record_calibrate(Record *record, const WorkerResult *winners_result);

/* Logs a time of the winner, to show drift. */
gboolean record_control(Record *record, const WorkerResult *result, GError **error);

/* Has `listener` told of every current result, and of each one that follows. */
typedef void RecordListener(const char *template_name, json_t *params, double ranked_ms,
                            void *data);
gboolean record_replay(Record *record, RecordListener *listener, void *data, GError **error);

/* Forgets the listener, and the candidates that are not among the very fastest. */
void record_rest(Record *record);

/* ---- Reading. Candidates live until record_rivals is next called, or as long as they have a label
 * or are the winner ---- */

/* A variant's ranked time, which is SEARCH_FAILED if it failed, or NAN if it has no result. */
double record_time(const Record *record, const char *hash);

/* A time at this clock, on the scale of ranked times; see scale.h. */
double record_on_scale(const Record *record, double time_ms, double clock_mhz);

Candidate *record_candidate(const Record *record, const char *hash);
gboolean record_can_win(const Record *record, const Candidate *candidate);

Candidate *record_winner(const Record *record);
gboolean record_is_settled(const Record *record);

/* Up to `most` candidates that can take the winner's place and promise less than `below_ms`, the
 * most promising first, and none far behind the first. */
GPtrArray *record_rivals(Record *record, double below_ms, guint most, gboolean only_unraced);

/* The labels that are given so far, and the candidate with one, if it works. */
GList *record_labels(const Record *record);
gboolean record_has_label(const Record *record, const char *label);
Candidate *record_labelled(const Record *record, const char *label);

/* What today's templates make of the winner that the shape had before the task's present results:
 * under other code, tools or inputs. It is NULL without an error if there is none. */
Variant *record_former_winner(Record *record, GError **error);

/* The failures (StoreTrial) that are to be tried again. */
const GArray *record_retries(const Record *record);

typedef struct {
    int tried;                      /* by all runs */
    int tried_at_record;            /* when the best time last fell by 1% */
    int verdicts[VERDICT_DECLINED]; /* of the variants that are new in this run */
    double best_ms;                 /* of the candidates that can win, or INFINITY */
    guint candidates, ties;
    gboolean has_new_winner;
    const char *first_fault; /* the start of the first failed variant's log, or NULL */
} Tally;

Tally record_tally(const Record *record);

#endif
