/* A task's results, in memory and in the store. */
#include "tuner/session/state.h"

#include "tuner/requests.h"

enum { FAULT_LINES = 8 };

static void entry_free(void *data) {
    Entry *entry = data;
    variant_unref(entry->variant);
    g_free(entry);
}

void task_free(Task *task) {
    g_free(task->title);
    g_free(task->first_fault);
    g_clear_pointer(&task->probe_shape, shape_unref);
    g_clear_pointer(&task->search, search_free);
    g_clear_pointer(&task->spaces, g_ptr_array_unref);
    g_hash_table_unref(task->known);
    g_hash_table_unref(task->labels);
    g_ptr_array_unref(task->entries);
    g_ptr_array_unref(task->ties);
    json_decref(task->retries);
    g_free(task);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Task, task_free)

/* Most shapes of an op have the same spaces, which can take many megabytes. */
static Space *find_equal_space(const Task *task, const Space *space) {
    const GPtrArray *tasks = task->session->tasks;
    Space *found = NULL;
    for (guint i = 0; i < tasks->len && !found; i++) {
        const Task *other = tasks->pdata[i];
        for (guint at = 0; other->spaces && at < other->spaces->len && !found; at++)
            found = space_share(other->spaces->pdata[at], space);
    }
    return found;
}

gboolean task_list_spaces(Task *task, GError **error) {
    if (task->spaces)
        return TRUE;
    char *const *narrow = task->session->options->narrow;
    task->spaces = g_ptr_array_new_with_free_func((GDestroyNotify)space_free);
    do {
        GPtrArray *spaces =
            generator_spaces(task->session->generator, task->item->shape,
                             task->bench->target->device, narrow ? *narrow : NULL, FALSE, error);
        if (!spaces)
            return FALSE;
        for (guint i = 0; i < spaces->len; i++) {
            Space *equal = find_equal_space(task, spaces->pdata[i]);
            if (equal) {
                space_free(spaces->pdata[i]);
                spaces->pdata[i] = equal;
            }
        }
        g_ptr_array_extend_and_steal(task->spaces, spaces);
    } while (narrow && *++narrow);
    return TRUE;
}

/* A large space takes long to list, so most wait for their search. An op's first shape brings out
 * the mistakes in its templates before anything is stored. */
static gboolean needs_spaces_now(const Task *task) {
    const GPtrArray *tasks = task->session->tasks;
    gboolean is_first = TRUE;
    for (guint i = 0; i < tasks->len && is_first; i++)
        is_first = !task_is_sibling(task, tasks->pdata[i]);
    return is_first || task->session->options->narrow;
}

Task *task_new(Session *session, Bench *bench, WorkItem *item, TaskKind kind, GError **error) {
    const SessionOptions *options = session->options;
    const Shape *shape = item->shape;
    const Op *op = shape->op;
    json_t *device = bench->target->device;
    g_autoptr(Task) task = g_new(Task, 1);
    *task = (Task){.session = session,
                   .bench = bench,
                   .kind = kind,
                   .item = item,
                   .number = (int)session->tasks->len,
                   .title = g_strjoin(" ", bench->setup.target, op->name, shape->text, NULL),
                   .problem = request_problem(shape, options->seed),
                   .known = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                   .entries = g_ptr_array_new_with_free_func(entry_free),
                   .labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                   .ties = g_ptr_array_new_with_free_func(g_free),
                   .retries = json_array(),
                   .record_ms = INFINITY};
    memcpy(task->problem.data, item->data, sizeof item->data);
    task->problem.cold = g_str_equal(options->cache ? options->cache : op->cache, "cold");
    task->problem.on_device =
        target_is_opencl(device) &&
        g_str_equal(options->residence ? options->residence : op->residence, "device");
    if (!worker_admit(bench->worker, &task->problem, error))
        return NULL;
    task->probe_shape = generator_probe_shape(session->generator, shape, error);
    if (!task->probe_shape)
        return NULL;
    task->probe = request_problem(task->probe_shape, options->seed);

    if (kind == TASK_SEARCH && needs_spaces_now(task)) {
        if (!task_list_spaces(task, error))
            return NULL;
    } else if (kind != TASK_EARLIER) {
        g_autoptr(Variant) fallback =
            generator_default_variant(session->generator, shape, device, error);
        if (!fallback)
            return NULL;
    }
    return g_steal_pointer(&task);
}

gboolean task_is_sibling(const Task *a, const Task *b) {
    return a->bench == b->bench && a->item->shape->op == b->item->shape->op;
}

StoreProblem task_store_problem(const Task *task) {
    const Shape *shape = task->item->shape;
    return (StoreProblem){.op = shape->op->name,
                          .signature = shape->op->signature,
                          .shape = shape->text,
                          .fields = shape->fields,
                          .data = task->item->data_hash,
                          .cache = task->problem.cold ? "cold" : "hot",
                          .residence = task->problem.on_device ? "device" : "host",
                          .flops = shape->flops,
                          .bytes = shape->bytes,
                          .weight = task->item->weight};
}

StoreVariant task_store_variant(const Variant *variant) {
    return (StoreVariant){.op = variant->op,
                          .template_name = variant->template_name,
                          .params = variant->params,
                          .text = variant->text,
                          .hash = variant->hash,
                          .layout_name = variant->layout_name,
                          .layout_text = variant->layout_text,
                          .layout_hash = variant->layout_hash,
                          .arch = variant->arch,
                          .features = variant->features,
                          .arithmetic = variant->arithmetic,
                          .traffic = variant->traffic};
}

static double or_zero(double value) {
    return isfinite(value) ? value : 0;
}

StoreSensors task_store_sensors(const Sensors *sensors) {
    return (StoreSensors){or_zero(sensors->temperature), or_zero(sensors->cpu_mhz),
                          or_zero(sensors->gpu_mhz), or_zero(sensors->memory_mhz)};
}

Variant *task_generate(const Task *task, const char *template_name, json_t *params,
                       GError **error) {
    return generator_variant(task->session->generator, task->item->shape,
                             task->bench->target->device, template_name, params, error);
}

/* ---- What is known ---- */

static gint64 key_of(const char *hash) {
    char digits[16];
    g_strlcpy(digits, hash, sizeof digits);
    return g_ascii_strtoll(digits, NULL, 16);
}

const Known *task_known(const Task *task, const char *hash) {
    const gint64 key = key_of(hash);
    return g_hash_table_lookup(task->known, &key);
}

static char *vetting_key(const Task *task, const char *hash) {
    return g_strconcat(hash, task->probe_shape->text, NULL);
}

gboolean task_vetted(const Task *task, const char *hash) {
    g_autofree char *key = vetting_key(task, hash);
    return g_hash_table_contains(task->bench->vetted, key);
}

void task_set_vetted(Task *task, const char *hash) {
    g_hash_table_add(task->bench->vetted, vetting_key(task, hash));
}

void task_remember(Task *task, const char *hash, const char *status, double time_ms,
                   gboolean verified) {
    const gboolean ok = g_str_equal(status, "ok"), timed = ok || g_str_equal(status, "slow");
    if (!task_known(task, hash)) {
        task->tried++;
        if (ok && time_ms < 0.99 * task->record_ms) {
            task->record_ms = time_ms;
            task->tried_at_record = task->tried;
        }
    }
    Known *known = g_new(Known, 1);
    *known =
        (Known){key_of(hash), timed && time_ms > 0 ? time_ms : SEARCH_FAILED, verified || !timed};
    g_hash_table_add(task->known, known);
}

static gboolean space_has_values(const Space *space, json_t *params) {
    for (size_t i = 0; i < space->param_count; i++) {
        json_t *own = json_object_get(params, space->params[i].name), *value;
        gboolean listed = FALSE;
        size_t index;
        json_array_foreach (space->params[i].values, index, value)
            listed |= json_equal(own, value);
        if (!listed)
            return FALSE;
    }
    return TRUE;
}

gboolean task_allows(const Task *task, const Variant *variant) {
    if (!task->session->options->narrow || !task->spaces)
        return TRUE;
    for (guint i = 0; i < task->spaces->len; i++) {
        const Space *space = task->spaces->pdata[i];
        if (g_str_equal(space->template_name, variant->template_name) &&
            space_has_values(space, variant->params))
            return TRUE;
    }
    return FALSE;
}

/* ---- Entries ---- */

Entry *task_entry(const Task *task, const char *hash) {
    for (guint i = 0; hash && i < task->entries->len; i++) {
        Entry *entry = task->entries->pdata[i];
        if (g_str_equal(entry->variant->hash, hash))
            return entry;
    }
    return NULL;
}

Entry *task_labelled(const Task *task, const char *label) {
    Entry *entry = task_entry(task, g_hash_table_lookup(task->labels, label));
    return entry && !entry->failed ? entry : NULL;
}

gboolean task_can_win(const Task *task, const Entry *entry) {
    return entry->eligible && !entry->failed &&
           !g_hash_table_contains(task->bench->barred, entry->variant->hash);
}

Entry *task_note(Task *task, Variant *variant, double time_ms, double spread) {
    Entry *entry = task_entry(task, variant->hash);
    if (!entry) {
        entry = g_new0(Entry, 1);
        entry->variant = variant_ref(variant);
        entry->eligible = task_allows(task, variant);
        g_ptr_array_add(task->entries, entry);
    }
    entry->time_ms = entry->promise_ms = time_ms;
    entry->spread = spread;
    return entry;
}

static int compare_promise(const void *left, const void *right) {
    const Entry *a = *(Entry *const *)left, *b = *(Entry *const *)right;
    return (a->promise_ms > b->promise_ms) - (a->promise_ms < b->promise_ms);
}

static gboolean has_hash(void *label G_GNUC_UNUSED, void *hash, void *wanted) {
    return g_str_equal(hash, wanted);
}

void task_prune(Task *task) {
    g_ptr_array_sort(task->entries, compare_promise);
    int rivals = 0;
    for (guint i = 0; i < task->entries->len;) {
        const Entry *entry = task->entries->pdata[i];
        if ((task_can_win(task, entry) && rivals++ < TASK_KEPT_ENTRIES) ||
            entry == task->champion ||
            g_hash_table_find(task->labels, has_hash, entry->variant->hash))
            i++;
        else
            g_ptr_array_remove_index(task->entries, i);
    }
}

/* A variant that is wrong on one shape can no longer stand for any. */
static void bar(Task *task, const char *hash) {
    g_hash_table_add(task->bench->barred, g_strdup(hash));
    for (guint i = 0; i < task->session->tasks->len; i++) {
        Task *other = task->session->tasks->pdata[i];
        if (other->bench == task->bench && other->champion &&
            g_str_equal(other->champion->variant->hash, hash))
            other->champion = NULL;
    }
}

static void note_failure(Task *task, const Variant *variant, const WorkerResult *result) {
    Entry *entry = task_entry(task, variant->hash);
    if (entry)
        entry->failed = TRUE;
    if (entry == task->champion)
        task->champion = NULL;
    if (result->verdict == VERDICT_WRONG)
        bar(task, variant->hash);
    if (result->verdict == VERDICT_SLOW)
        return;
    g_autofree char *params = request_params_text(variant->template_name, variant->params);
    const char *cause = result->log ? result->log : "";
    progress_log(task->session->progress, "%s: %s: %s: %.*s", task->title,
                 verdict_name(result->verdict), params, (int)strcspn(cause, "\n"), cause);
    if (task->first_fault)
        return;
    const char *end = cause;
    for (int line = 0; line < FAULT_LINES && *end; line++)
        end += strcspn(end + 1, "\n") + 1;
    task->first_fault = g_strdup_printf("%s: %s\n%.*s", verdict_name(result->verdict), params,
                                        (int)(end - cause), cause);
}

gboolean task_record(Task *task, Variant *variant, const WorkerResult *result, gboolean final,
                     GError **error) {
    Store *store = task->session->store;
    if (result->verdict == VERDICT_DECLINED)
        return store_withdraw(store, task->bench->run, error);
    const StoreVariant stored = task_store_variant(variant);
    const StoreResult row = {.status = verdict_name(result->verdict),
                             .log = result->log,
                             .time_ms = or_zero(result->time_ms),
                             .spread = or_zero(result->spread_ms / result->time_ms),
                             .samples = result->sample_count,
                             .final = final,
                             .verified =
                                 result->verdict == VERDICT_OK && task_vetted(task, variant->hash),
                             .prepare_ms = or_zero(result->prepare_ms),
                             .write_ms = or_zero(result->write_ms),
                             .kernel_ms = or_zero(result->kernel_ms),
                             .read_ms = or_zero(result->read_ms),
                             .compile_ms = or_zero(result->compile_ms),
                             .sensors = task_store_sensors(&result->sensors)};
    if (!store_record(store, task->bench->run, task->id, &stored, &row, error))
        return FALSE;
    if (!task_known(task, variant->hash))
        task->session->verdicts[result->verdict]++;
    task_remember(task, variant->hash, row.status, row.time_ms, row.verified);

    SearchPoint point;
    if (task->search && search_find(task->search, variant->template_name, variant->params, &point))
        search_tell(task->search, point, task_known(task, variant->hash)->time_ms);
    if (result->verdict != VERDICT_OK) {
        note_failure(task, variant, result);
        return TRUE;
    }
    Entry *entry = task_note(task, variant, row.time_ms, row.spread);
    entry->final = final;
    entry->unstored = FALSE;
    for (int i = 0; !final && i < result->sample_count; i++)
        entry->promise_ms = MIN(entry->promise_ms, result->samples[i]);
    return TRUE;
}
