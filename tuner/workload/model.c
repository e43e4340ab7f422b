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
    GArray *products, *generation, *prompts; /* of Product */
} Description;

static void description_clear(Description *description) {
    json_decref(description->record);
    g_clear_pointer(&description->products, g_array_unref);
    g_clear_pointer(&description->generation, g_array_unref);
    g_clear_pointer(&description->prompts, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Description, description_clear)

static GArray *read_products(json_t *record, const char *list) {
    GArray *products = g_array_new(FALSE, FALSE, sizeof(Product));
    size_t index;
    json_t *call;
    json_array_foreach (json_object_get(record, list), index, call) {
        const Product product = {member_text(call, "op"), member_text(call, "shape"),
                                 member_number(call, "count"), member_number(call, "bytes")};
        g_array_append_val(products, product);
    }
    return products;
}

/* Takes over `record`. */
static Description read_description(json_t *record) {
    return (Description){record, member_number(record, "bytes"), read_products(record, "calls"),
                         read_products(record, "generation"), read_products(record, "prompts")};
}

static void call_clear(void *call) {
    shape_unref(((ModelCall *)call)->shape);
}

static void model_free(void *data) {
    Model *model = data;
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
    return model->products->len + model->prompts->len <= WORKLOAD_MAX_SHAPES ||
           cli_failure(error, "%s: a workload may have %d different shapes", path,
                       WORKLOAD_MAX_SHAPES);
}

static Shape *call_shape(Generator *generator, const Product *product, const char *more,
                         GError **error) {
    g_autofree char *text = g_strjoin(",", product->shape, more, NULL);
    return generator_op_shape(generator, product->op, text, error);
}

/* Adds the products, with the fields in `more`, which may be NULL. Returns them as ModelCall. */
static GArray *add_calls(GPtrArray *workload, Generator *generator, const GArray *products,
                         const char *path, const char *more, GError **error) {
    g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(ModelCall));
    g_array_set_clear_func(calls, call_clear);
    for (guint i = 0; i < products->len; i++) {
        const Product *product = &g_array_index(products, Product, i);
        g_autoptr(GError) cause = NULL;
        const ModelCall call = {call_shape(generator, product, more, &cause), product->count,
                                product->bytes};
        if (!call.shape) {
            cli_failure(error, "%s: %s", path, cause->message);
            return NULL;
        }
        g_array_append_val(calls, call);
        workload_add(workload, call.shape, call.count);
    }
    return g_steal_pointer(&calls);
}

/* Adds one way to run the model: with the fields in `more`, or else as llama.cpp generates. */
static gboolean add_way(GPtrArray *workload, GPtrArray *models, Generator *generator,
                        const Description *described, const char *path, const char *more,
                        GError **error) {
    g_autoptr(GArray) calls = add_calls(
        workload, generator, more ? described->products : described->generation, path, more, error);
    if (!calls)
        return FALSE;
    /* A batch spends much of its time outside the matrices, so theirs says little of its speed. */
    if (calls->len == 0 ||
        member_number(g_array_index(calls, ModelCall, 0).shape->fields, "batch") > 1)
        return TRUE;
    g_autofree char *base = g_filename_display_basename(path);
    g_autofree char *name = g_strjoin(" ", base, more, NULL);
    Model *model = g_new(Model, 1);
    *model = (Model){.name = g_utf8_make_valid(name, -1),
                     .bytes = described->bytes,
                     .calls = g_steal_pointer(&calls)};
    g_ptr_array_add(models, model);
    return TRUE;
}

gboolean model_add(GPtrArray *workload, GPtrArray *models, Generator *generator,
                   const GPtrArray *ops, const char *path, char *const *shapes, GHashTable *taken,
                   GError **error) {
    g_auto(Description) model = {0};
    if (!describe(generator, ops, path, &model, error))
        return FALSE;
    gboolean has_way = FALSE;
    for (; shapes && *shapes; shapes++) {
        const Product *first = &g_array_index(model.products, Product, 0);
        g_autoptr(Shape) joined = call_shape(generator, first, *shapes, NULL);
        if (!joined)
            continue;
        g_hash_table_add(taken, *shapes);
        if (!add_way(workload, models, generator, &model, path, *shapes, error))
            return FALSE;
        has_way = TRUE;
    }
    if (has_way)
        return TRUE;
    if (!add_way(workload, models, generator, &model, path, NULL, error))
        return FALSE;
    g_autoptr(GArray) prompts = add_calls(workload, generator, model.prompts, path, NULL, error);
    return prompts != NULL;
}
