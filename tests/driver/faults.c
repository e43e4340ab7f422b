/* The limits, quirks and faults of the test driver.
 *
 * A program has a fault if its source says FAULT(NAME):
 *   heavy          -5 at enqueue
 *   narrow         the kernel's work-group limit is 32
 *   hang           a launch never ends
 *   compile-crash  the compiler aborts
 *   compile-hang   clCreateKernel never returns
 *   dead           from its launch on, builds fail with -9999 and launches do nothing
 *   wedge          likewise for every process, while the file $MALI_TEST_WEDGE exists
 *   crawl          each launch takes 0.3 s
 *   scheduled      -5 at enqueue, unless it has 32 registers and a batch size of 4
 * These are named in $MALI_TEST_FAULTS:
 *   exit           the process crashes at exit
 *   leak           each launch leaks 256 KiB
 *   listing        listing devices crashes
 *   nameless       the device's name query gives -6
 *   no-scheduling  Arm's scheduling controls are listed, with neither of the bits that matter
 *   slow-map       mapping a buffer takes 20 ms
 *   slow-copy      so does reading or writing one
 *   copied-map     a buffer that is mapped for reading is copied
 *   old-mesa       the driver is Mesa 25.0
 *   no-dot         the dot products are listed but do not compile */
#include "tests/driver/driver.h"

#include <sys/mman.h>
#include <unistd.h>

enum { NARROW_GROUP = 32, MAX_QUEUED = 32, DEAD_CONTEXT = -9999, LEAK_BYTES = 256 << 10 };

static const Model *model;
static cl_icd_dispatch below;
static GHashTable *faults; /* of each program and kernel; a reused address is entered again */
static GHashTable *copies; /* that stand for mappings */
static gboolean dead, has_32_registers;
static cl_uint group_batch;
static int queued;

gboolean fault_is_on(const char *name) {
    const char *setting = g_getenv("MALI_TEST_FAULTS");
    g_auto(GStrv) names = g_strsplit(setting ? setting : "", ",", -1);
    return g_strv_contains((const char *const *)names, name);
}

cl_bitfield scheduling_controls(void) {
    if (!model->is_libmali || fault_is_on("no-scheduling"))
        return CL_DEVICE_SCHEDULING_KERNEL_BATCHING_ARM;
    return CL_DEVICE_SCHEDULING_KERNEL_BATCHING_ARM |
           CL_DEVICE_SCHEDULING_WORKGROUP_BATCH_SIZE_ARM |
           CL_DEVICE_SCHEDULING_WORKGROUP_BATCH_SIZE_MODIFIER_ARM |
           CL_DEVICE_SCHEDULING_REGISTER_ALLOCATION_ARM;
}

static const char *fault_of_source(const char *source) {
    static const char *const names[] = {"heavy", "narrow", "hang",  "compile-crash", "compile-hang",
                                        "dead",  "wedge",  "crawl", "scheduled"};
    if (g_regex_match_simple("\\bdouble\\d*\\b", source, 0, 0))
        return "fp64";
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *mark = g_strdup_printf("FAULT(%s)", names[i]);
        if (strstr(source, mark))
            return names[i];
    }
    return "";
}

static gboolean has(void *object, const char *fault) {
    return g_strcmp0(g_hash_table_lookup(faults, object), fault) == 0;
}

static gboolean is_dead(void) {
    const char *wedge = g_getenv("MALI_TEST_WEDGE");
    return dead || (wedge && access(wedge, F_OK) == 0);
}

static void hang(void) {
    for (;;)
        pause();
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int *code) {
    if (model->is_libmali || !(properties & CL_QUEUE_PROFILING_ENABLE))
        return below.clCreateCommandQueue(context, device, properties, code);
    if (code)
        *code = CL_INVALID_QUEUE_PROPERTIES;
    return NULL;
}

char *joined_source(cl_uint count, const char **lines, const size_t *lengths) {
    GString *source = g_string_new(NULL);
    for (cl_uint i = 0; i < count; i++)
        g_string_append_len(source, lines[i], lengths && lengths[i] ? (gssize)lengths[i] : -1);
    return g_string_free(source, FALSE);
}

static cl_program create_program(cl_context context, cl_uint count, const char **lines,
                                 const size_t *lengths, cl_int *code) {
    g_autofree char *text = joined_source(count, lines, lengths);
    g_autoptr(GString) source = g_string_new(text);
    const char *fault = fault_of_source(source->str);
    /* Only a use of the type is an error, so the word may still stand in a comment. */
    if (g_str_equal(fault, "fp64"))
        g_string_prepend(source, "#define double a_mali_has_no_fp64\n#line 1\n");
    cl_program program =
        below.clCreateProgramWithSource(context, 1, (const char **)&source->str, NULL, code);
    g_hash_table_insert(faults, program, (void *)fault);
    return program;
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *devices,
                            const char *options, void (*notify)(cl_program, void *), void *user) {
    if (is_dead())
        return DEAD_CONTEXT;
    if (has(program, "compile-crash"))
        abort();
    if (options && (g_regex_match_simple("(^| )-I", options, 0, 0) ||
                    (strstr(options, "CL3.0") && !g_str_has_prefix(model->version, "OpenCL 3"))))
        return CL_INVALID_BUILD_OPTIONS;
    if (options && strstr(options, "-fregister-allocation") &&
        !(scheduling_controls() & CL_DEVICE_SCHEDULING_REGISTER_ALLOCATION_ARM))
        return CL_INVALID_BUILD_OPTIONS;
    has_32_registers = options && strstr(options, "-fregister-allocation=32");
    return below.clBuildProgram(program, count, devices, options, notify, user);
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *code) {
    if (has(program, "compile-hang"))
        hang();
    cl_kernel kernel = below.clCreateKernel(program, name, code);
    g_hash_table_insert(faults, kernel, g_hash_table_lookup(faults, program));
    return kernel;
}

static cl_int set_exec_info(G_GNUC_UNUSED cl_kernel kernel, cl_kernel_exec_info name, size_t size,
                            const void *value) {
    if (name != CL_KERNEL_EXEC_INFO_WORKGROUP_BATCH_SIZE_ARM || size != sizeof group_batch ||
        !(scheduling_controls() & CL_DEVICE_SCHEDULING_WORKGROUP_BATCH_SIZE_ARM))
        return CL_INVALID_VALUE;
    memcpy(&group_batch, value, size);
    return CL_SUCCESS;
}

static size_t group_limit(cl_kernel kernel) {
    return has(kernel, "narrow") ? NARROW_GROUP : model->max_group;
}

static cl_int kernel_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name,
                          size_t room, void *value, size_t *written) {
    const cl_int code = below.clGetKernelWorkGroupInfo(kernel, device, name, room, value, written);
    if (!code && value && name == CL_KERNEL_WORK_GROUP_SIZE)
        *(size_t *)value = group_limit(kernel);
    return code;
}

static void suffer_launch(cl_kernel kernel) {
    if (model->is_libmali && ++queued > MAX_QUEUED)
        abort();
    if (has(kernel, "hang"))
        hang();
    if (has(kernel, "crawl"))
        g_usleep(300000);
    if (has(kernel, "wedge"))
        g_file_set_contents(g_getenv("MALI_TEST_WEDGE"), "", 0, NULL);
    dead |= has(kernel, "dead");
    static int leaks = -1;
    if (leaks < 0)
        leaks = fault_is_on("leak");
    if (leaks)
        (void)!mmap(NULL, LEAK_BYTES, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                     const size_t *size, const size_t *group, cl_uint wait_count,
                     const cl_event *waits, cl_event *event) {
    size_t items = 1;
    for (cl_uint axis = 0; group && axis < rank; axis++)
        items *= group[axis];
    if (items > group_limit(kernel))
        return CL_INVALID_WORK_GROUP_SIZE;
    if (has(kernel, "heavy") ||
        (has(kernel, "scheduled") && !(has_32_registers && group_batch == 4)))
        return CL_OUT_OF_RESOURCES;
    suffer_launch(kernel);
    return is_dead() ? CL_SUCCESS
                     : below.clEnqueueNDRangeKernel(queue, kernel, rank, offset, size, group,
                                                    wait_count, waits, event);
}

static void delay_if(const char *fault) {
    if (fault_is_on(fault))
        g_usleep(20000);
}

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                        size_t offset, size_t size, cl_uint wait_count, const cl_event *waits,
                        cl_event *event, cl_int *code) {
    delay_if("slow-map");
    if (flags != CL_MAP_READ || !fault_is_on("copied-map"))
        return below.clEnqueueMapBuffer(queue, buffer, blocks, flags, offset, size, wait_count,
                                        waits, event, code);
    void *copy = g_malloc(size);
    g_hash_table_add(copies, copy);
    *code = below.clEnqueueReadBuffer(queue, buffer, blocks, offset, size, copy, wait_count, waits,
                                      event);
    return copy;
}

static cl_int unmap(cl_command_queue queue, cl_mem buffer, void *data, cl_uint wait_count,
                    const cl_event *waits, cl_event *event) {
    return g_hash_table_remove(copies, data)
               ? CL_SUCCESS
               : below.clEnqueueUnmapMemObject(queue, buffer, data, wait_count, waits, event);
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                          size_t size, void *data, cl_uint wait_count, const cl_event *waits,
                          cl_event *event) {
    delay_if("slow-copy");
    return below.clEnqueueReadBuffer(queue, buffer, blocks, offset, size, data, wait_count, waits,
                                     event);
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t size, const void *data, cl_uint wait_count, const cl_event *waits,
                           cl_event *event) {
    delay_if("slow-copy");
    return below.clEnqueueWriteBuffer(queue, buffer, blocks, offset, size, data, wait_count, waits,
                                      event);
}

static cl_int finish(cl_command_queue queue) {
    queued = 0;
    return below.clFinish(queue);
}

void faults_install(cl_icd_dispatch *table, const Model *imitated) {
    model = imitated;
    below = *table;
    faults = g_hash_table_new(NULL, NULL);
    copies = g_hash_table_new_full(NULL, NULL, g_free, NULL);
    table->clCreateCommandQueue = create_queue;
    table->clCreateProgramWithSource = create_program;
    table->clBuildProgram = build_program;
    table->clCreateKernel = create_kernel;
    table->clGetKernelWorkGroupInfo = kernel_info;
    table->clEnqueueNDRangeKernel = launch;
    table->clSetKernelExecInfo = set_exec_info;
    table->clEnqueueMapBuffer = map_buffer;
    table->clEnqueueUnmapMemObject = unmap;
    table->clEnqueueReadBuffer = read_buffer;
    table->clEnqueueWriteBuffer = write_buffer;
    table->clFinish = finish;
    if (fault_is_on("exit"))
        atexit(abort);
}
