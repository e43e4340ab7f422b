/* libFuzzer's entry to the parser that $PARSER names. It writes files in the current folder. */
#include "db/exchange.h"
#include "tuner/arrays.h"
#include "tuner/gguf.h"
#include "tuner/search/recording.h"
#include "tuner/workload.h"

#include <glib/gstdio.h>
#include <stdint.h>

/* Returns whether it accepted the bytes, which end with an uncounted zero. */
typedef gboolean Parser(const char *bytes, size_t size, GError **error);

static Generator *built_in(void) {
    static Generator *generator;
    return generator ? generator : (generator = generator_new(NULL, NULL));
}

static const char *save(const char *path, const char *bytes, size_t size) {
    if (!g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL))
        g_error("cannot write %s", path);
    return path;
}

static gboolean parse_shape(const char *bytes, G_GNUC_UNUSED size_t size, GError **error) {
    g_autoptr(Shape) shape =
        generator_shape(built_in(), generator_op(built_in(), "knn", NULL), bytes, error);
    if (!shape && (*error)->domain != G_OPTION_ERROR)
        g_error("not an error in the user's words: %s", (*error)->message);
    return shape != NULL;
}

static gboolean parse_workload(const char *bytes, size_t size, GError **error) {
    g_autoptr(GPtrArray) ops = generator_ops(built_in(), NULL), workload = workload_new();
    return workload_add_text(workload, built_in(), ops, "input", bytes, size, error);
}

static gboolean parse_array(const char *path, const char *bytes, size_t size, GError **error) {
    g_autoptr(GBytes) contents = g_bytes_new(bytes, size);
    g_autoptr(Array) array = array_parse(contents, path, (tuned_dtype)(size % 5), error);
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
    json_auto_t *model = gguf_read(save("input.gguf", bytes, size), error);
    return model != NULL;
}

static gboolean parse_csv(const char *bytes, size_t size, GError **error) {
    g_autoptr(Recording) recording = recording_read(save("input.csv", bytes, size), error);
    return recording != NULL;
}

static gboolean parse_import(const char *bytes, size_t size, GError **error) {
    static Store *store;
    store = store ? store : store_open("input.db", STORE_WRITE, NULL);
    g_autoptr(GInputStream) stream = g_memory_input_stream_new_from_data(bytes, (gssize)size, NULL);
    return exchange_is_export(bytes) ? exchange_read(store, stream, "input", error)
                                     : t4_read(store, stream, "input", NULL, NULL, error);
}

/* Expands the op in ./poly, which `tune new` wrote, with the bytes as one of its files. */
static gboolean expand(const char *path, const char *bytes, size_t size, GError **error) {
    save(path, bytes, size);
    g_autoptr(Generator) generator = generator_new((char *[]){"poly", NULL}, error);
    const Op *op = generator ? generator_op(generator, "poly", error) : NULL;
    g_autoptr(GPtrArray) variants = op ? generator_default_variants(generator, op, error) : NULL;
    return variants != NULL;
}

static gboolean parse_template(const char *bytes, size_t size, GError **error) {
    /* A template is a program, and these libraries would let a random one touch files. */
    return g_regex_match_simple("\\b(os|io)\\b", bytes, G_REGEX_RAW, 0) ||
           expand("poly/simd/chunks.c.in", bytes, size, error);
}

static gboolean parse_source(const char *bytes, size_t size, GError **error) {
    return expand("poly/reference.c", bytes, size, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct {
        const char *name;
        Parser *parse;
    } parsers[] = {
        {"shape", parse_shape},   {"workload", parse_workload}, {"npy", parse_npy},
        {"fvecs", parse_fvecs},   {"gguf", parse_gguf},         {"csv", parse_csv},
        {"import", parse_import}, {"template", parse_template}, {"source", parse_source}};
    size_t chosen = 0;
    while (g_strcmp0(parsers[chosen].name, g_getenv("PARSER")) != 0)
        if (++chosen == G_N_ELEMENTS(parsers))
            g_error("PARSER names no parser");
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    g_autoptr(GError) error = NULL;
    if (parsers[chosen].parse(text->str, size, &error) == (error != NULL))
        g_error("a refusal needs an error, and only a refusal");
    return 0;
}
