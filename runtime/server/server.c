/* The worker's request loop. */
#include "runtime/server/server.h"

#include "runtime/compile/compile.h"
#include "runtime/machine/diagnose.h"
#include "runtime/machine/folder.h"
#include "runtime/machine/processor.h"
#include "runtime/machine/system.h"
#include "runtime/server/records.h"

#include <glib/gstdio.h>
#include <sys/utsname.h>

typedef struct {
    Folder *folder;
    Compiler *compiler;
    GHashTable *data; /* the user's inputs (GBytes) by name */
    Supervisor *supervisor;
    GPtrArray *builders; /* more of them, for prebuild */
} Server;

static Message *done(void) {
    return message_new(json_object());
}

static void stop_runners(Server *server) {
    supervisor_stop(server->supervisor);
    g_ptr_array_set_size(server->builders, 0);
}

static char *library_path(const Server *server, const char *name) {
    g_autofree char *base = g_path_get_basename(name);
    return g_build_filename(server->folder->path, base, NULL);
}

static Message *serve_compiler(Server *server, const Message *request, GError **error) {
    if (!server->compiler &&
        !(server->compiler = compiler_new(member_text(request->body, "cc"), server->folder->path,
                                          peer_is_gone, error)))
        return NULL;
    const char *arch = member_text(request->body, "arch");
    if (!g_str_has_prefix(compiler_target(server->compiler), arch)) {
        worker_fail(
            error, WORKER_ERROR_SETUP,
            "the compiler builds for %s, but the worker runs on %s; try --cc %s-linux-gnu-gcc",
            compiler_target(server->compiler), arch, arch);
        return NULL;
    }
    return message_new(
        json_pack("{so}", "identity", text_to_json(compiler_identity(server->compiler))));
}

/* Moves a library that was built for another machine into the reply, unless it is there. */
static void send_back(const Server *server, const char *name, Message *reply) {
    g_autofree char *path = library_path(server, name);
    char *bytes;
    gsize size;
    if (!g_file_get_contents(path, &bytes, &size, NULL))
        return;
    g_unlink(path);
    json_array_append_new(json_object_get(reply->body, "names"), json_string(name));
    g_ptr_array_add(reply->blobs, g_bytes_new_take(bytes, size));
}

static Message *serve_compile(Server *server, const Message *request, GError **error) {
    g_autoptr(Message) reply = serve_compiler(server, request, error);
    if (!reply)
        return NULL;
    json_t *wanted = json_object_get(request->body, "units"), *unit;
    const json_t *shared = json_object_get(request->body, "shared");
    g_autofree CompileUnit *units = g_new0(CompileUnit, json_object_size(wanted));
    const char *symbol;
    size_t count = 0;
    json_object_foreach (wanted, symbol, unit) {
        units[count].shared =
            json_string_value(json_object_get(shared, member_text(unit, "shared")));
        units[count++].text = member_text(unit, "text");
    }
    g_autofree char *prefix =
        g_strdup_printf("batch%" G_GINT64_FORMAT, member_integer(request->body, "batch"));
    const CompileBatch batch = {units, count, member_flag(request->body, "alone"),
                                member_number(request->body, "seconds"), prefix};
    const gboolean built = compiler_build(server->compiler, &batch, error);

    json_t *outcomes = json_object();
    json_object_update_new(reply->body, json_pack("{so s[]}", "units", outcomes, "names"));
    const CompileUnit *next = units;
    json_object_foreach (wanted, symbol, unit) {
        g_autofree char *library = next->library;
        g_autofree char *log = next->log;
        json_object_set_new(outcomes, symbol,
                            json_pack("{ss* so sf}", "library", library, "log",
                                      text_to_json(log ? log : ""), "milliseconds",
                                      next->milliseconds));
        if (library && member_flag(request->body, "send_back"))
            send_back(server, library, reply);
        next++;
    }
    return built ? g_steal_pointer(&reply) : NULL;
}

static Message *serve_libraries(Server *server, const Message *request, GError **error) {
    const json_t *names = json_object_get(request->body, "names");
    for (guint i = 0; i < request->blobs->len; i++) {
        g_autofree char *path = library_path(server, json_string_value(json_array_get(names, i)));
        gsize size;
        const char *bytes = g_bytes_get_data(request->blobs->pdata[i], &size);
        if (!g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0700,
                                      error))
            return NULL;
    }
    return done();
}

static Message *serve_data(Server *server, const Message *request, G_GNUC_UNUSED GError **error) {
    g_hash_table_insert(server->data, g_strdup(member_text(request->body, "name")),
                        g_bytes_ref(request->blobs->pdata[0]));
    stop_runners(server);
    return done();
}

static gboolean is_unlisted(void *name, G_GNUC_UNUSED void *value, void *names) {
    return !json_object_get(names, name);
}

static Message *serve_keep(Server *server, const Message *request, G_GNUC_UNUSED GError **error) {
    json_t *names = json_object_get(request->body, "names");
    g_hash_table_foreach_remove(server->data, is_unlisted, names);
    g_autoptr(GDir) files = g_dir_open(server->folder->path, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));)
        if (g_str_has_suffix(name, ".so") && !json_object_get(names, name)) {
            g_autofree char *path = library_path(server, name);
            g_unlink(path);
        }
    return done();
}

static Message *serve_devices(Server *server, const Message *request, GError **error) {
    g_autoptr(Message) listing = NULL;
    g_autoptr(GError) cause = NULL;
    /* A driver that dies trying an extension may do well without. */
    for (int tries = 0; tries < 2 && !listing && member_flag(request->body, "opencl"); tries++) {
        g_clear_error(&cause);
        json_object_set_new(request->body, "no_trials", json_boolean(tries));
        listing = supervisor_ask(server->supervisor, request, &cause);
    }
    if (cause && !g_error_matches(cause, WORKER_ERROR, WORKER_ERROR_DEVICE)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    }
    if (!listing)
        listing = message_new(json_pack("{s[] s[]}", "devices", "problems"));
    if (cause) {
        g_autofree char *problem = g_strconcat(LISTING_FAILED, cause->message, NULL);
        json_array_append_new(json_object_get(listing->body, "problems"), text_to_json(problem));
    }
    json_array_insert_new(json_object_get(listing->body, "devices"), 0, processor_facts());
    return g_steal_pointer(&listing);
}

static Message *serve_diagnose(G_GNUC_UNUSED Server *server, const Message *request,
                               G_GNUC_UNUSED GError **error) {
    g_auto(Listing) listing = listing_from_json(json_object_get(request->body, "listing"));
    return message_new(json_pack("{so}", "findings", diagnose(&listing)));
}

static Message *serve_sensors(G_GNUC_UNUSED Server *server, const Message *request,
                              G_GNUC_UNUSED GError **error) {
    const json_t *selection = json_object_get(request->body, "selection");
    return message_new(sensors_to_json(
        sensors_read(facts_from_json(json_object_get(selection, "device")).is_gpu)));
}

static Message *serve_in_runner(Server *server, const Message *request, GError **error) {
    return supervisor_ask(server->supervisor, request, error);
}

static Message *serve_prebuild(Server *server, const Message *request, GError **error) {
    return prebuild(server->builders, server->folder->path, server->data, request, error);
}

static Message *serve(Server *server, const Message *request, GError **error) {
    static const struct {
        const char *action;
        Message *(*serve)(Server *server, const Message *request, GError **error);
        enum { UNLOCKED, SHARED, EXCLUSIVE } lock;
    } services[] = {
        {"admit", serve_in_runner, UNLOCKED},    {"check", serve_in_runner, SHARED},
        {"compile", serve_compile, SHARED},      {"compiler", serve_compiler, UNLOCKED},
        {"data", serve_data, UNLOCKED},          {"devices", serve_devices, SHARED},
        {"diagnose", serve_diagnose, UNLOCKED},  {"keep", serve_keep, UNLOCKED},
        {"known-good", serve_in_runner, SHARED}, {"libraries", serve_libraries, UNLOCKED},
        {"measure", serve_in_runner, EXCLUSIVE}, {"prebuild", serve_prebuild, SHARED},
        {"sensors", serve_sensors, UNLOCKED}};
    const char *action = member_text(request->body, "do");
    /* After a fault, no process keeps its hold on the device. */
    if (member_flag(request->body, "replace"))
        stop_runners(server);
    for (size_t i = 0; i < G_N_ELEMENTS(services); i++) {
        if (!g_str_equal(action, services[i].action))
            continue;
        if (services[i].lock && !machine_lock(services[i].lock == EXCLUSIVE, error))
            return NULL;
        Message *reply = services[i].serve(server, request, error);
        if (services[i].lock)
            machine_unlock();
        return reply;
    }
    worker_fail(error, WORKER_ERROR_SETUP, "the worker does not know the request '%s'", action);
    return NULL;
}

static Message *introduce_machine(void) {
    struct utsname system;
    uname(&system);
    g_autofree char *boot_id = system_value("/proc/sys/kernel/random/boot_id");
    /* Boards from one image share a hostname. The id itself is meant to stay private. */
    g_autofree char *id = system_value("/etc/machine-id");
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, id, -1);
    g_autofree char *name =
        g_strdup_printf("%s%s%.*s", system.nodename, *id ? "-" : "", *id ? 6 : 0, hash);
    return message_new(machine_to_json((Machine){name, boot_id, system.machine}));
}

void server_main(void) {
    const Channel *client = peer_connect();
    g_autofree char *greeting = g_strconcat(PROTOCOL_GREETING, protocol_version(), "\n", NULL);
    channel_write(client, greeting, strlen(greeting));
    g_autoptr(GError) error = NULL;
    g_autoptr(Folder) folder = folder_new(&error);
    g_autoptr(Message) hello = folder ? introduce_machine() : message_from_error(error);
    if (!channel_send(client, hello) || !folder)
        return;

    g_autoptr(GHashTable) data =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    g_autoptr(GPtrArray) builders = g_ptr_array_new_with_free_func((GDestroyNotify)supervisor_free);
    Server server = {folder, NULL, data, supervisor_new(folder->path, data), builders};
    for (;;) {
        g_autoptr(Message) request = channel_receive(client);
        g_autoptr(Message) reply = request ? serve(&server, request, &error) : NULL;
        if (!request || peer_is_gone())
            break;
        if (!reply)
            reply = message_from_error(error);
        g_clear_error(&error);
        channel_send(client, reply);
    }
    supervisor_free(server.supervisor);
    g_clear_pointer(&server.compiler, compiler_free);
}
