/* Wraps the calls that emulation has to change. */
#include "runtime/emulation/emulation.h"

enum { CL_INVALID_WORK_DIMENSION = -53 };

static struct {
    tuned_cl_api real;
    GString *prelude, *subgroup_prelude;
    gboolean drops_register_option;
    /* A released object's address is entered again when it is reused. */
    GHashTable *programs; /* each to the `kernels` of emulation_rewrite */
    GHashTable *kernels;  /* those that use sub-groups, each to whether it synchronises */
} emulation;

static tuned_cl_program_id create_program(tuned_cl_context context, uint32_t count,
                                          const char **lines, const size_t *lengths, int *code) {
    g_autoptr(GString) source = g_string_new(NULL);
    for (uint32_t i = 0; i < count; i++)
        g_string_append_len(source, lines[i], lengths && lengths[i] ? (gssize)lengths[i] : -1);
    GHashTable *kernels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const gboolean subgroups = emulation.subgroup_prelude->len && strstr(source->str, "sub_group");
    g_autofree char *rewritten = subgroups ? emulation_rewrite(source->str, kernels) : NULL;
    const char *parts[] = {emulation.prelude->str,
                           subgroups ? emulation.subgroup_prelude->str : "\n", "#line 1\n",
                           subgroups ? rewritten : source->str};
    tuned_cl_program_id program =
        emulation.real.CreateProgramWithSource(context, G_N_ELEMENTS(parts), parts, NULL, code);
    g_hash_table_insert(emulation.programs, program, kernels);
    return program;
}

static char *without(const char *options, const char *pattern) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    return g_strstrip(g_regex_replace_literal(regex, options, -1, 0, "", 0, NULL));
}

/* Programs mostly ask for a later language, which the device may lack, only to get an extension. */
static int build_program(tuned_cl_program_id program, uint32_t count,
                         const tuned_cl_device_id *devices, const char *options,
                         void (*notify)(tuned_cl_program_id, void *), void *user) {
    g_autofree char *asked =
        without(options ? options : "",
                emulation.drops_register_option ? "-fregister-allocation=(32|64)\\b" : "^$");
    g_autofree char *plain = without(asked, "-cl-std=CL[23]\\.0");
    const int code = emulation.real.BuildProgram(program, count, devices, plain, notify, user);
    return code && !g_str_equal(plain, asked)
               ? emulation.real.BuildProgram(program, count, devices, asked, notify, user)
               : code;
}

static tuned_cl_kernel_id create_kernel(tuned_cl_program_id program, const char *name, int *code) {
    tuned_cl_kernel_id kernel = emulation.real.CreateKernel(program, name, code);
    GHashTable *names = g_hash_table_lookup(emulation.programs, program);
    void *synchronises;
    if (names && g_hash_table_lookup_extended(names, name, NULL, &synchronises))
        g_hash_table_insert(emulation.kernels, kernel, synchronises);
    else
        g_hash_table_remove(emulation.kernels, kernel);
    return kernel;
}

static int describe_kernel(tuned_cl_kernel_id kernel, tuned_cl_device_id device, uint32_t name,
                           size_t size, void *value, size_t *written) {
    const int code =
        emulation.real.GetKernelWorkGroupInfo(kernel, device, name, size, value, written);
    if (!code && value && name == TUNED_CL_KERNEL_LOCAL_MEM_SIZE &&
        g_hash_table_contains(emulation.kernels, kernel))
        *(uint64_t *)value -= MIN(*(uint64_t *)value, EMULATED_MAX_GROUP * sizeof(uint64_t));
    return code;
}

/* Lanes meet at barriers, which a whole work-group must reach. So each sub-group becomes a
 * work-group, and may then go its own way, unless the kernel needs the real work-group. */
static int launch(tuned_cl_queue queue, tuned_cl_kernel_id kernel, uint32_t rank,
                  const size_t *offset, const size_t *size, const size_t *group,
                  uint32_t wait_count, const tuned_cl_event *waits, tuned_cl_event *event) {
    void *synchronises;
    if (!group || !g_hash_table_lookup_extended(emulation.kernels, kernel, NULL, &synchronises))
        return emulation.real.EnqueueNDRangeKernel(queue, kernel, rank, offset, size, group,
                                                   wait_count, waits, event);
    if (rank > 2)
        return CL_INVALID_WORK_DIMENSION;
    size_t offsets[3] = {0}, sizes[3] = {1, 1, 1}, groups[3] = {1, 1, 1};
    for (uint32_t axis = 0; axis < rank; axis++) {
        offsets[axis] = offset ? offset[axis] : 0;
        sizes[axis] = size[axis];
        groups[axis] = group[axis];
    }
    const size_t width = CLAMP(groups[0], 1, EMULATED_SUBGROUP_SIZE);
    const size_t height = EMULATED_SUBGROUP_SIZE / width;
    if (!synchronises && width * height == EMULATED_SUBGROUP_SIZE && groups[0] % width == 0 &&
        groups[1] % height == 0) {
        offsets[2] = groups[0] / width | groups[1] / height << 7;
        groups[0] = width;
        groups[1] = height;
    }
    return emulation.real.EnqueueNDRangeKernel(queue, kernel, 3, offsets, sizes, groups, wait_count,
                                               waits, event);
}

void emulation_install(tuned_cl_api *api, const char *const *features) {
    emulation.real = *api;
    emulation.prelude = g_string_new(emulation_text("common"));
    emulation.subgroup_prelude = g_string_new(NULL);
    emulation.drops_register_option = g_strv_contains(features, "cl_arm_scheduling_controls");
    emulation.programs =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    emulation.kernels = g_hash_table_new(NULL, NULL);
    const gboolean has_images = g_strv_contains(features, "cl_khr_image2d_from_buffer");
    for (; *features; features++)
        if (emulation_text(*features))
            g_string_append(strstr(*features, "subgroup") ? emulation.subgroup_prelude
                                                          : emulation.prelude,
                            emulation_text(*features));
    api->CreateProgramWithSource = create_program;
    api->BuildProgram = build_program;
    api->CreateKernel = create_kernel;
    api->GetKernelWorkGroupInfo = describe_kernel;
    api->EnqueueNDRangeKernel = launch;
    if (has_images)
        emulation_install_images(api);
}
