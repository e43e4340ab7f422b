#include "runtime/measure/listing.h"

enum {
    MAX_DEVICES = 64,
    CL_DEVICE_TYPE_GPU = 4,
    CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
    CL_DEVICE_EXTENSIONS = 0x1030,
    CL_DEVICE_DOUBLE_FP_CONFIG = 0x1032,
    CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV = 0x4000,
    CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV = 0x4001
};

static tuned_cl_api api;

static gint64 ask_number(tuned_cl_device_id device, uint32_t name) {
    return (gint64)tuned_cl_number(&api, device, name);
}

static const char *intern_answer(char *text) {
    g_autofree char *valid = g_utf8_make_valid(g_strstrip(text), -1);
    return g_intern_string(valid);
}

static const char *ask_text(tuned_cl_device_id device, uint32_t name) {
    size_t size = 0;
    api.GetDeviceInfo(device, name, 0, NULL, &size);
    g_autofree char *text = g_malloc0(size + 1);
    if (api.GetDeviceInfo(device, name, size, text, NULL))
        text[0] = '\0';
    return intern_answer(text);
}

/* What the driver claims. */
static Facts describe(tuned_cl_device_id device, int index) {
    char platform[TUNED_TEXT_SIZE];
    tuned_cl_platform_name(&api, device, platform);
    const gboolean is_cpu = tuned_cl_is_processor(&api, device);
    const uint64_t scheduling = tuned_cl_scheduling(&api, device);
    Facts facts = {.is_opencl = TRUE,
                   .name = ask_text(device, TUNED_CL_DEVICE_NAME),
                   .vendor = ask_text(device, TUNED_CL_DEVICE_VENDOR),
                   .memory = ask_number(device, CL_DEVICE_GLOBAL_MEM_SIZE),
                   .index = index,
                   .platform = intern_answer(platform),
                   .version = ask_text(device, TUNED_CL_DEVICE_VERSION),
                   .driver = ask_text(device, TUNED_CL_DRIVER_VERSION),
                   .is_gpu =
                       !is_cpu && ask_number(device, TUNED_CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU,
                   .is_cpu = is_cpu,
                   .shared_memory = ask_number(device, TUNED_CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
                   .fp64 = ask_number(device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
                   .register_allocation = (scheduling & TUNED_CL_SCHEDULING_REGISTERS) != 0,
                   .group_batching = (scheduling & TUNED_CL_SCHEDULING_BATCH_SIZE) != 0,
                   .compute_units = ask_number(device, TUNED_CL_DEVICE_MAX_COMPUTE_UNITS),
                   .max_group = ask_number(device, TUNED_CL_DEVICE_MAX_WORK_GROUP_SIZE),
                   .local_memory = ask_number(device, TUNED_CL_DEVICE_LOCAL_MEM_SIZE),
                   .max_alloc = ask_number(device, TUNED_CL_DEVICE_MAX_MEM_ALLOC_SIZE)};
    g_auto(GStrv) names = g_strsplit(ask_text(device, CL_DEVICE_EXTENSIONS), " ", -1);
    for (size_t i = 0, count = 0; names[i] && count < MAX_FEATURES; i++)
        if (*names[i])
            facts.features[count++] = g_intern_string(names[i]);
    if (g_strv_contains(facts.features, NVIDIA_ATTRIBUTES))
        facts.compute_capability = 10 * ask_number(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                                   ask_number(device, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
    return facts;
}

Listing list_devices(const RunnerRequest *request) {
    const Listing listing = listing_empty();
    if (!tuned_cl_load(&api)) {
        g_ptr_array_add(listing.problems, g_strdup(LISTING_NO_LOADER));
        return listing;
    }
    tuned_cl_device_id ids[MAX_DEVICES];
    const int count = tuned_cl_devices(&api, ids, MAX_DEVICES);
    for (int index = 0; index < count; index++) {
        char name[1024];
        const int code =
            api.GetDeviceInfo(ids[index], TUNED_CL_DEVICE_NAME, sizeof name, name, NULL);
        if (code) {
            g_ptr_array_add(
                listing.problems,
                g_strdup_printf(LISTING_NAMELESS " (opencl:%d, error %d)", index, code));
            continue;
        }
        Facts facts = describe(ids[index], index);
        if (request->tries_all || request->trying == index)
            confirm_features(ids[index], &facts, !request->no_trials, listing.problems);
        g_array_append_val(listing.devices, facts);
    }
    return listing;
}

/* After a reboot or an upgrade, the index alone could name another device or driver. */
tuned_cl_device_id listing_find(const Facts *facts) {
    tuned_cl_device_id ids[MAX_DEVICES];
    if (!tuned_cl_load(&api) || facts->index >= tuned_cl_devices(&api, ids, MAX_DEVICES))
        return NULL;
    const Facts found = describe(ids[facts->index], facts->index);
    return found.name == facts->name && found.vendor == facts->vendor &&
                   found.platform == facts->platform && found.version == facts->version &&
                   found.driver == facts->driver
               ? ids[facts->index]
               : NULL;
}
