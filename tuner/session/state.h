/* What the parts of a session share. Times are in seconds since its start unless named _ms. */
#ifndef TUNER_SESSION_STATE_H
#define TUNER_SESSION_STATE_H

#include "db/store.h"
#include "tuner/progress.h"
#include "tuner/session/session.h"
#include "tuner/target.h"
#include "tuner/workload.h"

/* One target, with its worker. */
typedef struct {
    Target *target;
    Worker *worker;
    StoreSetup setup;
    GStringChunk *strings; /* those of `setup` */
    StoreId run;
    GHashTable *vetted; /* variants that have passed the edge shapes of some choices */
    GHashTable *barred; /* the hashes of variants that were wrong on any shape */
    double heat_ignored_until;
    gboolean lost; /* the device or host stopped answering */
} Bench;

/* A verified variant that is among a task's fastest, or that gains are measured against. */
typedef struct {
    Variant *variant;
    double time_ms;
    double spread;     /* as a fraction of time_ms */
    double promise_ms; /* its fastest sample, which load cannot spoil; after rounds, time_ms */
    gboolean final;    /* its time comes from interleaved rounds */
    gboolean eligible; /* --params lets it win */
    gboolean unstored; /* a default outside --params, timed only to state the gain */
    gboolean failed;   /* it has since been found faulty */
} Entry;

typedef enum {
    TASK_SEARCH,
    TASK_BASELINE, /* only the processor's default, for dispatch to weigh a GPU against */
    TASK_EARLIER   /* a shape of an earlier run, on which only the other winners are timed */
} TaskKind;

enum { PACE_SAMPLES = 32 };

/* Recent times of the champion, which tell how fast the machine is right now. */
typedef struct {
    double samples[PACE_SAMPLES];
    int count; /* of all that were taken */
    double next_control, next_record, next_warning;
    double noisy_until;
    double waited;
} Pace;

/* One shape on one target. */
typedef struct {
    Session *session;
    Bench *bench;
    TaskKind kind;
    WorkItem *item;
    int number; /* in the order planned, which is that of the tables */
    int place;  /* among the shapes of its op and target */
    char *title;
    WorkerProblem problem, probe;
    Shape *probe_shape; /* equal for shapes with the same choices, which share their edges too */
    StoreId id;         /* 0 until the task is open */

    GPtrArray *spaces;   /* NULL until task_list_spaces */
    Search *search;      /* made when its first turn comes, to learn from those before it */
    GHashTable *known;   /* Known * for every current result */
    GPtrArray *entries;  /* Entry * */
    GHashTable *labels;  /* "default" or a landmark -> its hash */
    Entry *champion;     /* or NULL */
    gboolean inherited;  /* an earlier run crowned it */
    gboolean needs_race; /* it was faster beside a rival than its stored time says */
    GPtrArray *ties;     /* the hashes that could not be told from it */
    json_t *retries;     /* [{template, params}] to try first: --retry, a champion with new code */
    Pace pace;

    int evaluations;            /* by this run */
    int tried, tried_at_record; /* by all runs; and when the best time last fell */
    double record_ms;
    double seconds, contest_seconds; /* spent on it in all, and on contests */
    double evaluation_seconds;       /* what one more variant is likely to take */
    double vetting_seconds;          /* what it takes to compile one alone and check its edges */
    char *first_fault;               /* the start of the first failed variant's log, or NULL */
    gboolean failed;
    gboolean complained; /* about a template's error */
} Task;

struct Session {
    Generator *generator;
    const SessionOptions *options;
    Progress *progress;
    Store *store, *seeds;
    GPtrArray *benches, *tasks;
    GPtrArray *earlier_items; /* the workload of the TASK_EARLIER tasks */
    gint64 started;
    double budget;
    double deadline; /* when a call in flight is abandoned */
    gboolean has_winner;
    const Task *current;
    const char *activity; /* what is being done, unless it is searching */
    int verdicts[VERDICT_DECLINED];
    GError *trouble; /* the first failure of a shape or target */
};

/* ---- session.c ---- */

double session_now(const Session *session);

/* How many new results it has stored. */
int session_tried(const Session *session);

/* Whether `deadline` has passed or a signal has come. Until something has won, time is lenient. */
gboolean session_past(const Session *session, double deadline);

/* How late a run may end rather than leave a far faster variant uncrowned. */
double session_overtime(const Session *session);

/* Updates the progress bar, and fails with WORKER_ERROR_CANCELLED past the session's deadline. */
gboolean session_tick(Session *session, GError **error);

/* ---- plan.c ---- */

void bench_free(Bench *bench);

/* Adds a TASK_EARLIER for each shape that has a winner in the store and could use the new ones. */
gboolean plan_earlier_shapes(Session *session, GError **error);

/* ---- task.c: a task's results, in memory and in the store ---- */

typedef struct {
    gint64 key;
    double time_ms;    /* as the search was told */
    gboolean complete; /* it failed, or is stored as vetted */
} Known;

Task *task_new(Session *session, Bench *bench, WorkItem *item, TaskKind kind, GError **error);
void task_free(Task *task);
gboolean task_list_spaces(Task *task, GError **error);

/* Whether two tasks have the same op and target. */
gboolean task_is_sibling(const Task *a, const Task *b);

StoreProblem task_store_problem(const Task *task);
StoreVariant task_store_variant(const Variant *variant);
StoreSensors task_store_sensors(const Sensors *sensors);

Variant *task_generate(const Task *task, const char *template_name, json_t *params, GError **error);
gboolean task_allows(const Task *task, const Variant *variant);

/* Whether a variant, compiled alone, has passed the edge shapes with this task's choices. */
gboolean task_vetted(const Task *task, const char *hash);
void task_set_vetted(Task *task, const char *hash);

void task_remember(Task *task, const char *hash, const char *status, double time_ms,
                   gboolean verified);
const Known *task_known(const Task *task, const char *hash);
Entry *task_entry(const Task *task, const char *hash);
Entry *task_labelled(const Task *task, const char *label);
gboolean task_can_win(const Task *task, const Entry *entry);

/* Stores a result and tells the search. Entries stay where they are until task_prune. */
gboolean task_record(Task *task, Variant *variant, const WorkerResult *result, gboolean final,
                     GError **error);

/* Keeps a verified variant's time without storing it. */
Entry *task_note(Task *task, Variant *variant, double time_ms, double spread);

enum { TASK_KEPT_ENTRIES = 32 };

/* Sorts the entries, most promising first, and forgets those that no longer matter. */
void task_prune(Task *task);

/* ---- resume.c ---- */

/* Takes up what earlier runs stored, and marks the rows stale whose code has changed. */
gboolean task_open(Task *task, GError **error);

/* ---- trial.c: single measurements ---- */

#define TRIAL_DISTURBED 1.2 /* how much slower a variant runs when something else does too */

/* Verifies and times a variant, as an attempt that the caller ends by recording the result. */
gboolean trial_measure(Task *task, const Variant *variant, WorkerEffort effort,
                       WorkerResult *result, GError **error);

/* The same for the search: drops a slow variant, and tries again if the machine was disturbed. */
gboolean trial_evaluate(Task *task, const Variant *variant, WorkerResult *result, GError **error);

/* Times a verified variant once more, briefly. */
gboolean trial_retime(Task *task, const Entry *entry, WorkerResult *result, GError **error);

/* About how long trial_retime takes. */
double trial_retime_seconds(const Entry *entry);

/* Checks a variant on the edge shapes unless it is vetted. If it fails there, records that. */
gboolean trial_vet(Task *task, Variant *variant, GError **error);

/* Measures, records and vets a variant that may ship without a race. */
gboolean trial_enter(Task *task, Variant *variant, WorkerEffort effort, GError **error);

/* ---- explore.c: the search ---- */

/* Times the default, and crowns it if nothing else has won. */
gboolean explore_default(Task *task, GError **error);

/* Evaluates batches of variants until `until`, finishing the last unless `limit` passes too. */
gboolean explore(Task *task, double until, double limit, GError **error);

/* Whether variants and evaluations are left, and whether the gains have stopped. */
gboolean explore_can_go_on(const Task *task);
gboolean explore_settled(const Task *task);

/* ---- contest.c: interleaved rounds ---- */

gboolean contest_crown(Task *task, Entry *entry, GError **error);

/* A variant that has not raced and looks far faster than the champion, or NULL. */
Entry *contest_far_ahead(Task *task);

/* Crowns that variant once it has been compiled alone, verified again, vetted and timed beside the
 * champion. This may go into overtime. */
gboolean contest_walkover(Task *task, GError **error);

/* The same, but only past a champion of this run that is so slow that a race would take long. */
gboolean contest_spare_a_race(Task *task, GError **error);

/* Races the champion against a variant that looks clearly faster, if there is one. */
gboolean contest_challenge(Task *task, GError **error);

/* Races the fastest variants for about `seconds`; the second says how many that deserves. */
gboolean contest_finals(Task *task, double seconds, GError **error);
double contest_finals_seconds(const Task *task);

/* Times the winners of the op's other shapes on this one. */
gboolean contest_guests(Task *task, double seconds, GError **error);
double contest_guests_seconds(const Task *task);

/* ---- schedule.c ---- */

/* Spends the budget. Fails only where nothing can go on, as when the store does. */
gboolean schedule_run(Session *session, GError **error);

/* ---- projection.c ---- */

/* A row for each model and target. Measures the target's bandwidth if none is stored. */
json_t *projection_rows(Session *session);

/* ---- summary.c ---- */

void summary_show_progress(Session *session);
void summary_print(Session *session, OutputFormat format);

#endif
