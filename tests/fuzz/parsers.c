#include "tests/fuzz/parsers.h"

#include "db/exchange.h"
#include "db/query.h"
#include "db/sql.h"
#include "runtime/server/protocol.h"
#include "tuner/bake/bake.h"
#include "tuner/formats/arrays.h"
#include "tuner/formats/json_file.h"
#include "tuner/report/report.h"
#include "tuner/search/recording.h"
#include "tuner/workload/model.h"
#include "tuner/workload/workload.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <lauxlib.h>
#include <unistd.h>

static Generator *built_in(void) {
    static Generator *generator;
    return generator ? generator : (generator = generator_new(NULL, NULL));
}

static json_t *processor(void) {
    return json_pack("{ss ss ss s[sss] si si si si}", "backend", "simd", "name", "Chip", "arch",
                     "x86_64", "features", "avx2", "fma", "f16c", "threads", 2, "l1", 0, "l2", 0,
                     "l3", 0);
}

static const char *save(const char *path, const char *bytes, size_t size) {
    /* GLib 2.74 does not truncate a file that it writes in place. */
    if (!g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600,
                                  NULL) ||
        truncate(path, (off_t)size) != 0)
        g_error("cannot write %s", path);
    return path;
}

static gboolean parse_shape(const char *bytes, size_t size, GError **error) {
    g_autoptr(GPtrArray) ops = generator_ops(built_in(), NULL);
    g_autoptr(Shape) shape = generator_shape(built_in(), ops->pdata[size % ops->len], bytes, error);
    if (!shape && (*error)->domain != G_OPTION_ERROR)
        g_error("not an error in the user's words: %s", (*error)->message);
    return shape != NULL;
}

static gboolean parse_params(const char *bytes, G_GNUC_UNUSED size_t size, GError **error) {
    static Generator *generator;
    generator = generator ? generator : generator_new((char *[]){"poly", NULL}, NULL);
    g_autoptr(Shape) shape =
        generator_shape(generator, generator_op(generator, "poly", NULL), "", NULL);
    json_auto_t *device = processor();
    g_autoptr(GPtrArray) spaces = generator_spaces(generator, shape, device, bytes, TRUE, error);
    return spaces != NULL;
}

static gboolean parse_workload(const char *bytes, size_t size, GError **error) {
    g_autoptr(GPtrArray) ops = generator_ops(built_in(), NULL), workload = workload_new();
    return workload_add_text(workload, built_in(), ops, "input", bytes, size, error);
}

static gboolean parse_array(const char *path, const char *bytes, size_t size, GError **error) {
    g_autoptr(GBytes) contents = g_bytes_new(bytes, size);
    g_autoptr(Array) array =
        array_parse(contents, path, (tuned_dtype)(size % (TUNED_F16 + 1)), error);
    if (array && tuned_bytes(&array->tensor))
        g_free(g_memdup2(array->tensor.data, tuned_bytes(&array->tensor)));
    return array != NULL;
}

static gboolean parse_npy(const char *bytes, size_t size, GError **error) {
    return parse_array("input.npy", bytes, size, error);
}

static gboolean parse_fvecs(const char *bytes, size_t size, GError **error) {
    return parse_array("input.fvecs", bytes, size, error);
}

static gboolean parse_gguf(const char *bytes, size_t size, GError **error) {
    g_autoptr(GPtrArray) ops = generator_ops(built_in(), NULL), workload = workload_new();
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) models = models_new();
    return model_add(workload, models, built_in(), ops, save("input.gguf", bytes, size), NULL,
                     taken, error);
}

static gboolean parse_csv(const char *bytes, size_t size, GError **error) {
    g_autoptr(Recording) recording = recording_read(save("input.csv", bytes, size), error);
    if (!recording)
        return FALSE;
    g_autoptr(Search) search = search_new(recording->spaces, SEARCH_MODEL, 1);
    SearchPoint point;
    for (int i = 0; i < 16 && search_ask(search, &point, 1); i++)
        search_tell(search, point, recording_at(recording, point)->time);
    return TRUE;
}

static gboolean parse_frame(const char *bytes, size_t size, GError **error) {
    const Channel channel = {.input = open(save("input", bytes, size), O_RDONLY | O_CLOEXEC)};
    g_autoptr(Message) message = channel_receive(&channel);
    g_close(channel.input, NULL);
    return message ? message_check(message, error) : worker_fail(error, 0, "no frame");
}

static gboolean any_winner(G_GNUC_UNUSED const StoreWinner *winner,
                           G_GNUC_UNUSED gconstpointer data) {
    return TRUE;
}

/* What was taken in must serve every question, and its export must be taken in again. */
static void use_results(Store *store) {
    const StoreFilter all = {0};
    g_autoptr(GError) error = NULL;
    g_autofree char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    g_autofree char *page = report_html(store, &all, FALSE, &error);
    json_auto_t *best = page ? query_best(store, &all, 3, &error) : NULL;
    g_auto(Stored) stored = {0};
    bake_gather(store, built_in(), any_winner, NULL, &stored, NULL);
    gboolean ok = best && t4_write(store, &(ExportOptions){0}, out, &error);
    rewind(out);
    ok = ok && exchange_write(store, &(ExportOptions){.text = TEXT_ALL}, out, &error);
    (void)fclose(out);
    g_autoptr(GInputStream) stream = g_memory_input_stream_new_from_data(text, (gssize)size, NULL);
    if (!ok || !exchange_read(store, stream, "its export", &error))
        g_error("%s", error->message);
}

static gboolean parse_import(const char *bytes, size_t size, GError **error) {
    static Store *store;
    store = store ? store : store_open_scratch("input", NULL);
    store_begin(store, NULL);
    g_autoptr(GBufferedInputStream) file = exchange_open(save("input", bytes, size), error);
    GInputStream *stream = G_INPUT_STREAM(file);
    const gboolean ok =
        stream && (exchange_is_export(bytes) ? exchange_read(store, stream, "input", error)
                                             : t4_read(store, stream, "input", NULL, NULL, error));
    if (ok)
        use_results(store);
    store_end(store, FALSE, NULL);
    return ok;
}

/* Expands the op in ./poly or ./convolve, with the bytes as one of its files. */
static gboolean expand(const char *path, const char *bytes, size_t size, GError **error) {
    save(path, bytes, size);
    g_autofree char *name = g_strndup(path, strcspn(path, "/"));
    g_autoptr(Generator) generator = generator_new((char *[]){name, NULL}, error);
    const Op *op = generator ? generator_op(generator, name, error) : NULL;
    g_autoptr(Shape) shape = op ? generator_shape(generator, op, "", error) : NULL;
    g_autoptr(GPtrArray) edges = shape ? generator_edge_shapes(generator, shape, error) : NULL;
    json_auto_t *device = processor();
    g_autoptr(GPtrArray) spaces =
        edges ? generator_spaces(generator, shape, device, NULL, FALSE, error) : NULL;
    g_autoptr(Variant) variant =
        spaces ? generator_default_variant(generator, shape, device, error) : NULL;
    return variant != NULL;
}

/* Lua is a program, and these libraries would let a random one touch files. */
static gboolean expand_lua(const char *path, const char *bytes, size_t size, GError **error) {
    return strlen(bytes) < size ||
           g_regex_match_simple("\\b(os|io|package)\\b", bytes, G_REGEX_RAW, 0) ||
           expand(path, bytes, size, error);
}

static gboolean parse_template(const char *bytes, size_t size, GError **error) {
    return expand_lua("poly/simd/chunks.c.in", bytes, size, error);
}

static gboolean parse_space(const char *bytes, size_t size, GError **error) {
    return expand_lua("poly/simd/chunks.lua", bytes, size, error);
}

static gboolean parse_op(const char *bytes, size_t size, GError **error) {
    return expand_lua("poly/op.lua", bytes, size, error);
}

static gboolean parse_arguments(const char *bytes, size_t size, GError **error) {
    return expand_lua("convolve/op.lua", bytes, size, error);
}

static gboolean parse_source(const char *bytes, size_t size, GError **error) {
    return expand("convolve/convolve.c", bytes, size, error);
}

/* A refusal must be ours, not an error in our Lua. */
static json_t *call_importer(const char *function, json_t *arguments, GError **error) {
    json_t *result = generator_call(built_in(), "t1", function, arguments, error);
    if (!result &&
        g_regex_match_simple("<built-in>|Lua instructions", (*error)->message, G_REGEX_RAW, 0))
        g_error("not an error in the user's words: %s", (*error)->message);
    return result;
}

static gboolean parse_expression(const char *bytes, G_GNUC_UNUSED size_t size, GError **error) {
    json_auto_t *said =
        call_importer("describe",
                      json_pack("[{s{s[{ss ss}{ss ss}{ss ss}] s[{ss}]}}]", "ConfigurationSpace",
                                "TuningParameters", "Name", "a", "Values", "[-3, 0, 4]", "Name",
                                "f", "Values", "[0.5, 2]", "Name", "s", "Values", "['', 'x']",
                                "Conditions", "Expression", bytes),
                      error);
    return said != NULL;
}

/* The op.lua that it writes must be Lua. */
static gboolean parse_t1(const char *bytes, size_t size, GError **error) {
    json_auto_t *problem = json_file_read(save("input", bytes, size), error);
    json_auto_t *op =
        problem ? call_importer("convert", json_pack("[Oss]", problem, "input", "made"), error)
                : NULL;
    if (!op)
        return FALSE;
    lua_State *lua = luaL_newstate();
    if (luaL_loadstring(lua, row_text(json_object_get(op, "files"), "op.lua")) != LUA_OK)
        g_error("%s", lua_tostring(lua, -1));
    lua_close(lua);
    return TRUE;
}

const Parser parsers[] = {{"shape", parse_shape, FALSE},
                          {"params", parse_params, FALSE},
                          {"workload", parse_workload, FALSE},
                          {"npy", parse_npy, FALSE},
                          {"fvecs", parse_fvecs, FALSE},
                          {"gguf", parse_gguf, FALSE},
                          {"csv", parse_csv, FALSE},
                          {"frame", parse_frame, FALSE},
                          {"import", parse_import, TRUE},
                          {"t4", parse_import, TRUE},
                          {"cache", parse_import, TRUE},
                          {"t1", parse_t1, TRUE},
                          {"expression", parse_expression, FALSE},
                          {"template", parse_template, FALSE},
                          {"space", parse_space, TRUE},
                          {"op", parse_op, TRUE},
                          {"arguments", parse_arguments, TRUE},
                          {"source", parse_source, FALSE},
                          {0}};
