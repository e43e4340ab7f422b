/* The autotuning community's result format: github.com/odgaard/TuningSchema. */
#include "db/cltune.h"
#include "db/exchange.h"
#include "db/kernel_tuner.h"
#include "db/privacy.h"
#include "db/sql.h"

#include <math.h>

/* Reading takes the first status of an invalidity. */
static const struct {
    const char *status, *invalidity;
} VERDICTS[] = {{"ok", "correct"},     {"slow", "correct"},  {"compile", "compile"},
                {"launch", "runtime"}, {"crash", "runtime"}, {"wrong", "correctness"},
                {"timeout", "timeout"}};

static const char *invalidity_of(const char *status) {
    for (size_t i = 0; i < G_N_ELEMENTS(VERDICTS); i++)
        if (g_strcmp0(VERDICTS[i].status, status) == 0)
            return VERDICTS[i].invalidity;
    return "runtime";
}

static const char *status_of(const char *invalidity) {
    for (size_t i = 0; i < G_N_ELEMENTS(VERDICTS); i++)
        if (g_strcmp0(VERDICTS[i].invalidity, invalidity) == 0)
            return VERDICTS[i].status;
    return NULL;
}

typedef struct {
    FILE *out;
    gboolean started;
    const Privacy *privacy;
} Writer;

/* The format holds one space. `tune` says which of ours a result is from, as the schema allows. */
static void write_result(json_t *row, void *data) {
    Writer *writer = data;
    privacy_hide_row(writer->privacy, row);
    const char *invalidity = invalidity_of(row_text(row, "status"));
    const gboolean correct = g_str_equal(invalidity, "correct") && row_number(row, "time_ms") > 0;
    json_auto_t *configuration = json_pack("{ss}", "template", row_text(row, "template"));
    json_object_update(configuration, json_object_get(row, "params"));
    json_t *time = json_object_get(row, "time_ms");
    json_auto_t *result =
        json_pack("{ss? sO s[s] s{sf so} ss si s[{ss so ss}] s{ss ss ss ss sO}}", "timestamp",
                  row_text(row, "timestamp"), "configuration", configuration, "objectives", "time",
                  "times", "compilation_time", row_number(row, "compile_ms"), "runtimes",
                  correct ? json_pack("[O]", time) : json_array(), "invalidity",
                  correct || !g_str_equal(invalidity, "correct") ? invalidity : "timeout",
                  "correctness", correct, "measurements", "name", "time", "value",
                  correct ? json_incref(time) : json_string(row_text(row, "status")), "unit",
                  "milliseconds", "tune", "target", row_text(row, "target"), "device",
                  row_text(row, "device"), "op", row_text(row, "op"), "shape",
                  row_text(row, "shape"), "fields", json_object_get(row, "fields"));
    g_autofree char *text = json_dumps(result, JSON_COMPACT | JSON_REAL_PRECISION(15));
    fprintf(writer->out, "%s\n%s", writer->started ? "," : "", text);
    writer->started = TRUE;
}

gboolean t4_write(Store *store, const ExportOptions *options, FILE *out, GError **error) {
    g_autoptr(Privacy) privacy = NULL;
    if (!options->identifying && !(privacy = privacy_new(store, error)))
        return FALSE;
    fputs(
        "{\"schema_version\":\"1.0.0\",\"metadata\":{\"timeunit\":\"milliseconds\"},\"results\":[",
        out);
    const gboolean ok = sql_each(
        store, error, sql_visit, &(Visit){write_result, &(Writer){out, FALSE, privacy}},
        "SELECT target, device, op, shape, fields, template, params, status, time_ms, compile_ms,"
        " measured || '+00:00' AS timestamp FROM results WHERE NOT stale AND problem_id IN "
        "(" FILTERED_PROBLEMS ")"
        " ORDER BY problem_id, variant_id",
        FILTER_TYPES, FILTER_VALUES(&options->filter));
    fputs(ok ? "\n]}\n" : "", out);
    return ok;
}

typedef struct {
    Store *store; /* a scratch one, named after the file */
    const char *op, *device;
    const char *stem;    /* of the file's name, for where nothing names those */
    GChecksum *checksum; /* of what makes the file this one */
    const char *unit;
    GHashTable *runs;     /* StoreId *, by device */
    GHashTable *problems; /* Problem *, by device, op and shape */
} Reader;

typedef struct {
    StoreId run, id;
    const char *op; /* borrowed from the file */
} Problem;

/* In milliseconds, or 0 if unknown. Real files spell it "miliseconds", or leave it empty. */
static double unit_size(const char *unit) {
    static const struct {
        const char *name;
        double size;
    } units[] = {{"", 1},
                 {"ms", 1},
                 {"milliseconds", 1},
                 {"miliseconds", 1},
                 {"s", 1e3},
                 {"seconds", 1e3},
                 {"us", 1e-3},
                 {"microseconds", 1e-3},
                 {"ns", 1e-6},
                 {"nanoseconds", 1e-6}};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (g_ascii_strcasecmp(units[i].name, unit ? unit : "") == 0)
            return units[i].size;
    return 0;
}

/* The measurement named "time" is the result; without one, the mean of the run times is. */
static gboolean read_times(Reader *reader, json_t *entry, StoreResult *result, GError **error) {
    json_t *times = json_object_get(entry, "times"), *element;
    json_t *runtimes = json_object_get(times, "runtimes");
    const size_t count = json_array_size(runtimes);
    double mean = 0, variance = 0;
    size_t index;
    json_array_foreach (runtimes, index, element)
        mean += json_number_value(element) / (double)count;
    json_array_foreach (runtimes, index, element)
        variance += pow(json_number_value(element) - mean, 2) / (double)count;
    const double scale = unit_size(reader->unit);
    result->samples = (int)count;
    result->spread = mean > 0 ? sqrt(variance) / mean : 0;
    result->time_ms = mean * scale;
    result->compile_ms =
        (row_number(times, "compilation_time") + row_number(times, "compilation")) * scale;

    const char *unit = reader->unit;
    json_t *measurements = json_object_get(entry, "measurements");
    json_array_foreach (measurements, index, element) {
        if (g_strcmp0(row_text(element, "name"), "time") != 0)
            continue;
        if (row_text(element, "unit") && *row_text(element, "unit"))
            unit = row_text(element, "unit");
        const char *text = row_text(element, "value");
        char *rest = NULL;
        const double value = text ? g_ascii_strtod(text, &rest) : row_number(element, "value");
        const gboolean is_time = value > 0 && (!rest || !*rest);
        if (is_time)
            result->time_ms = value * unit_size(unit);
        result->log = is_time ? NULL : text;
    }
    if (unit_size(unit) == 0)
        return store_fail(reader->store, error, STORE_ERROR_FAILED, "unknown time unit '%s'", unit);
    /* A time that is no number names a failure, whatever the invalidity says. */
    if (g_str_equal(result->status, "ok") &&
        (result->log || !(result->time_ms > 0 && isfinite(result->time_ms))))
        result->status = result->log && strstr(result->log, "Compil") ? "compile" : "launch";
    if (!g_str_equal(result->status, "ok"))
        result->time_ms = result->spread = 0;
    return TRUE;
}

static const char *first_of(const char *a, const char *b, const char *c) {
    return a ? a : b ? b : c;
}

static const Problem *problem_of(Reader *reader, json_t *origin, GError **error) {
    const char *device = first_of(reader->device, row_text(origin, "device"), reader->stem);
    const char *op = first_of(reader->op, row_text(origin, "op"), reader->stem);
    const char *shape = first_of(row_text(origin, "shape"), "", NULL);
    g_autofree char *key = g_strjoin("\n", device, op, shape, NULL);
    Problem *known = g_hash_table_lookup(reader->problems, key);
    if (known)
        return known;

    const char *file_hash = g_checksum_get_string(reader->checksum);
    const StoreId *earlier = g_hash_table_lookup(reader->runs, device);
    StoreId run = earlier ? *earlier : 0;
    if (!run)
        run =
            store_add_run(reader->store,
                          &(StoreRun){.setup = {.target = "t4", .backend = "t4", .device = device},
                                      .command = "tune import",
                                      .seed = sql_text_id(file_hash)},
                          error);
    json_t *fields = json_object_get(origin, "fields");
    const StoreProblem problem = {.op = op,
                                  .shape = shape,
                                  .data = file_hash,
                                  .fields = json_is_object(fields) ? fields : NULL};
    const StoreId id = run ? store_add_problem(reader->store, run, &problem, error) : 0;
    if (!id)
        return NULL;
    known = g_memdup2(&(Problem){run, id, op}, sizeof(Problem));
    g_hash_table_insert(reader->runs, (char *)device, &known->run);
    g_hash_table_insert(reader->problems, g_steal_pointer(&key), known);
    return known;
}

/* Stamps come from the file, so that reading it again gives the very same rows. */
static void set_clock(Store *store, const char *timestamp) {
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) time = timestamp ? g_date_time_new_from_iso8601(timestamp, utc) : NULL;
    const gint64 stamp =
        time ? g_date_time_to_unix(time) * G_USEC_PER_SEC + g_date_time_get_microsecond(time) : 0;
    store->clock = MAX(stamp, 1);
}

static gboolean read_result(Reader *reader, json_t *entry, size_t index, GError **error) {
    const char *invalidity = row_text(entry, "invalidity");
    if (g_strcmp0(invalidity, "constraints") == 0)
        return TRUE;
    json_t *params = json_object_get(entry, "configuration");
    StoreResult result = {.status = status_of(invalidity)};
    if (!json_is_object(params) || !result.status)
        return store_fail(reader->store, error, STORE_ERROR_FAILED,
                          "result %zu needs a configuration, and an invalidity of correct, "
                          "compile, runtime, correctness, timeout or constraints",
                          index + 1);
    set_clock(reader->store, row_text(entry, "timestamp"));
    json_t *origin = json_object_get(entry, "tune");
    const Problem *problem = problem_of(reader, origin, error);
    if (!problem || !read_times(reader, entry, &result, error))
        return FALSE;

    g_autofree char *text = sql_json(params);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    g_autofree char *template_name =
        g_strdup(first_of(row_text(origin, "template"), row_text(params, "template"), "kernel"));
    if (!row_text(origin, "template") && row_text(params, "template"))
        json_object_del(params, "template");
    const StoreVariant variant = {
        .op = problem->op, .template_name = template_name, .params = params, .hash = hash};
    return store_record(reader->store, problem->run, problem->id, &variant, &result, error);
}

static gboolean crown_fastest(Store *store, GError **error) {
    return sql_script(
        store,
        "INSERT INTO crowning SELECT problem, stamp, variant, run, min(time_ms), spread, '[]'"
        " FROM measurement WHERE status = 'ok' GROUP BY problem",
        error);
}

static json_t *refuse_kind(Store *store, const char *reason, GError **error) {
    store_fail(store, error, STORE_ERROR_FOREIGN,
               "neither an export nor another tuner's results (%s)", reason);
    return NULL;
}

/* The stream as a T4 file. */
static json_t *load_file(Reader *reader, GInputStream *stream, GError **error) {
    g_autoptr(GString) text = exchange_text(stream, reader->store->path, error);
    if (!text)
        return NULL;
    g_autoptr(GString) mended = kernel_tuner_mend(text);
    json_error_t syntax;
    json_auto_t *file = json_loadb(mended->str, mended->len, 0, &syntax);
    if (!file) {
        g_autofree char *reason = g_strdup_printf("line %d: %s", syntax.line, syntax.text);
        return refuse_kind(reader->store, reason, error);
    }
    const gboolean is_cache = kernel_tuner_is_cache(file);
    if (!is_cache && !json_is_array(json_object_get(file, "results")))
        return refuse_kind(reader->store,
                           json_object_get(file, "ConfigurationSpace")
                               ? "it is a T1 problem, of which `tune new --from` makes an op"
                               : "it has neither \"results\" nor \"cache\"",
                           error);
    g_autofree char *identity = is_cache ? kernel_tuner_identity(file) : NULL;
    g_checksum_update(reader->checksum, (guchar *)(identity ? identity : text->str), -1);
    json_t *converted = is_cache                  ? kernel_tuner_as_t4(file, error)
                        : cltune_is_results(file) ? cltune_as_t4(file, error)
                                                  : json_incref(file);
    if (!converted)
        g_prefix_error(error, "%s: ", reader->store->path);
    return converted;
}

static gboolean read_file(Reader *reader, json_t *file, GError **error) {
    json_t *results = json_object_get(file, "results");
    Store *store = reader->store;
    reader->unit = row_text(json_object_get(file, "metadata"), "timeunit");
    if (!store_begin(store, error))
        return FALSE;
    gboolean ok = TRUE;
    for (size_t i = 0; ok && i < json_array_size(results); i++)
        ok = read_result(reader, json_array_get(results, i), i, error);
    return store_end(store, ok && crown_fastest(store, error), error);
}

gboolean t4_read(Store *store, GInputStream *stream, const char *name, const char *op,
                 const char *device, GError **error) {
    g_autoptr(Store) scratch = store_open_scratch(name, error);
    if (!scratch)
        return FALSE;
    g_autofree char *base = g_filename_display_basename(name);
    g_auto(GStrv) stem =
        g_regex_split_simple("(?<=.)([_.-]T4)?(\\.json)?(\\.gz)?$", base, G_REGEX_CASELESS, 0);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autoptr(GHashTable) runs = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) problems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Reader reader = {.store = scratch,
                     .op = op,
                     .device = device,
                     .stem = stem[0],
                     .checksum = checksum,
                     .runs = runs,
                     .problems = problems};
    json_auto_t *file = load_file(&reader, stream, error);
    return file && read_file(&reader, file, error) && store_merge(store, scratch, error);
}
