/* The results database: what a tuning run writes and what `bake` reads. See
 * docs/reference/database.md.
 *
 * Each call that writes is on disk when it returns, and one that fails changes nothing. Arguments
 * are borrowed, and results belong to the caller. A store serves one thread at a time. */
#ifndef DB_STORE_H
#define DB_STORE_H

#include <glib.h>
#include <jansson.h>

/* Messages name the file and the cause, and are fit to show as they are. */
#define STORE_ERROR (store_error_quark())
GQuark store_error_quark(void);

typedef enum {
    STORE_ERROR_FAILED,
    STORE_ERROR_MISSING,
    STORE_ERROR_FOREIGN, /* no database, or another program's */
    STORE_ERROR_NEWER,
    STORE_ERROR_DAMAGED,
    STORE_ERROR_LOCKED,
    STORE_ERROR_FULL
} StoreError;

typedef struct Store Store;

typedef enum {
    STORE_READ, /* creates nothing; the file may also be the text of `tune export` */
    STORE_WRITE /* creates the file and its folders, or checks and migrates it */
} StoreMode;

Store *store_open(const char *path, StoreMode mode, GError **error);

/* A temporary store that holds the exports built in from results/, for store_neighbours. */
Store *store_open_seeds(GError **error);

void store_close(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

/* Makes the calls between them one transaction: one disk flush for writes, one snapshot for reads.
 * Pairs nest. store_end commits if `ok`, else rolls back; it returns whether it committed. */
gboolean store_begin(Store *store, GError **error);
gboolean store_end(Store *store, gboolean ok, GError **error);

/* A hash of the thing's key, so the same in every database. 0 is a failure. */
typedef gint64 StoreId;

/* Chooses results. A member that is NULL or empty lets all through. */
typedef struct {
    char **targets;
    char **ops;
    json_t *fields; /* some of a shape's, as strings: {"n": "5000"} */
} StoreFilter;

/* ---- Runs and problems ---- */

/* Where and how times are taken. Times of different setups never compete. A NULL string is "". */
typedef struct {
    const char *target;  /* the profile's name */
    const char *backend; /* "simd" or "opencl" */
    const char *device;
    /* What the hardware is called under any driver, where the profile stands for one model
     * ("mali-g610"). NULL means `device`. Models under one target are kept apart. */
    const char *model;
    const char *machine; /* the worker's, stable across reboots */
    int threads;
    /* A change in these, or in `device`, makes earlier rows of the target and model stale. */
    const char *driver;
    const char *compiler;
} StoreSetup;

/* One command's work on one target. */
typedef struct {
    StoreSetup setup;
    json_t *facts;       /* the device's */
    json_t *profile;     /* what a header needs to match the device; any object, or NULL */
    const char *command; /* the command line, for people */
    const char *boot_id; /* of the worker's machine */
    guint64 seed;
} StoreRun;

StoreId store_add_run(Store *store, const StoreRun *run, GError **error);

typedef struct {
    const char *op;
    const char *signature; /* problems with the same choices and an earlier one become stale */
    const char *shape;     /* canonical */
    json_t *fields;
    const char *data;      /* the hash of the user's files, or NULL for generated inputs */
    const char *cache;     /* "hot" or "cold" */
    const char *residence; /* "host" or "device" */
    /* The rest is not part of the key. */
    double flops;
    double bytes;
    double weight;       /* how often the workload makes this call; 0 means 1 */
    const char *choices; /* the shape's alone */
    gboolean is_drawn;   /* no workload names it, and its weight is stored as 0 */
} StoreProblem;

/* Notes that `run` works on the problem. The id is the same for every run of that setup. */
StoreId store_add_problem(Store *store, StoreId run, const StoreProblem *problem, GError **error);

/* ---- Results ---- */

typedef struct {
    const char *op;
    const char *template_name;
    json_t *params;
    const char *text;
    const char *hash;
    const char *layout_name; /* this and the rest may be NULL */
    const char *layout_text;
    const char *arithmetic; /* the peak that bounds it; NULL: that of the shape's type */
    double traffic;         /* the share of the problem's bytes that it must move; 0 means 1 */
} StoreVariant;

/* Here and in StoreResult, 0 means not measured and is stored as NULL. */
typedef struct {
    double temperature; /* Celsius */
    double cpu_mhz, gpu_mhz, memory_mhz;
} StoreSensors;

typedef struct {
    const char *status;    /* ok, compile, launch, wrong, crash, timeout or slow */
    const char *log;       /* why it failed: any bytes, of which the first 16 KiB are kept */
    double time_ms;        /* the whole call; needed for ok, and kept for slow */
    double ranked_ms;      /* what orders it among the problem's results, if not time_ms */
    const char *reference; /* the hash of what judged it */
    double spread;         /* of the samples, as a fraction of time_ms */
    int samples;
    gboolean final;    /* whether the time comes from interleaved rounds */
    gboolean verified; /* whether it passed the edge shapes, compiled alone */
    double prepare_ms, write_ms, kernel_ms, read_ms, compile_ms;
    int threads_used;
    StoreSensors sensors;
} StoreResult;

/* Stores the variant's result in place of any earlier one, and ends its attempt. This is
 * also how a winner's time on another shape is stored: under that shape's problem. */
gboolean store_record(Store *store, StoreId run, StoreId problem, const StoreVariant *variant,
                      const StoreResult *result, GError **error);

/* Stores a recorded variant's text, for people to read. A night's texts would take gigabytes, so
 * this is for winners, defaults and landmarks. */
gboolean store_keep_text(Store *store, const StoreVariant *variant, GError **error);

/* Names a recorded variant "default", or a landmark such as "textbook". */
gboolean store_label(Store *store, StoreId problem, const char *label, const char *hash,
                     GError **error);

/* Adds a re-timing of a recorded variant to the run's drift log. Its result stays as it is. */
gboolean store_control(Store *store, StoreId run, StoreId problem, const char *hash, double time_ms,
                       const StoreSensors *sensors, GError **error);

typedef struct {
    StoreId problem, variant;
    char *hash;
    char *template_name;
    json_t *params;
    char *status;
    char *reference; /* or NULL */
    double time_ms, ranked_ms, spread, gpu_mhz;
    gboolean final, verified;
    gboolean stale;    /* its template and params no longer generate its text */
    gboolean champion; /* at most one row is */
} StoreRow;

/* Every result (StoreRow *) of the problem, oldest first: what a resumed run need not repeat. */
GPtrArray *store_rows(Store *store, StoreId problem, GError **error);

/* The winner (StoreRow *, or none) that the problem's shape has on its target and model, under any
 * setup or inputs. */
GPtrArray *store_shape_winner(Store *store, StoreId problem, GError **error);

/* Saves the `stale` flags of `rows`, which the caller has set or cleared. */
gboolean store_save_stale(Store *store, const GPtrArray *rows, GError **error);

/* Makes a variant whose result is ok the problem's champion, at its recorded time. `ties` (or
 * NULL) lists the hashes that could not be told from it. Crown a holder again when a run confirms
 * it: of the champions of one target, op and shape, the winner is the one that is not stale, then
 * the one on the user's data, then the last crowned. A champion whose result later stops being ok
 * gives way to the one before it, and so does a barred one. */
gboolean store_crown(Store *store, StoreId run, StoreId problem, const char *hash,
                     char *const *ties, GError **error);

/* ---- Verifications: what a variant may ship for ---- */

typedef struct {
    const char *shape, *choices, *signature;
    const char *reference;    /* the hash of what judged it */
    const char *status, *log; /* as in a result */
} StoreVerification;

/* Stores how a variant did on the edges of one combination of choices, in place of any earlier
 * outcome on the run's setup. */
gboolean store_verification(Store *store, StoreId run, const StoreVariant *variant,
                            const StoreVerification *verification, GError **error);

/* Every verification, and every result that is a fault (wrong or crash), which has no signature;
 * the oldest first: [{hash, status, is_fault, signature, shape, reference, setup, is_own, backend,
 * device, model}]. With a `run`, only those of its own setup, and others' faults that bear on it.
 */
json_t *store_findings(Store *store, StoreId run, GError **error);

/* ---- Attempts: what was in flight when a run died ---- */

/* Call before a variant runs; store_record or store_withdraw ends the attempt. */
gboolean store_attempt(Store *store, StoreId run, StoreId problem, const StoreVariant *variant,
                       GError **error);

/* Ends the run's open attempts and holds nothing against their variants. */
gboolean store_withdraw(Store *store, StoreId run, GError **error);

/* Settles the open attempts of the run's setup. Each counts as an interruption. A variant gets the
 * status `crash` at its second if it has no result yet, or at once if `boot_id` differs from that
 * of its attempt; NULL forgives a reboot. One that has won is never blamed. Returns how many got
 * that status, or -1. */
int store_settle(Store *store, StoreId run, const char *boot_id, GError **error);

/* Forgets the problem's results with this status, its interruptions, and the verifications of its
 * op and setup with that status. Returns how many results
 * that was, or -1. */
int store_retry(Store *store, StoreId problem, const char *status, GError **error);

/* ---- Ceilings ---- */

/* `kind` is "read" (GB/s), or a peak: "f32", "f64" or "int8" (Gop/s). `level` names a read's cache
 * ("L2") and `capacity` gives the bytes that it holds; they are NULL and 0 for memory and peaks. */
gboolean store_ceiling(Store *store, StoreId run, const char *kind, const char *level,
                       double capacity, double rate, GError **error);

/* The latest rate of reads from memory, or 0, for the run's device and thread count: that of its
 * machine, if it has any ceilings. */
gboolean store_bandwidth(Store *store, StoreId run, double *rate, GError **error);

/* ---- Warm starts ---- */

typedef struct {
    char *template_name;
    json_t *params;
    double time_ms; /* 0 for a failure */
} StoreTrial;

/* An empty array of StoreTrial, which frees their members. */
GArray *store_trials_new(void);

typedef struct {
    StoreId problem;
    char *target, *device, *shape;
    double distance; /* 1 is a factor of two in one size */
    gboolean is_own; /* it is the very problem that was asked about */
    GArray *trials;  /* its fastest, and failures while there is room */
} StoreNeighbour;

/* Orders an array of StoreNeighbour *. */
int store_nearer_first(const void *left, const void *right);

/* Up to `max_problems` stored problems (StoreNeighbour *) of the same op, from the same back end
 * or another tuner, nearest first by shape and device. Stale ones count, and so do the stale rows
 * of the problem itself; its current rows do not. */
GPtrArray *store_neighbours(Store *store, const StoreSetup *setup, const StoreProblem *problem,
                            int max_problems, int max_trials, GError **error);

/* ---- For bake: in an order that depends on the contents alone ---- */

typedef struct {
    /* Owns the other members. generator/lua/bake/winners.lua describes it. Here and below its
     * time_ms is the ranked time, and what was not measured is null. */
    json_t *row;
    StoreId problem, variant;
    const char *target, *backend, *device, *model, *machine;
    int threads;
    const char *op, *signature, *shape, *data, *cache, *residence;
    const char *command; /* of the run that timed it */
    double weight;
    gboolean stale;
    const char *template_name;
    json_t *params;
} StoreWinner;

/* Borrows from the row. */
StoreWinner store_read_winner(json_t *row);

/* The winners (StoreWinner *) that `tune` measured, by target, model, op and shape. */
GPtrArray *store_winners(Store *store, GError **error);

/* Gives the rows of some of those, in their order, `times`: the ok results, on the row's problem,
 * of its default and of the others of `winners` that have its target, model and op. It is one flat
 * list, fastest first, with each result's variant, time_ms, measured_ms, prepare_ms, write_ms,
 * kernel_ms and read_ms. */
gboolean store_add_times(Store *store, const GPtrArray *winners, GError **error);

/* The times of the processors' defaults, on the shapes that devices were tuned on:
 * [{backend, device, machine, facts, op, shape, time_ms, prepare_ms}]. */
json_t *store_baselines(Store *store, GError **error);

#endif
