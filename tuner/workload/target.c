#include "tuner/workload/target.h"

#include "runtime/machine/json.h"

#include <gio/gio.h>

Profile *target_profile(Generator *generator, const char *name, GError **error) {
    json_t *record =
        generator_call(generator, "targets", "get", json_pack("[o]", text_to_json(name)), error);
    const Profile profile = {.record = record,
                             .name = member_text(record, "name"),
                             .summary = member_text(record, "summary"),
                             .is_opencl = g_str_equal(member_text(record, "backend"), "opencl"),
                             .is_one_model = member_flag(record, "one_model"),
                             .match = json_object_get(record, "match"),
                             .shapes = json_object_get(record, "shapes"),
                             .stand_ins = json_object_get(record, "stand_ins"),
                             .inspector = json_object_get(record, "inspector")};
    return record ? g_memdup2(&profile, sizeof profile) : NULL;
}

void profile_free(Profile *profile) {
    json_decref(profile->record);
    g_free(profile);
}

void target_free(Target *target) {
    g_free(target->name);
    profile_free(target->profile);
    json_decref(target->device.json);
    g_free(target);
}

static void report_absence(const char *name, const Profile *profile, json_t *found,
                           GError **error) {
    g_autoptr(GString) message = g_string_new(NULL);
    g_string_printf(message, "no device here matches the target '%s' (%s). Found:", name,
                    profile->summary);
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(found, "devices"), index, item) {
        const Facts device = facts_from_json(item);
        if (device.is_opencl)
            g_string_append_printf(message, "\n  opencl:%d  %s", device.index, device.name);
        else
            g_string_append_printf(message, "\n  cpu       %s", device.name);
    }
    json_array_foreach (json_object_get(found, "problems"), index, item)
        g_string_append_printf(message, "\n  %s", json_string_value(item));
    g_string_append(message, "\nRun `tune doctor` to learn why a device is missing.");
    g_set_error_literal(error, G_IO_ERROR, G_IO_ERROR_NOT_FOUND, message->str);
}

static json_t *choose(Generator *generator, const char *name, json_t *found, GError **error) {
    return generator_call(generator, "targets", "resolve",
                          json_pack("[sO]", name, json_object_get(found, "devices")), error);
}

/* Spares the devices that the target does not name the trials of their extensions. */
static json_t *list_opencl(Generator *generator, Worker *worker, const char *name, GError **error) {
    json_auto_t *claimed = worker_devices_trying(worker, -1, error);
    json_auto_t *device = claimed ? choose(generator, name, claimed, error) : NULL;
    if (!device)
        return NULL;
    return json_is_null(device)
               ? g_steal_pointer(&claimed)
               : worker_devices_trying(worker, facts_from_json(device).index, error);
}

Target *target_resolve(Generator *generator, Worker *worker, const char *name, GError **error) {
    g_autoptr(Profile) profile = target_profile(generator, name, error);
    if (!profile)
        return NULL;
    json_auto_t *found = profile->is_opencl ? list_opencl(generator, worker, name, error)
                                            : worker_devices(worker, FALSE, error);
    json_auto_t *device = found ? choose(generator, name, found, error) : NULL;
    if (!device)
        return NULL;
    if (json_is_null(device)) {
        report_absence(name, profile, found, error);
        return NULL;
    }
    Target *target = g_new(Target, 1);
    *target =
        (Target){g_strdup(name), g_steal_pointer(&profile), facts_from_json(json_incref(device))};
    return target;
}

gboolean target_select(Target *target, Worker *worker, int threads, GStringChunk *strings,
                       StoreSetup *setup, GError **error) {
    const char *compiler = worker_compiler(worker, error);
    if (!compiler)
        return FALSE;
    Facts *device = &target->device;
    if (threads && !device->is_opencl) {
        device->threads = threads;
        json_object_set_new(device->json, "threads", json_integer(threads));
    }
    g_autofree char *driver = device->is_opencl
                                  ? g_strdup_printf("%s (%s)", device->driver, device->version)
                                  : g_strdup("");
    const char *machine = worker_machine(worker)->name;
    *setup = (StoreSetup){.target = target->name,
                          .backend = device->backend,
                          .device = device->name,
                          .model = target->profile->is_one_model ? target->name : NULL,
                          .machine = g_string_chunk_insert(strings, machine),
                          .threads = device->threads,
                          .driver = g_string_chunk_insert(strings, driver),
                          .compiler = g_string_chunk_insert(strings, compiler)};
    return worker_select(worker, device->json, threads, NULL, error);
}

StoreId target_add_run(const Target *target, Worker *worker, Store *store, StoreRun run,
                       GError **error) {
    json_auto_t *profile = json_pack("{sO*}", "match", target->profile->match);
    run.facts = target->device.json;
    run.profile = profile;
    run.boot_id = worker_machine(worker)->boot_id;
    return store_add_run(store, &run, error);
}

json_t *target_stand_ins(const Profile *profile, const GError *failure) {
    const gboolean absent = g_error_matches(failure, G_IO_ERROR, G_IO_ERROR_NOT_FOUND);
    return absent && json_array_size(profile->stand_ins) > 0 ? profile->stand_ins : NULL;
}

json_t *target_stand_in(Generator *generator, const char *name, const char *driver,
                        GError **error) {
    json_t *arguments =
        json_pack("[oo?]", text_to_json(name), driver ? text_to_json(driver) : NULL);
    return generator_call(generator, "targets", "stand_in", arguments, error);
}

json_t *target_facts(Generator *generator, const WorkerOptions *remote, const char *name,
                     const char *driver, GError **error) {
    if (driver)
        return target_stand_in(generator, name, driver, error);
    g_autoptr(Profile) profile = target_profile(generator, name, error);
    g_autoptr(Worker) worker = profile ? worker_new(remote, error) : NULL;
    if (!worker)
        return NULL;
    g_autoptr(GError) failure = NULL;
    g_autoptr(Target) target = target_resolve(generator, worker, name, &failure);
    if (target)
        return json_incref(target->device.json);
    if (target_stand_ins(profile, failure))
        return target_stand_in(generator, name, NULL, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

GPtrArray *target_shapes(Generator *generator, const Profile *profile, const Op *op,
                         GError **error) {
    json_t *texts = json_object_get(profile->shapes, op->name);
    if (!texts)
        return generator_default_shapes(generator, op, error);
    g_autoptr(GPtrArray) shapes = g_ptr_array_new_with_free_func((GDestroyNotify)shape_unref);
    size_t index;
    json_t *text;
    json_array_foreach (texts, index, text) {
        Shape *shape = generator_shape(generator, op, json_string_value(text), error);
        if (!shape) {
            g_prefix_error(error, "in the profile '%s': ", profile->name);
            return NULL;
        }
        g_ptr_array_add(shapes, shape);
    }
    return g_steal_pointer(&shapes);
}
