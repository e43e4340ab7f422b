#include "runtime/client/store.h"

#include "runtime/measure/entry.h"

enum { MAX_BUILDS = 1024, MAX_DATA = 2 * WORKER_MAX_TENSORS };

typedef struct {
    GBytes *bytes;
    char *name;
} Data;

struct WorkerStore {
    const WorkerOptions *options;
    Connection *connection;
    Connection *cross; /* a worker on this machine that compiles for the remote one, or NULL */
    char *compiler;
    unsigned generation;
    GHashTable *builds; /* by symbol */
    GQueue data;        /* most recently used first */
    guint64 clock;      /* numbers uses, libraries and data */
};

static void build_free(void *pointer) {
    Build *build = pointer;
    g_free(build->symbol);
    g_clear_pointer(&build->library, g_ref_string_release);
    g_free(build->log);
    g_free(build);
}

static void data_free(void *pointer) {
    Data *data = pointer;
    g_bytes_unref(data->bytes);
    g_free(data->name);
    g_free(data);
}

WorkerStore *worker_store_new(const WorkerOptions *options, Connection *connection) {
    WorkerStore *store = g_new0(WorkerStore, 1);
    store->options = options;
    store->connection = connection;
    store->builds = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, build_free);
    return store;
}

void worker_store_free(WorkerStore *store) {
    g_clear_pointer(&store->cross, connection_free);
    g_hash_table_unref(store->builds);
    g_queue_clear_full(&store->data, data_free);
    g_free(store->compiler);
    g_free(store);
}

static void forget_if_lost(WorkerStore *store) {
    if (store->generation == connection_generation(store->connection))
        return;
    store->generation = connection_generation(store->connection);
    g_hash_table_remove_all(store->builds);
    g_queue_clear_full(&store->data, data_free);
}

static gboolean tell_worker(WorkerStore *store, const Message *request, GError **error) {
    g_autoptr(Message) reply = connection_call(store->connection, request, NULL, error);
    forget_if_lost(store);
    return reply != NULL;
}

/* Tells the worker to drop whatever the store no longer knows of. */
static gboolean send_inventory(WorkerStore *store, GError **error) {
    json_t *names = json_object();
    GHashTableIter each;
    g_hash_table_iter_init(&each, store->builds);
    for (Build *build; g_hash_table_iter_next(&each, NULL, (void **)&build);)
        if (build->library)
            json_object_set_new(names, build->library, json_true());
    for (GList *link = store->data.head; link; link = link->next)
        json_object_set_new(names, ((Data *)link->data)->name, json_true());
    g_autoptr(Message) request = message_new(json_pack("{ss so}", "do", "keep", "names", names));
    return tell_worker(store, request, error);
}

static int by_recent_use(const void *a, const void *b) {
    return ((const Build *)a)->used > ((const Build *)b)->used ? -1 : 1;
}

static gboolean make_room(WorkerStore *store, GError **error) {
    if (g_hash_table_size(store->builds) < MAX_BUILDS)
        return TRUE;
    g_autoptr(GList) builds = g_list_sort(g_hash_table_get_values(store->builds), by_recent_use);
    for (GList *link = g_list_nth(builds, MAX_BUILDS / 2); link; link = link->next)
        g_hash_table_remove(store->builds, ((Build *)link->data)->symbol);
    return send_inventory(store, error);
}

static Message *ask_compiler(WorkerStore *store, json_t *body, GError **error) {
    const WorkerOptions *options = store->options;
    g_autoptr(Message) request = message_new(body);
    if (options->host && options->cc && !store->cross &&
        !(store->cross = connection_new(options, TRUE, error)))
        return NULL;
    json_object_set_new(body, "cc", text_to_json(options->cc ? options->cc : ""));
    json_object_set_new(body, "arch", json_string(connection_machine(store->connection)->arch));
    json_object_set_new(body, "send_back", json_boolean(store->cross));
    Message *reply =
        connection_call(store->cross ? store->cross : store->connection, request, NULL, error);
    forget_if_lost(store);
    return reply;
}

const char *worker_store_compiler(WorkerStore *store, GError **error) {
    if (!store->compiler) {
        g_autoptr(Message) reply = ask_compiler(store, json_pack("{ss}", "do", "compiler"), error);
        store->compiler = reply ? g_strdup(member_text(reply->body, "identity")) : NULL;
    }
    return store->compiler;
}

static gboolean forward_libraries(WorkerStore *store, const Message *built, GError **error) {
    g_autoptr(Message) request = message_new(
        json_pack("{ss sO}", "do", "libraries", "names", json_object_get(built->body, "names")));
    g_ptr_array_extend(request->blobs, built->blobs, (GCopyFunc)(void (*)(void))g_bytes_ref, NULL);
    return tell_worker(store, request, error);
}

/* `units` is {symbol: {text, shared?}}, where `shared` is a key of the object of that name. */
static gboolean build_units(WorkerStore *store, json_t *units, json_t *shared, gboolean alone,
                            GError **error) {
    alone |= json_object_size(units) == 1;
    json_t *body = json_pack("{ss sO sO sb sf sI}", "do", "compile", "units", units, "shared",
                             shared, "alone", alone, "seconds", store->options->compile_timeout,
                             "batch", (json_int_t)++store->clock);
    g_autoptr(Message) reply = ask_compiler(store, body, error);
    if (!reply || (store->cross && !forward_libraries(store, reply, error)))
        return FALSE;
    const char *symbol;
    json_t *outcome;
    json_object_foreach (json_object_get(reply->body, "units"), symbol, outcome) {
        const char *library = member_text(outcome, "library");
        Build *build = g_new(Build, 1);
        *build = (Build){.symbol = g_strdup(symbol),
                         .library = *library ? g_ref_string_new_intern(library) : NULL,
                         .log = g_strdup(member_text(outcome, "log")),
                         .milliseconds = member_number(outcome, "milliseconds"),
                         .alone = alone || !*library,
                         .used = ++store->clock};
        g_hash_table_replace(store->builds, build->symbol, build);
    }
    return TRUE;
}

static char *symbol_for(const char *kind, const char *hash) {
    char *symbol = g_strconcat(kind, "_", hash, NULL);
    return g_strcanon(symbol, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
}

static Build *find_build(WorkerStore *store, const char *symbol) {
    forget_if_lost(store);
    Build *build = g_hash_table_lookup(store->builds, symbol);
    if (build)
        build->used = ++store->clock;
    return build;
}

static void define_prefix(GString *text, const char *macro, const char *symbol) {
    g_string_append_printf(text, "#undef %s\n#define %s(name) %.32s_##name\n", macro, macro,
                           symbol);
}

static void append_fragment(GString *text, const char *name, const char *fragment) {
    g_string_append_printf(text, "#line 1 \"%s\"\n%s\n#line 1 \"entry\"\n", name, fragment);
}

static json_t *variant_unit(const WorkerVariant *variant, const char *symbol, json_t *shared) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *layout =
        variant->layout_text ? symbol_for("layout", variant->layout_hash) : NULL;
    if (layout)
        define_prefix(text, "TUNED_L", layout);
    if (layout && !json_object_get(shared, layout)) {
        g_autoptr(GString) layout_text = g_string_new(text->str);
        append_fragment(layout_text, "layout", variant->layout_text);
        json_object_set_new(shared, layout, text_to_json(layout_text->str));
    }
    define_prefix(text, "TUNED_V", symbol);
    append_fragment(text, "variant", variant->text);
    g_string_append_printf(text, "const " VARIANT_ENTRY_TYPE " %s = {" VARIANT_ENTRY_MEMBERS ", %s",
                           symbol, layout ? LAYOUT_ENTRY_MEMBERS : "0, 0");
    static const char *const extras[] = {LAYOUT_ENTRY_EXTRAS};
    const char *const *defined = (const char *const *)variant->layout_extras;
    for (size_t i = 0; i < G_N_ELEMENTS(extras); i++)
        g_string_append_printf(
            text, defined && g_strv_contains(defined, extras[i]) ? ", TUNED_L(%s)" : ", 0",
            extras[i]);
    g_string_append(text, "};\n");
    return json_pack("{so ss*}", "text", text_to_json(text->str), "shared", layout);
}

gboolean worker_store_compile(WorkerStore *store, const WorkerVariant *variants, size_t count,
                              gboolean alone, GError **error) {
    if (!make_room(store, error))
        return FALSE;
    json_auto_t *units = json_object(), *shared = json_object();
    for (size_t i = 0; i < count; i++) {
        g_autofree char *symbol = symbol_for("variant", variants[i].hash);
        const Build *build = find_build(store, symbol);
        if (!build || (alone && !build->alone))
            json_object_set_new(units, symbol, variant_unit(&variants[i], symbol, shared));
    }
    return json_object_size(units) == 0 || build_units(store, units, shared, alone, error);
}

const Build *worker_store_variant(WorkerStore *store, const WorkerVariant *variant,
                                  GError **error) {
    g_autofree char *symbol = symbol_for("variant", variant->hash);
    if (!find_build(store, symbol) && !worker_store_compile(store, variant, 1, TRUE, error))
        return NULL;
    return find_build(store, symbol);
}

const Build *worker_store_op(WorkerStore *store, const WorkerOp *op, GError **error) {
    g_autofree char *hash = g_strdup_printf("%08x%08x%s", g_str_hash(op->contract),
                                            g_str_hash(op->reference), op->name);
    g_autofree char *symbol = symbol_for("op", hash);
    if (!find_build(store, symbol)) {
        g_autoptr(GString) text = g_string_new(NULL);
        define_prefix(text, "TUNED_OP", symbol);
        append_fragment(text, "contract", op->contract);
        append_fragment(text, "reference", op->reference);
        g_string_append_printf(text, "const " OP_ENTRY_TYPE " %s = {" OP_ENTRY_MEMBERS "};\n",
                               symbol);
        json_auto_t *units = json_pack("{s{so}}", symbol, "text", text_to_json(text->str));
        json_auto_t *shared = json_object();
        if (!build_units(store, units, shared, TRUE, error))
            return NULL;
    }
    const Build *build = find_build(store, symbol);
    if (build->library)
        return build;
    worker_fail(error, WORKER_ERROR_PROBLEM,
                "the contract or reference of %s does not compile:\n%s", op->name, build->log);
    return NULL;
}

const char *worker_store_data(WorkerStore *store, GBytes *bytes, GError **error) {
    forget_if_lost(store);
    for (GList *link = store->data.head; link; link = link->next)
        if (((Data *)link->data)->bytes == bytes) {
            g_queue_unlink(&store->data, link);
            g_queue_push_head_link(&store->data, link);
            return ((Data *)link->data)->name;
        }
    if (store->data.length == MAX_DATA) {
        data_free(g_queue_pop_tail(&store->data));
        if (!send_inventory(store, error))
            return NULL;
    }
    g_autofree char *name = g_strdup_printf("data-%" G_GUINT64_FORMAT, ++store->clock);
    g_autoptr(Message) request = message_new(json_pack("{ss ss}", "do", "data", "name", name));
    g_ptr_array_add(request->blobs, g_bytes_ref(bytes));
    if (!tell_worker(store, request, error))
        return NULL;
    Data *data = g_new(Data, 1);
    *data = (Data){g_bytes_ref(bytes), g_steal_pointer(&name)};
    g_queue_push_head(&store->data, data);
    return data->name;
}
