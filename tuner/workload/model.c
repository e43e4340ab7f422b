#include "tuner/workload/model.h"

#include "runtime/machine/json.h"
#include "tuner/formats/gguf.h"
#include "tuner/terminal/table.h"
#include "tuner/workload/workload.h"

enum { MAX_NAMES = 24 };

/* What generator/lua/ops/models.lua says of a file. The record owns the text. */
typedef struct {
    const char *op, *shape;
    double count, bytes;
} Product;

typedef struct {
    json_t *record;
    double bytes;
    GArray *products;
} Description;

static void description_clear(Description *description) {
    json_decref(description->record);
    g_clear_pointer(&description->products, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Description, description_clear)

/* Takes over `record`. */
static Description read_description(json_t *record) {
    GArray *products = g_array_new(FALSE, FALSE, sizeof(Product));
    size_t index;
    json_t *call;
    json_array_foreach (json_object_get(record, "calls"), index, call) {
        const Product product = {member_text(call, "op"), member_text(call, "shape"),
                                 member_number(call, "count"), member_number(call, "bytes")};
        g_array_append_val(products, product);
    }
    return (Description){record, member_number(record, "bytes"), products};
}

static void model_free(void *data) {
    Model *model = data;
    for (guint i = 0; i < model->calls->len; i++)
        shape_unref(g_array_index(model->calls, ModelCall, i).shape);
    g_array_unref(model->calls);
    g_free(model->name);
    g_free(model);
}

GPtrArray *models_new(void) {
    return g_ptr_array_new_with_free_func(model_free);
}

/* Names that differ only in their layer are given once, as blk.*.ffn_down.weight. */
static void name_skipped(const char *path, json_t *skipped, double model_bytes) {
    g_autoptr(GRegex) layer = g_regex_new("\\.\\d+\\.", 0, 0, NULL);
    json_auto_t *kinds = json_object();
    json_t *names = json_object_get(skipped, "names"), *name, *firsts;
    size_t index;
    json_array_foreach (names, index, name) {
        g_autofree char *text = table_cell(name, CELL_PLAIN);
        g_autofree char *kind = g_regex_replace_literal(layer, text, -1, 0, ".*.", 0, NULL);
        json_object_set_new(kinds, kind, json_string(json_object_get(kinds, kind) ? kind : text));
    }
    g_autoptr(GString) list = g_string_new(NULL);
    const char *kind;
    int listed = 0;
    json_object_foreach (kinds, kind, firsts)
        if (listed++ < MAX_NAMES)
            g_string_append_printf(list, "%s%s", list->len ? ", " : "", json_string_value(firsts));
    g_printerr("%s: skipping %zu in %s, %.1f%% of the bytes: %s%s\n", path, json_array_size(names),
               member_text(skipped, "type"), 100 * member_number(skipped, "bytes") / model_bytes,
               list->str, listed > MAX_NAMES ? ", ..." : "");
}

static gboolean describe(Generator *generator, const GPtrArray *ops, const char *path,
                         Description *model, GError **error) {
    json_t *file = gguf_read(path, error);
    if (!file)
        return FALSE;
    json_t *names = json_array();
    for (guint i = 0; i < ops->len; i++)
        json_array_append_new(names, json_string(((const Op *)ops->pdata[i])->name));
    *model = read_description(
        generator_call(generator, "models", "describe", json_pack("[oo]", file, names), error));
    if (!model->record)
        return FALSE;
    size_t index;
    json_t *skipped;
    json_array_foreach (json_object_get(model->record, "skipped"), index, skipped)
        name_skipped(path, skipped, model->bytes);
    if (model->products->len == 0)
        return cli_failure(error, "%s has no matrix in a format that can be tuned", path);
    return model->products->len <= WORKLOAD_MAX_SHAPES ||
           cli_failure(error, "%s: a workload may have %d different shapes", path,
                       WORKLOAD_MAX_SHAPES);
}

static Shape *call_shape(Generator *generator, const Product *product, const char *more,
                         GError **error) {
    g_autofree char *text = g_strjoin(",", product->shape, more, NULL);
    return generator_op_shape(generator, product->op, text, error);
}

/* Adds the model with the fields in `more`, which may be NULL. */
static gboolean add_way(GPtrArray *workload, GPtrArray *models, Generator *generator,
                        const Description *described, const char *path, const char *more,
                        GError **error) {
    g_autofree char *base = g_filename_display_basename(path);
    g_autofree char *name = g_strjoin(" ", base, more, NULL);
    Model *model = g_new(Model, 1);
    *model = (Model){.name = g_utf8_make_valid(name, -1),
                     .bytes = described->bytes,
                     .calls = g_array_new(FALSE, FALSE, sizeof(ModelCall))};
    g_ptr_array_add(models, model);
    for (guint i = 0; i < described->products->len; i++) {
        const Product *product = &g_array_index(described->products, Product, i);
        g_autoptr(GError) cause = NULL;
        const ModelCall call = {call_shape(generator, product, more, &cause), product->count,
                                product->bytes};
        if (!call.shape)
            return cli_failure(error, "%s: %s", path, cause->message);
        g_array_append_val(model->calls, call);
        workload_add(workload, call.shape, call.count);
        model->tokens = MAX(1, member_number(call.shape->fields, "batch"));
    }
    return TRUE;
}

gboolean model_add(GPtrArray *workload, GPtrArray *models, Generator *generator,
                   const GPtrArray *ops, const char *path, char *const *shapes, GHashTable *taken,
                   GError **error) {
    g_auto(Description) model = {0};
    if (!describe(generator, ops, path, &model, error))
        return FALSE;
    const size_t before = models->len;
    for (; shapes && *shapes; shapes++) {
        const Product *first = &g_array_index(model.products, Product, 0);
        g_autoptr(Shape) joined = call_shape(generator, first, *shapes, NULL);
        if (!joined)
            continue;
        g_hash_table_add(taken, *shapes);
        if (!add_way(workload, models, generator, &model, path, *shapes, error))
            return FALSE;
    }
    return models->len > before || add_way(workload, models, generator, &model, path, NULL, error);
}
