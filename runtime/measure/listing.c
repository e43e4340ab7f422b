#include "runtime/measure/listing.h"

#include "runtime/machine/system.h"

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

static json_int_t ask_number(tuned_cl_device_id device, uint32_t name) {
    return (json_int_t)tuned_cl_number(&api, device, name);
}

static json_t *ask_text(tuned_cl_device_id device, uint32_t name) {
    size_t size = 0;
    api.GetDeviceInfo(device, name, 0, NULL, &size);
    g_autofree char *text = g_malloc0(size + 1);
    return text_to_json(api.GetDeviceInfo(device, name, size, text, NULL) ? "" : g_strstrip(text));
}

static json_t *ask_platform(tuned_cl_device_id device) {
    char name[TUNED_TEXT_SIZE];
    tuned_cl_platform_name(&api, device, name);
    return text_to_json(g_strstrip(name));
}

static json_t *identify(tuned_cl_device_id device) {
    return json_pack("{ss so so so so so}", "backend", "opencl", "name",
                     ask_text(device, TUNED_CL_DEVICE_NAME), "vendor",
                     ask_text(device, TUNED_CL_DEVICE_VENDOR), "platform", ask_platform(device),
                     "version", ask_text(device, TUNED_CL_DEVICE_VERSION), "driver",
                     ask_text(device, TUNED_CL_DRIVER_VERSION));
}

static void add_features(tuned_cl_device_id device, json_t *facts) {
    json_auto_t *listed = ask_text(device, CL_DEVICE_EXTENSIONS);
    g_auto(GStrv) names = g_strsplit(json_string_value(listed), " ", -1);
    json_t *features = json_array();
    for (char **name = names; *name; name++)
        if (**name)
            json_array_append_new(features, json_string(*name));
    json_object_set_new(facts, "features", features);
    if (has_feature(facts, "cl_nv_device_attribute_query"))
        json_object_set_new(
            facts, "compute_capability",
            json_integer(10 * ask_number(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                         ask_number(device, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV)));
}

static json_t *describe(tuned_cl_device_id device, int index, json_t *problems) {
    static const struct {
        const char *key;
        uint32_t name;
    } numbers[] = {{"memory", CL_DEVICE_GLOBAL_MEM_SIZE},
                   {"compute_units", TUNED_CL_DEVICE_MAX_COMPUTE_UNITS},
                   {"max_group", TUNED_CL_DEVICE_MAX_WORK_GROUP_SIZE},
                   {"local_memory", TUNED_CL_DEVICE_LOCAL_MEM_SIZE},
                   {"max_alloc", TUNED_CL_DEVICE_MAX_MEM_ALLOC_SIZE}};
    json_t *facts = identify(device);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        json_object_set_new(facts, numbers[i].key,
                            json_integer(ask_number(device, numbers[i].name)));
    const json_int_t type = ask_number(device, TUNED_CL_DEVICE_TYPE);
    json_object_update_new(facts,
                           json_pack("{si ss sb sb}", "index", index, "type",
                                     type & TUNED_CL_DEVICE_TYPE_CPU ? "cpu"
                                     : type & CL_DEVICE_TYPE_GPU     ? "gpu"
                                                                     : "other",
                                     "shared_memory",
                                     ask_number(device, TUNED_CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
                                     "fp64", ask_number(device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0));
    add_features(device, facts);
    const json_t *trying = json_object_get(runner.request, "trying");
    if (!trying || json_integer_value(trying) == index)
        confirm_features(device, facts, !member_flag(runner.request, "no_trials"), problems);
    return facts;
}

void listing_describe(json_t *reply) {
    json_t *devices = json_array(), *problems = json_array();
    json_object_set_new(reply, "devices", devices);
    json_object_set_new(reply, "problems", problems);
    if (!tuned_cl_load(&api)) {
        json_array_append_new(problems, json_string(LISTING_NO_LOADER));
        return;
    }
    tuned_cl_device_id ids[MAX_DEVICES];
    const int count = tuned_cl_devices(&api, ids, MAX_DEVICES);
    for (int index = 0; index < count; index++) {
        char name[1024];
        const int code =
            api.GetDeviceInfo(ids[index], TUNED_CL_DEVICE_NAME, sizeof name, name, NULL);
        if (code)
            json_array_append_new(
                problems, json_sprintf(LISTING_NAMELESS " (opencl:%d, error %d)", index, code));
        else
            json_array_append_new(devices, describe(ids[index], index, problems));
    }
}

/* After a reboot or an upgrade, the index alone could name another device or driver. */
tuned_cl_device_id listing_find(const json_t *facts) {
    tuned_cl_device_id ids[MAX_DEVICES];
    const gint64 index = member_integer(facts, "index");
    if (!tuned_cl_load(&api) || index >= tuned_cl_devices(&api, ids, MAX_DEVICES))
        return NULL;
    json_auto_t *identity = identify(ids[index]);
    const char *key;
    json_t *value;
    json_object_foreach (identity, key, value) {
        if (!json_equal(value, json_object_get(facts, key)))
            return NULL;
    }
    return ids[index];
}
