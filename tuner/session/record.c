#include "tuner/session/record.h"

#include "tuner/session/scale.h"
#include "tuner/session/stale.h"
#include "tuner/terminal/table.h"
#include "tuner/workload/requests.h"

enum { KEPT_CANDIDATES = 32, RESTING_CANDIDATES = 2, FAULT_LINES = 8 };
#define WITHIN_REACH 1.25 /* of the best time, which makes a candidate worth racing */

/* A night's results are many, so each keeps only the start of its hash. */
typedef struct {
    gint64 key;
    double ranked_ms;
} Known;

struct Record {
    const Task *task;
    Verifier *verifier;
    StoreId problem;
    GHashTable *known;     /* a set of Known *, for every current result */
    GPtrArray *candidates; /* Candidate * */
    GHashTable *labels;    /* the hash that each names */
    Candidate *winner;
    gboolean is_settled;
    GArray *retries;
    Tally tally;
    double record_ms;
    Scale scale;
    double latest_mhz; /* the clock of the latest time */
    RecordListener *listener;
    void *listener_data;
};

static void candidate_free(void *data) {
    Candidate *candidate = data;
    variant_unref(candidate->variant);
    g_free(candidate);
}

void record_free(Record *record) {
    g_hash_table_unref(record->known);
    g_ptr_array_unref(record->candidates);
    g_hash_table_unref(record->labels);
    g_array_unref(record->retries);
    g_free((char *)record->tally.first_fault);
    g_free(record);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Record, record_free)

/* ---- What is known ---- */

static gint64 key_of(const char *hash) {
    char digits[16];
    g_strlcpy(digits, hash, sizeof digits);
    return g_ascii_strtoll(digits, NULL, 16);
}

double record_time(const Record *record, const char *hash) {
    const gint64 key = key_of(hash);
    const Known *known = g_hash_table_lookup(record->known, &key);
    return known ? known->ranked_ms : NAN;
}

static void remember(Record *record, const char *hash, const char *status, double ranked_ms) {
    const gboolean ok = g_str_equal(status, "ok"), timed = ok || g_str_equal(status, "slow");
    if (isnan(record_time(record, hash))) {
        record->tally.tried++;
        if (ok && ranked_ms < 0.99 * record->record_ms) {
            record->record_ms = ranked_ms;
            record->tally.tried_at_record = record->tally.tried;
        }
    }
    const Known known = {key_of(hash), timed && ranked_ms > 0 ? ranked_ms : SEARCH_FAILED};
    g_hash_table_add(record->known, g_memdup2(&known, sizeof known));
}

Candidate *record_candidate(const Record *record, const char *hash) {
    for (guint i = 0; hash && i < record->candidates->len; i++) {
        Candidate *candidate = record->candidates->pdata[i];
        if (g_str_equal(candidate->variant->hash, hash))
            return candidate;
    }
    return NULL;
}

static Candidate *set_times(Record *record, Variant *variant, double time_ms, double clock_mhz,
                            double ranked_ms) {
    Candidate *candidate = record_candidate(record, variant->hash);
    if (!candidate) {
        candidate = g_new0(Candidate, 1);
        candidate->variant = variant_ref(variant);
        candidate->eligible = task_allows(record->task, variant);
        g_ptr_array_add(record->candidates, candidate);
    }
    candidate->time_ms = time_ms;
    candidate->clock_mhz = clock_mhz;
    candidate->ranked_ms = candidate->promise_ms = ranked_ms;
    return candidate;
}

gboolean record_can_win(const Record *record, const Candidate *candidate) {
    return candidate->eligible && !candidate->failed &&
           !verifier_is_barred(record->verifier, record->task->shape->op, candidate->variant->hash);
}

Candidate *record_winner(const Record *record) {
    return record->winner && record_can_win(record, record->winner) ? record->winner : NULL;
}

gboolean record_is_settled(const Record *record) {
    return record->is_settled;
}

GList *record_labels(const Record *record) {
    return g_list_sort(g_hash_table_get_keys(record->labels), (GCompareFunc)g_strcmp0);
}

gboolean record_has_label(const Record *record, const char *label) {
    return g_hash_table_contains(record->labels, label);
}

Candidate *record_labelled(const Record *record, const char *label) {
    Candidate *candidate = record_candidate(record, g_hash_table_lookup(record->labels, label));
    return candidate && !candidate->failed ? candidate : NULL;
}

const GArray *record_retries(const Record *record) {
    return record->retries;
}

Tally record_tally(const Record *record) {
    Tally tally = record->tally;
    tally.candidates = record->candidates->len;
    tally.best_ms = INFINITY;
    for (guint i = 0; i < record->candidates->len; i++) {
        const Candidate *candidate = record->candidates->pdata[i];
        if (candidate->ranked_ms < tally.best_ms && record_can_win(record, candidate))
            tally.best_ms = candidate->ranked_ms;
    }
    return tally;
}

static int most_promising_first(const void *left, const void *right) {
    const Candidate *a = *(Candidate *const *)left, *b = *(Candidate *const *)right;
    return (a->promise_ms > b->promise_ms) - (a->promise_ms < b->promise_ms);
}

static gboolean has_hash(void *label G_GNUC_UNUSED, void *hash, void *wanted) {
    return g_str_equal(hash, wanted);
}

/* Sorts the candidates, and forgets those that no longer matter. */
static void prune(Record *record, int kept) {
    g_ptr_array_sort(record->candidates, most_promising_first);
    int rivals = 0;
    for (guint i = 0; i < record->candidates->len;) {
        const Candidate *candidate = record->candidates->pdata[i];
        if ((record_can_win(record, candidate) && rivals++ < kept) || candidate == record->winner ||
            g_hash_table_find(record->labels, has_hash, candidate->variant->hash))
            i++;
        else
            g_ptr_array_remove_index(record->candidates, i);
    }
}

GPtrArray *record_rivals(Record *record, double below_ms, guint most, gboolean only_unraced) {
    prune(record, KEPT_CANDIDATES);
    GPtrArray *rivals = g_ptr_array_new();
    for (guint i = 0; i < record->candidates->len && rivals->len < most; i++) {
        Candidate *candidate = record->candidates->pdata[i];
        if (candidate == record->winner || !record_can_win(record, candidate) ||
            candidate->promise_ms >= below_ms || (only_unraced && candidate->raced))
            continue;
        g_ptr_array_add(rivals, candidate);
        below_ms = MIN(below_ms, WITHIN_REACH * candidate->promise_ms);
    }
    return rivals;
}

/* ---- Clocks ---- */

double record_on_scale(const Record *record, double time_ms, double clock_mhz) {
    return time_ms * scale_factor(&record->scale, clock_mhz);
}

void record_calibrate(Record *record, const WorkerResult *winners_result) {
    const Candidate *winner = record_winner(record);
    if (winner && winners_result->verdict == VERDICT_OK)
        scale_learn(&record->scale, winners_result->clock_mhz,
                    winner->ranked_ms / winners_result->time_ms);
}

/* A time at a new clock ranks by the winner's time at that clock. */
static gboolean meet_clock(Record *record, double clock_mhz, GError **error) {
    const Candidate *winner = record_winner(record);
    record->latest_mhz = clock_mhz;
    if (!winner)
        scale_learn(&record->scale, clock_mhz, scale_factor(&record->scale, clock_mhz));
    if (!winner || scale_knows(&record->scale, clock_mhz))
        return TRUE;
    g_auto(WorkerResult) result = {0};
    if (!task_time_round(record->task, winner->variant, winner->time_ms, &result, error))
        return FALSE;
    record_calibrate(record, &result);
    return TRUE;
}

/* ---- Earlier runs ---- */

/* A processor's rows have the idle GPU's clock. */
static double clock_of(const Record *record, const StoreRow *row) {
    return record->task->site->target->device.is_gpu && row->gpu_mhz > 0 ? row->gpu_mhz : 0;
}

/* A first time has its clock's exact factor, and a raced one only nearly. */
static void recall_scale(Record *record, const GPtrArray *rows) {
    for (gboolean raced = FALSE; raced <= TRUE; raced++)
        for (guint i = 0; i < rows->len; i++) {
            const StoreRow *row = rows->pdata[i];
            if (!row->stale && row->final == raced && row->time_ms > 0 && row->ranked_ms > 0)
                scale_learn(&record->scale, clock_of(record, row), row->ranked_ms / row->time_ms);
        }
}

static gboolean has_present_reference(const Record *record, const StoreRow *row) {
    return g_strcmp0(row->reference, record->task->shape->op->reference_hash) == 0;
}

static void take_up(const StoreRow *row, Variant *variant, void *data) {
    Record *record = data;
    if (!g_str_equal(row->status, "ok"))
        return;
    Candidate *candidate =
        set_times(record, variant, row->time_ms, clock_of(record, row), row->ranked_ms);
    candidate->spread = row->spread;
    candidate->raced = row->final;
    candidate->verified = row->verified && has_present_reference(record, row) &&
                          verifier_has_passed(record->verifier, record->task->shape, row->hash);
    if (row->champion) {
        record->winner = candidate;
        record->latest_mhz = candidate->clock_mhz;
        record->is_settled = candidate->eligible = TRUE;
    }
    prune(record, KEPT_CANDIDATES);
}

static void try_again(Record *record, const StoreRow *row) {
    const StoreTrial trial = {g_strdup(row->template_name), json_incref(row->params), 0};
    g_array_append_val(record->retries, trial);
}

static gboolean forget_retried(Record *record, GError **error) {
    const Site *site = record->task->site;
    char *const *statuses = site->shared.options->retry;
    if (!statuses || record->task->kind == TASK_EARLIER)
        return TRUE;
    g_autoptr(GPtrArray) rows = store_rows(site->store, record->problem, error);
    if (!rows)
        return FALSE;
    for (guint i = 0; i < rows->len; i++)
        if (g_strv_contains((const char *const *)statuses, ((StoreRow *)rows->pdata[i])->status))
            try_again(record, rows->pdata[i]);
    for (char *const *status = statuses; *status; status++)
        if (store_retry(site->store, record->problem, *status, error) < 0)
            return FALSE;
    return verifier_reload(record->verifier, error);
}

Record *record_open(const Task *task, Verifier *verifier, double seconds, GError **error) {
    const Site *site = task->site;
    const StoreProblem problem = task_store_problem(task);
    g_autoptr(Record) record = g_new(Record, 1);
    *record = (Record){.task = task,
                       .verifier = verifier,
                       .problem = store_add_problem(site->store, site->run, &problem, error),
                       .known = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                       .candidates = g_ptr_array_new_with_free_func(candidate_free),
                       .labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                       .retries = store_trials_new(),
                       .record_ms = INFINITY};
    g_autoptr(GPtrArray) rows = record->problem && forget_retried(record, error)
                                    ? store_rows(site->store, record->problem, error)
                                    : NULL;
    if (!rows || !stale_find(task, rows, KEPT_CANDIDATES, seconds, take_up, record, error))
        return NULL;
    for (guint i = 0; i < rows->len; i++) {
        const StoreRow *row = rows->pdata[i];
        if (row->stale)
            continue;
        if (g_str_equal(row->status, "wrong") && !has_present_reference(record, row))
            try_again(record, row);
        else
            remember(record, row->hash, row->status, row->ranked_ms);
    }
    recall_scale(record, rows);
    if (rows->len == 0)
        return g_steal_pointer(&record);
    if (task_is_searched(task) && record_winner(record) && record->winner->verified)
        budget_note_winner(site->shared.budget);
    if (task->kind != TASK_DRAWN)
        progress_log(site->shared.progress, "%s: resuming with %d results, and %d stale",
                     task->title, record->tally.tried, (int)rows->len - record->tally.tried);
    return store_save_stale(site->store, rows, error) ? g_steal_pointer(&record) : NULL;
}

Variant *record_former_winner(Record *record, GError **error) {
    const Task *task = record->task;
    const Site *site = task->site;
    g_autoptr(GPtrArray) rows = store_shape_winner(site->store, record->problem, error);
    if (!rows || rows->len == 0)
        return NULL;
    StoreRow *row = rows->pdata[0];
    /* If its template has a mistake, the search will say so. */
    g_autoptr(Variant) variant =
        generator_renew_variant(site->shared.generator, task->shape, site->target->device.json,
                                row->template_name, row->params, NULL);
    row->stale = !variant || !g_str_equal(variant->hash, row->hash);
    return store_save_stale(site->store, rows, error) ? g_steal_pointer(&variant) : NULL;
}

gboolean record_replay(Record *record, RecordListener *listener, void *data, GError **error) {
    g_autoptr(GPtrArray) rows = store_rows(record->task->site->store, record->problem, error);
    for (guint i = 0; rows && i < rows->len; i++) {
        const StoreRow *row = rows->pdata[i];
        const double ranked_ms = record_time(record, row->hash);
        if (!isnan(ranked_ms))
            listener(row->template_name, row->params, ranked_ms, data);
    }
    record->listener = listener;
    record->listener_data = data;
    return rows != NULL;
}

void record_rest(Record *record) {
    record->listener = NULL;
    prune(record, RESTING_CANDIDATES);
}

/* ---- Writing ---- */

static gboolean begin_attempt(const Record *record, const Variant *variant, GError **error) {
    const Site *site = record->task->site;
    const StoreVariant stored = request_store_variant(variant);
    return store_attempt(site->store, site->run, record->problem, &stored, error);
}

gboolean record_measure(Record *record, const Variant *variant, WorkerEffort effort,
                        WorkerResult *result, GError **error) {
    const Task *task = record->task;
    effort.slow_mhz = record->latest_mhz;
    effort.slow_ms = scale_knows(&record->scale, effort.slow_mhz)
                         ? effort.slow_ms / scale_factor(&record->scale, effort.slow_mhz)
                         : 0;
    return site_measure(task->site, &task->problem, variant, &effort, result, error) &&
           (!(result->time_ms > 0) || meet_clock(record, result->clock_mhz, error));
}

gboolean record_attempt(Record *record, const Variant *variant, WorkerEffort effort,
                        WorkerResult *result, GError **error) {
    if (!record_candidate(record, variant->hash))
        effort.probe = &record->task->probe;
    return begin_attempt(record, variant, error) &&
           record_measure(record, variant, effort, result, error);
}

gboolean record_withdraw(Record *record, GError **error) {
    return store_withdraw(record->task->site->store, record->task->site->run, error);
}

void record_keep_faster(const Record *record, WorkerResult *result, WorkerResult *other) {
    if (record_on_scale(record, other->time_ms, other->clock_mhz) >=
        record_on_scale(record, result->time_ms, result->clock_mhz))
        return;
    const WorkerResult slower = *result;
    *result = *other;
    *other = slower;
}

static void note_failure(Record *record, const Variant *variant, const WorkerResult *result) {
    const Task *task = record->task;
    Candidate *candidate = record_candidate(record, variant->hash);
    if (candidate)
        candidate->failed = TRUE;
    if (verdict_is_fault(result->verdict))
        verifier_bar(record->verifier, task->shape->op, variant->hash);
    budget_note_failure(task->site->shared.budget);
    if (result->verdict == VERDICT_SLOW)
        return;
    g_autofree char *params = request_params_text(variant->template_name, variant->params);
    const char *cause = result->log ? result->log : "", *end = cause;
    progress_log(task->site->shared.progress, "%s: %s: %s: %.*s", task->title,
                 verdict_name(result->verdict), params, (int)strcspn(cause, "\n"), cause);
    for (int line = 0; line < FAULT_LINES && *end; line++)
        end += strcspn(end + 1, "\n") + 1;
    if (!record->tally.first_fault)
        record->tally.first_fault = g_strdup_printf("%s: %s\n%.*s", verdict_name(result->verdict),
                                                    params, (int)(end - cause), cause);
}

static double or_zero(double value) {
    return isfinite(value) ? value : 0;
}

static StoreSensors stored_sensors(const WorkerResult *result) {
    const Sensors *sensors = &result->sensors;
    return (StoreSensors){or_zero(sensors->temperature), or_zero(sensors->cpu_mhz),
                          result->clock_mhz ? result->clock_mhz : or_zero(sensors->gpu_mhz),
                          or_zero(sensors->memory_mhz)};
}

gboolean record_result(Record *record, Variant *variant, const WorkerResult *result,
                       double ranked_ms, gboolean raced, GError **error) {
    const Site *site = record->task->site;
    if (result->verdict == VERDICT_DECLINED)
        return record_withdraw(record, error);
    const gboolean ok = result->verdict == VERDICT_OK;
    const double factor = scale_factor(&record->scale, result->clock_mhz);
    const Candidate *before = record_candidate(record, variant->hash);
    const StoreVariant stored = request_store_variant(variant);
    const StoreResult row = {.status = verdict_name(result->verdict),
                             .log = result->log,
                             .time_ms = or_zero(result->time_ms),
                             .ranked_ms = ranked_ms ? ranked_ms : or_zero(factor * result->time_ms),
                             .reference = record->task->shape->op->reference_hash,
                             .spread = or_zero(result->spread_ms / result->time_ms),
                             .samples = result->sample_count,
                             .threads_used = result->threads,
                             .final = raced,
                             .verified = ok && before && before->verified,
                             .prepare_ms = or_zero(result->prepare_ms),
                             .write_ms = or_zero(result->write_ms),
                             .kernel_ms = or_zero(result->kernel_ms),
                             .read_ms = or_zero(result->read_ms),
                             .compile_ms = or_zero(result->compile_ms),
                             .sensors = stored_sensors(result)};
    if (!store_record(site->store, site->run, record->problem, &stored, &row, error))
        return FALSE;
    record->tally.verdicts[result->verdict] += isnan(record_time(record, variant->hash)) != 0;
    remember(record, variant->hash, row.status, row.ranked_ms);
    if (record->listener)
        record->listener(variant->template_name, variant->params,
                         record_time(record, variant->hash), record->listener_data);
    if (!ok) {
        note_failure(record, variant, result);
        return TRUE;
    }
    Candidate *candidate =
        set_times(record, variant, row.time_ms, result->clock_mhz, row.ranked_ms);
    candidate->spread = row.spread;
    candidate->raced = raced;
    candidate->unstored = FALSE;
    for (int i = 0; !ranked_ms && i < result->sample_count; i++)
        candidate->promise_ms = MIN(candidate->promise_ms, factor * result->samples[i]);
    return TRUE;
}

void record_unstored(Record *record, Variant *variant, double ranked_ms) {
    Candidate *candidate = set_times(record, variant, ranked_ms, 0, ranked_ms);
    candidate->eligible = FALSE;
    candidate->unstored = isnan(record_time(record, variant->hash));
}

gboolean record_verify(Record *record, Candidate *candidate, GError **error) {
    if (candidate->verified)
        return TRUE;
    g_auto(WorkerResult) result = {0};
    if (!begin_attempt(record, candidate->variant, error) ||
        !verifier_check(record->verifier, record->task->shape, candidate->variant, &result,
                        error) ||
        (result.verdict == VERDICT_OK &&
         !verifier_check_other_data(record->verifier, record->task, candidate->variant, &result,
                                    error)))
        return FALSE;
    candidate->verified = result.verdict == VERDICT_OK;
    candidate->failed = !candidate->verified;
    return candidate->verified
               ? record_withdraw(record, error)
               : record_result(record, candidate->variant, &result, 0, FALSE, error);
}

static gboolean keep_text(const Record *record, const Variant *variant, GError **error) {
    const StoreVariant stored = request_store_variant(variant);
    return store_keep_text(record->task->site->store, &stored, error);
}

gboolean record_crown(Record *record, Candidate *candidate, char *const *ties, gboolean is_settled,
                      GError **error) {
    const Task *task = record->task;
    const Site *site = task->site;
    const Variant *variant = candidate->variant;
    if (!keep_text(record, variant, error) ||
        !store_crown(site->store, site->run, record->problem, variant->hash, ties, error))
        return FALSE;
    record->tally.ties = ties ? g_strv_length((char **)ties) : 0;
    record->is_settled = is_settled;
    budget_note_winner(site->shared.budget);
    if (candidate == record->winner)
        return TRUE;
    record->winner = candidate;
    record->tally.has_new_winner = candidate->eligible = TRUE;
    g_autofree char *time = table_time(candidate->time_ms);
    g_autofree char *params = request_params_text(variant->template_name, variant->params);
    progress_log(site->shared.progress, "%s: new winner at %s: %s", task->title, time, params);
    return TRUE;
}

gboolean record_label(Record *record, const char *label, Variant *variant, GError **error) {
    g_hash_table_insert(record->labels, g_strdup(label), g_strdup(variant->hash));
    const double ranked_ms = record_time(record, variant->hash);
    if (isfinite(ranked_ms) && !record_candidate(record, variant->hash))
        record_unstored(record, variant, ranked_ms);
    return isnan(ranked_ms) ||
           (keep_text(record, variant, error) &&
            store_label(record->task->site->store, record->problem, label, variant->hash, error));
}

gboolean record_control(Record *record, const WorkerResult *result, GError **error) {
    const Site *site = record->task->site;
    const StoreSensors sensors = stored_sensors(result);
    return store_control(site->store, site->run, record->problem, record->winner->variant->hash,
                         result->time_ms, &sensors, error);
}
