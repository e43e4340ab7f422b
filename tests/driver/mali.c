/* An OpenCL driver for tests: PoCL, answering as a Mali-G610. Its times are not a Mali's.
 *
 *   OCL_ICD_VENDORS=build/libmali-test.so   makes it the only driver
 *   MALI_TEST_DRIVER=g6p0|g13p0|rusticl     whose answers it gives (default g6p0)
 *   MALI_TEST_FAULTS=NAME,...               what goes wrong; see faults.c, binaries.c and clock.c
 *
 * Every PoCL object points to one dispatch table, so changing that table's entries is enough. */
#include "runtime/emulation/emulation.h"
#include "tests/driver/driver.h"

#include <dlfcn.h>

#define COMMON_EXTENSIONS                                                                          \
    "cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics "                       \
    "cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics "                         \
    "cl_khr_byte_addressable_store cl_khr_fp16 cl_khr_icd"
#define LIBMALI_EXTENSIONS                                                                         \
    COMMON_EXTENSIONS                                                                              \
    " cl_khr_int64_base_atomics cl_khr_int64_extended_atomics cl_khr_subgroups "                   \
    "cl_khr_subgroup_ballot cl_arm_integer_dot_product_int8 "                                      \
    "cl_arm_integer_dot_product_accumulate_int8 "                                                  \
    "cl_arm_integer_dot_product_accumulate_saturate_int8 cl_arm_scheduling_controls"

static const Model models[] = {
    {"g6p0", "ARM Platform", "ARM", "Mali-LODX r0p0",
     "OpenCL 2.1 v1.g6p0-01eac0.2819f9d4dbe0b5a2f89c835d8484f9cd", "2.1", LIBMALI_EXTENSIONS, 1024,
     TRUE},
    {"g13p0", "ARM Platform", "ARM", "Mali-G610 r0p0", "OpenCL 3.0 v1.g13p0-01eac0.test", "3.0",
     LIBMALI_EXTENSIONS " cl_khr_subgroup_shuffle cl_khr_integer_dot_product", 1024, TRUE},
    {"rusticl", "rusticl", "Arm", "Mali-G610 (Panfrost)", "OpenCL 3.0 ", "25.2.0-test",
     COMMON_EXTENSIONS " cl_khr_integer_dot_product", 256, FALSE}};

static const Model *model;
static cl_icd_dispatch pocl;
static cl_platform_id platform;

/* Mesa's Clover stands beside the real platform on many boards, with no device. */
static cl_icd_dispatch *empty_platform;

static cl_int answer(const void *data, size_t size, size_t room, void *value, size_t *written) {
    if (value && room < size)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, data, size);
    if (written)
        *written = size;
    return CL_SUCCESS;
}

#define TEXT(text) answer(text, strlen(text) + 1, room, value, written)
#define NUMBER(type, number) answer(&(type){number}, sizeof(type), room, value, written)

static cl_int platform_info(cl_platform_id asked, cl_platform_info name, size_t room, void *value,
                            size_t *written) {
    switch (name) {
    case CL_PLATFORM_NAME:
        return TEXT(asked == platform ? model->platform : "Clover");
    case CL_PLATFORM_VENDOR:
        return TEXT(model->vendor);
    case CL_PLATFORM_VERSION:
        return TEXT(model->version);
    default:
        return pocl.clGetPlatformInfo(platform, name, room, value, written);
    }
}

static cl_int list_devices(cl_platform_id asked, cl_device_type type, cl_uint room,
                           cl_device_id *devices, cl_uint *count) {
    const char *enabled = g_getenv("RUSTICL_ENABLE");
    if (count)
        *count = 0;
    if (asked != platform || !(type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT)) ||
        (!model->is_libmali && (!enabled || !strstr(enabled, "panfrost"))))
        return CL_DEVICE_NOT_FOUND;
    if (fault_is_on("listing"))
        abort();
    static gboolean greeted;
    if (model->is_libmali && !greeted) {
        printf("arm_release_ver of this libmali is '%s-01eac0', rk_so_ver is '7'.\n", model->key);
        greeted = fflush(stdout) == 0;
    }
    return pocl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, room, devices, count);
}

static cl_int device_info(cl_device_id device, cl_device_info name, size_t room, void *value,
                          size_t *written) {
    switch (name) {
    case CL_DEVICE_NAME:
        return fault_is_on("nameless") ? CL_OUT_OF_HOST_MEMORY : TEXT(model->name);
    case CL_DEVICE_VENDOR:
        return TEXT(model->vendor);
    case CL_DEVICE_VERSION:
        return TEXT(model->version);
    case CL_DRIVER_VERSION:
        return TEXT(fault_is_on("old-mesa") ? "25.0.7-2" : model->driver);
    case CL_DEVICE_EXTENSIONS:
        return TEXT(model->extensions);
    case CL_DEVICE_TYPE:
        return NUMBER(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_MAX_COMPUTE_UNITS:
        return NUMBER(cl_uint, 4);
    case CL_DEVICE_MAX_CLOCK_FREQUENCY:
        return NUMBER(cl_uint, model->is_libmali ? 1000 : 800);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
        return NUMBER(size_t, model->max_group);
    case CL_DEVICE_LOCAL_MEM_SIZE:
        return NUMBER(cl_ulong, 32768);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
        return NUMBER(cl_ulong, 4ul << 30);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
        return NUMBER(cl_ulong, 1ul << 30);
    case CL_DEVICE_GLOBAL_MEM_CACHE_SIZE:
        return NUMBER(cl_ulong, model->is_libmali ? 1 << 20 : 0);
    case CL_DEVICE_DOUBLE_FP_CONFIG:
        return NUMBER(cl_device_fp_config, 0);
    case CL_DEVICE_SCHEDULING_CONTROLS_CAPABILITIES_ARM:
        return model->is_libmali ? NUMBER(cl_bitfield, scheduling_controls()) : CL_INVALID_VALUE;
    default:
        return pocl.clGetDeviceInfo(device, name, room, value, written);
    }
}

/* The driver also serves programs that do not have these files embedded. */
const char *emulation_text(const char *name) {
    g_autofree char *path = g_strconcat(EMULATION_FOLDER "/", name, ".cl", NULL);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_intern_string(text) : NULL;
}

static void emulate_extensions(cl_icd_dispatch *table) {
#define EXCHANGE(X)                                                                                \
    X(CreateProgramWithSource)                                                                     \
    X(BuildProgram) X(CreateKernel) X(GetKernelWorkGroupInfo) X(EnqueueNDRangeKernel)
#define TAKE(name) api.name = table->cl##name;
#define GIVE(name) table->cl##name = api.name;
    tuned_cl_api api = {0};
    g_auto(GStrv) features = g_strsplit(model->extensions, " ", -1);
    if (fault_is_on("no-dot"))
        for (char **feature = features; *feature; feature++)
            if (strstr(*feature, "dot_product"))
                **feature = '\0';
    EXCHANGE(TAKE)
    emulation_install(&api, (const char *const *)features);
    EXCHANGE(GIVE)
}

static void take_over_pocl(void) {
    const char *key = g_getenv("MALI_TEST_DRIVER");
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++)
        if (g_str_equal(models[i].key, key ? key : "g6p0"))
            model = &models[i];
    void *library = dlopen("libpocl.so.2", RTLD_NOW);
    if (!model || !library)
        g_error("the test driver needs PoCL and a known MALI_TEST_DRIVER");
    void *(*find)(const char *) = dlsym(library, "clGetExtensionFunctionAddress");
    __typeof__(clGetPlatformIDs) *list = find("clIcdGetPlatformIDsKHR");
    list(1, &platform, NULL);

    cl_icd_dispatch *table = empty_platform = *(cl_icd_dispatch **)platform;
    pocl = *table;
    table->clGetPlatformInfo = platform_info;
    table->clGetDeviceIDs = list_devices;
    table->clGetDeviceInfo = device_info;
    emulate_extensions(table);
    faults_install(table, model);
    binaries_install(table);
    clock_install(table);
}

static cl_int list_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    if (!platform)
        take_over_pocl();
    const cl_platform_id all[] = {(cl_platform_id)&empty_platform, platform};
    for (cl_uint i = 0; platforms && i < MIN(room, G_N_ELEMENTS(all)); i++)
        platforms[i] = all[i];
    if (count)
        *count = G_N_ELEMENTS(all);
    return CL_SUCCESS;
}

__attribute__((visibility("default"))) void *clGetExtensionFunctionAddress(const char *func_name) {
    return g_str_equal(func_name, "clIcdGetPlatformIDsKHR") ? (void *)list_platforms
           : g_str_equal(func_name, "clGetPlatformInfo")    ? (void *)platform_info
                                                            : NULL;
}
