#include "runtime/measure/device.h"

#include "runtime/emulation/emulation.h"
#include "runtime/measure/clock.h"
#include "runtime/measure/guard.h"
#include "runtime/measure/listing.h"

enum { GUARD = 256, CL_OUT_OF_RESOURCES = -5 };

/* A launch that passes at an eighth of its size takes at most 2 s in full, within the 2.6 s that
 * Mali's kernel driver allows. A launch or two may include code generation, and prove nothing. */
enum { CAUTION_FRACTION = 8, LONG_LAUNCH_MS = 250, LONG_LAUNCHES = 3 };

typedef struct {
    size_t start, end; /* of the bytes that may be written */
    gboolean guarded;
    char name[48];
} Buffer;

static struct {
    tuned_cl *cl;
    tuned_cl_api real;
    gboolean simulated; /* Oclgrind has exact checks of its own, which guards and poison defeat */
    size_t max_alloc;
    GHashTable *buffers, *given;
    gint64 bytes;
    gboolean watching, skips_launches;
    gboolean cautious, may_drop;
    int long_launches;
} device;

static size_t whole_words(size_t bytes) {
    return (bytes + 3) / 4 * 4;
}

static int poison_buffer(tuned_cl_mem buffer, size_t from, size_t to) {
    const uint32_t pattern = POISON;
    return device.real.EnqueueFillBuffer(device.cl->queue, buffer, &pattern, sizeof pattern,
                                         from / 4 * 4, whole_words(to) - from / 4 * 4, 0, NULL,
                                         NULL);
}

static tuned_cl_mem create_buffer(tuned_cl_context context, uint64_t flags, size_t size, void *host,
                                  int *code) {
    const gboolean guarded = !device.simulated && whole_words(size) + GUARD <= device.max_alloc;
    tuned_cl_mem buffer = device.real.CreateBuffer(
        context, flags, guarded ? whole_words(size) + GUARD : size, host, code);
    if (*code)
        return NULL;
    if (guarded && (*code = poison_buffer(buffer, size <= poison_limit ? 0 : size, size + GUARD))) {
        device.real.ReleaseMemObject(buffer);
        return NULL;
    }
    const Buffer record = {0, size, guarded, "a device buffer"};
    g_hash_table_insert(device.buffers, buffer, g_memdup2(&record, sizeof record));
    device.bytes += (gint64)size;
    return buffer;
}

static int release_buffer(tuned_cl_mem buffer) {
    const Buffer *record = g_hash_table_lookup(device.buffers, buffer);
    device.bytes -= record ? (gint64)record->end : 0;
    g_hash_table_remove(device.buffers, buffer);
    g_hash_table_remove(device.given, buffer);
    return device.real.ReleaseMemObject(buffer);
}

static int set_argument(tuned_cl_kernel_id kernel, uint32_t index, size_t size, const void *value) {
    tuned_cl_mem buffer = NULL;
    if (device.watching && value && size == sizeof buffer)
        memcpy(&buffer, value, sizeof buffer);
    if (buffer && g_hash_table_contains(device.buffers, buffer))
        g_hash_table_add(device.given, buffer);
    return device.real.SetKernelArg(kernel, index, size, value);
}

typedef struct {
    Phase phase;
    double seconds, started;
} Interruption;

static Interruption begin_build(void) {
    const Interruption interruption = {runner.watch->phase, runner.watch->seconds, now_ms()};
    enter_phase(PHASE_BUILD, runner.request->compile_timeout);
    return interruption;
}

static void end_build(Interruption interruption) {
    runner.build_ms += now_ms() - interruption.started;
    enter_phase(interruption.phase, interruption.seconds);
}

static int build_program(tuned_cl_program_id program, uint32_t count,
                         const tuned_cl_device_id *devices, const char *options,
                         void (*notify)(tuned_cl_program_id, void *), void *user) {
    /* Oclgrind cannot run the intrinsic that inlining leaves of a restrict parameter or a struct
     * result. With carets its compiler prints a count of warnings among the simulator's reports. */
    static const char simulated[] = "-fno-inline -Dalways_inline=unused -fno-caret-diagnostics ";
    g_autofree char *all = g_strconcat(device.simulated ? simulated : "", options, NULL);
    const Interruption interruption = begin_build();
    const int code = device.real.BuildProgram(program, count, devices, all, notify, user);
    end_build(interruption);
    return code;
}

/* Mali's driver may generate code only here. */
static tuned_cl_kernel_id create_kernel(tuned_cl_program_id program, const char *name, int *code) {
    const Interruption interruption = begin_build();
    tuned_cl_kernel_id kernel = device.real.CreateKernel(program, name, code);
    end_build(interruption);
    return kernel;
}

/* Or here, for the kernels that have not been made. */
static int describe_program(tuned_cl_program_id program, uint32_t name, size_t size, void *value,
                            size_t *written) {
    const Interruption interruption = begin_build();
    const int code = device.real.GetProgramInfo(program, name, size, value, written);
    end_build(interruption);
    return code;
}

static gboolean is_hopeless(void) {
    return device.may_drop && device.long_launches >= LONG_LAUNCHES;
}

static int launch(tuned_cl_queue queue, tuned_cl_kernel_id kernel, uint32_t rank,
                  const size_t *offset, const size_t *size, const size_t *group_size,
                  uint32_t wait_count, const tuned_cl_event *waits, tuned_cl_event *event) {
    if (device.skips_launches)
        return 0;
    const double mhz = device.cautious ? clock_read() : 0;
    const double start = device.cautious ? now_ms() : 0;
    int code = device.real.EnqueueNDRangeKernel(queue, kernel, rank, offset, size, group_size,
                                                wait_count, waits, event);
    if (code || !device.cautious || (code = device.real.Finish(queue)))
        return code;
    device.long_launches += clock_best_case(now_ms() - start, mhz) > LONG_LAUNCH_MS;
    return is_hopeless() ? CL_OUT_OF_RESOURCES : 0;
}

void device_skip_launches(void) {
    device.skips_launches = runner.device->is_gpu;
}

void device_begin_caution(gboolean may_drop) {
    device.cautious = runner.device->is_gpu;
    device.may_drop = may_drop;
    device.long_launches = 0;
    if (device.cautious)
        device.cl->limits.launch_work /= CAUTION_FRACTION;
}

gboolean device_end_caution(GError **error) {
    if (device.cautious)
        device.cl->limits.launch_work *= CAUTION_FRACTION;
    device.cautious = FALSE;
    return !is_hopeless() ||
           reject(error, VERDICT_SLOW,
                  "hopeless: launches of 1/%d the usual size took over %d ms, so in full they "
                  "could reach the driver's time limit",
                  CAUTION_FRACTION, LONG_LAUNCH_MS);
}

static void lower_limit(int64_t *limit, int64_t other) {
    if (other > 0)
        *limit = MIN(*limit, other);
}

static void take_on(tuned_cl *cl, const Facts *other) {
    lower_limit(&cl->limits.max_group, other->max_group);
    lower_limit(&cl->limits.local_memory, other->local_memory);
    lower_limit(&cl->limits.max_alloc, other->max_alloc);
    cl->limits.shared_memory = other->shared_memory;
    cl->limits.compute_units = MAX(1, other->compute_units);

    /* The device's own sub-groups serve only if they are all that is asked for. */
    const char *const *own = runner.device->features, *const * name;
    gboolean own_subgroups = other->subgroup_size == runner.device->subgroup_size;
    for (name = other->features; *name; name++)
        own_subgroups &= !strstr(*name, "subgroup") || g_strv_contains(own, *name);
    const char *missing[MAX_FEATURES + 1] = {NULL}, **end = missing;
    for (name = other->features; *name; name++)
        if (strstr(*name, "subgroup") ? !own_subgroups : !g_strv_contains(own, *name))
            *end++ = *name;
    if (*missing)
        emulation_install(&cl->api, missing);
}

gboolean device_open(const Facts *imitate, GError **error) {
    tuned_cl_device_id id = listing_find(runner.device);
    if (!id)
        return worker_fail(error, WORKER_ERROR_DEVICE, "%s is no longer listed",
                           runner.device->name);
    if (tuned_cl_attach(runner.ctx, id) != TUNED_OK)
        return worker_fail(error, WORKER_ERROR_DEVICE, "%s", tuned_reason(runner.ctx));
    tuned_cl *cl = device.cl = runner.ctx->cl;
    device.simulated = facts_are_simulated(runner.device);
    device.max_alloc = (size_t)cl->limits.max_alloc;
    device.buffers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    device.given = g_hash_table_new(NULL, NULL);
    if (imitate)
        take_on(cl, imitate);
    device.real = cl->api;
    cl->api.CreateBuffer = create_buffer;
    cl->api.ReleaseMemObject = release_buffer;
    cl->api.SetKernelArg = set_argument;
    cl->api.BuildProgram = build_program;
    cl->api.CreateKernel = create_kernel;
    cl->api.GetProgramInfo = describe_program;
    cl->api.EnqueueNDRangeKernel = launch;
    return TRUE;
}

gboolean device_place(tuned_tensor *tensor, gboolean aligned, const char *name, GError **error) {
    const size_t size = tuned_size(tensor);
    const size_t margin = GUARD + (aligned ? 0 : tuned_type_size(tensor->type));
    const size_t largest = (size_t)device.cl->limits.max_alloc;
    if (size > largest)
        return worker_fail(error, WORKER_ERROR_PROBLEM,
                           "%s is too large: %zu bytes, and the device's largest buffer has %zu",
                           name, size, largest);
    tensor->offset = size + margin <= largest ? margin : 0;
    if (!accept_status(tuned_cl_alloc(runner.ctx, tensor->offset + size, &tensor->buffer), error))
        return FALSE;
    Buffer *record = g_hash_table_lookup(device.buffers, tensor->buffer);
    record->start = tensor->offset;
    g_strlcpy(record->name, name, sizeof record->name);
    if (record->guarded && tensor->offset)
        poison_buffer(tensor->buffer, 0, tensor->offset);
    return TRUE;
}

gint64 device_bytes(void) {
    return device.bytes;
}

void device_watch_buffers(gboolean on) {
    if (on && device.given)
        g_hash_table_remove_all(device.given);
    device.watching = on;
}

static gboolean verify_guard(tuned_cl_mem buffer, size_t offset, const char *side, const char *name,
                             GError **error) {
    uint32_t words[GUARD / 4 + 1];
    char *bytes = (char *)words + offset % 4;
    const int code = device.real.EnqueueReadBuffer(device.cl->queue, buffer, TRUE, offset, GUARD,
                                                   bytes, 0, NULL, NULL);
    if (code)
        return reject(error, VERDICT_LAUNCH, "clEnqueueReadBuffer failed with OpenCL error %d",
                      code);
    return is_poisoned(bytes, GUARD) ||
           reject(error, VERDICT_WRONG, "it wrote %s of %s", side, name);
}

gboolean device_verify(GError **error) {
    if (!device.given)
        return TRUE;
    GHashTableIter each;
    g_hash_table_iter_init(&each, device.given);
    for (void *buffer; g_hash_table_iter_next(&each, &buffer, NULL);) {
        const Buffer *record = g_hash_table_lookup(device.buffers, buffer);
        if (record->guarded &&
            (!verify_guard(buffer, record->end, "past the end", record->name, error) ||
             (record->start && !verify_guard(buffer, record->start - GUARD, "before the start",
                                             record->name, error))))
            return FALSE;
    }
    return TRUE;
}
