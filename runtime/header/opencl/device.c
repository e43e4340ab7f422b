/* Finding OpenCL, opening a device, and its buffers. */
#include "runtime/header/opencl/device.h"

#ifdef TUNED_NO_OPENCL

int tuned_cl_load(tuned_cl_api *api) {
    (void)api;
    return 0;
}

#define TUNED_CL_ABSENT "this header has no OpenCL target, or was built with TUNED_NO_OPENCL"

#else

static int tuned_cl_find(const char *name, void *pointer) {
    void *function = tuned_opencl_function(name);
    memcpy(pointer, &function, sizeof function);
    return function != NULL;
}

#define TUNED_CL_FIND(result, name, ...) found = found && tuned_cl_find("cl" #name, &api->name);

int tuned_cl_load(tuned_cl_api *api) {
    int found = 1;
    TUNED_CL_FUNCTIONS(TUNED_CL_FIND)
    if (found)
        tuned_cl_find("clSetKernelExecInfo", &api->SetKernelExecInfo);
    return found;
}

#define TUNED_CL_ABSENT "there is no OpenCL 1.2 library (" TUNED_CL_LIBRARY ")"

#endif

int tuned_cl_prepare_api(tuned_ctx *ctx) {
    if (!tuned_claim_driver())
        return TUNED_FAIL(ctx, TUNED_ERROR_NO_TARGET, TUNED_DRIVER_LOST);
    return tuned_cl_load(&ctx->cl->api) ? TUNED_OK
                                        : TUNED_FAIL(ctx, TUNED_ERROR_NO_TARGET, TUNED_CL_ABSENT);
}

int tuned_cl_devices(const tuned_cl_api *api, tuned_cl_device_id *devices, int capacity) {
    enum { TUNED_MAX_PLATFORMS = 16 };
    tuned_cl_platform_id platforms[TUNED_MAX_PLATFORMS];
    uint32_t platform_count = 0;
    int count = 0;
    if (api->GetPlatformIDs(TUNED_MAX_PLATFORMS, platforms, &platform_count))
        return 0;
    for (int index = 0; index < tuned_min(platform_count, TUNED_MAX_PLATFORMS) && count < capacity;
         index++) {
        uint32_t found = 0;
        if (!api->GetDeviceIDs(platforms[index], UINT32_MAX, (uint32_t)(capacity - count),
                               devices + count, &found))
            count += (int)tuned_min(found, capacity - count);
    }
    return count;
}

int tuned_cl_status(tuned_ctx *ctx, const char *function, int code) {
    if (!code)
        return TUNED_OK;
    ctx->cl->counter_is_zero = 0;
    tuned_explain(ctx, "%s failed with OpenCL error %d", function, code);
    return code == TUNED_CL_MEM_OBJECT_ALLOCATION_FAILURE || code == TUNED_CL_OUT_OF_HOST_MEMORY
               ? TUNED_ERROR_MEMORY
               : TUNED_ERROR_LAUNCH;
}

uint64_t tuned_cl_number(const tuned_cl_api *api, tuned_cl_device_id device, uint32_t name) {
    uint64_t value = 0;
    return api->GetDeviceInfo(device, name, sizeof value, &value, NULL) ? 0 : value;
}

static tuned_cl_platform_id tuned_cl_platform(const tuned_cl_api *api, tuned_cl_device_id device) {
    return (tuned_cl_platform_id)(uintptr_t)tuned_cl_number(api, device, TUNED_CL_DEVICE_PLATFORM);
}

void tuned_cl_device_text(const tuned_cl_api *api, tuned_cl_device_id device, uint32_t name,
                          char text[TUNED_TEXT_SIZE]) {
    if (api->GetDeviceInfo(device, name, TUNED_TEXT_SIZE, text, NULL))
        text[0] = '\0';
}

void tuned_cl_platform_name(const tuned_cl_api *api, tuned_cl_device_id device,
                            char text[TUNED_TEXT_SIZE]) {
    tuned_cl_platform_id platform = tuned_cl_platform(api, device);
    if (!platform ||
        api->GetPlatformInfo(platform, TUNED_CL_PLATFORM_NAME, TUNED_TEXT_SIZE, text, NULL))
        text[0] = '\0';
}

int tuned_cl_is_processor(const tuned_cl_api *api, tuned_cl_device_id device) {
    return (tuned_cl_number(api, device, TUNED_CL_DEVICE_TYPE) & TUNED_CL_DEVICE_TYPE_CPU) != 0;
}

static int tuned_cl_is_arms(const tuned_cl_api *api, tuned_cl_device_id device) {
    char platform[TUNED_TEXT_SIZE];
    tuned_cl_platform_name(api, device, platform);
    return strcmp(platform, "ARM Platform") == 0;
}

uint64_t tuned_cl_scheduling(const tuned_cl_api *api, tuned_cl_device_id device) {
    /* Other drivers may log the query as an error. */
    if (!tuned_cl_is_arms(api, device))
        return 0;
    const uint64_t usable = TUNED_CL_SCHEDULING_REGISTERS |
                            (api->SetKernelExecInfo ? TUNED_CL_SCHEDULING_BATCH_SIZE : 0);
    return tuned_cl_number(api, device, TUNED_CL_DEVICE_SCHEDULING_CONTROLS_ARM) & usable;
}

static void tuned_cl_read_limits(tuned_cl *cl) {
    const tuned_cl_api *api = &cl->api;
    tuned_cl_device_id device = cl->device;
    tuned_cl_limits *limits = &cl->limits;
    limits->compute_units =
        tuned_max(1, (int64_t)tuned_cl_number(api, device, TUNED_CL_DEVICE_MAX_COMPUTE_UNITS));
    limits->max_group = (int64_t)tuned_cl_number(api, device, TUNED_CL_DEVICE_MAX_WORK_GROUP_SIZE);
    limits->local_memory = (int64_t)tuned_cl_number(api, device, TUNED_CL_DEVICE_LOCAL_MEM_SIZE);
    limits->max_alloc = (int64_t)tuned_cl_number(api, device, TUNED_CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    limits->shared_memory = tuned_cl_number(api, device, TUNED_CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
    cl->scheduling = tuned_cl_scheduling(api, device);

    /* About 0.2 s: for an integrated GPU's core at a twentieth of a Mali-G610's peak, and for a
     * discrete one's at a fifth of a Hopper's. No watchdog times a CPU. */
    const double per_unit = tuned_cl_is_processor(api, device) ? 1e15
                            : limits->shared_memory            ? 5e8
                                                               : 1e10;
    limits->launch_work = per_unit * (double)limits->compute_units;

    /* Arm's driver has crashed with many kernels queued. */
    cl->queue_depth = tuned_cl_is_arms(api, device) ? 32 : 0;
}

int tuned_cl_attach(tuned_ctx *ctx, tuned_cl_device_id device) {
    tuned_cl *cl = ctx->cl;
    int code = tuned_cl_prepare_api(ctx);
    if (code)
        return code;
    const intptr_t properties[] = {TUNED_CL_CONTEXT_PLATFORM,
                                   (intptr_t)tuned_cl_platform(&cl->api, device), 0};
    tuned_cl_context context = cl->api.CreateContext(properties, 1, &device, NULL, NULL, &code);
    if (code)
        return tuned_cl_status(ctx, "clCreateContext", code);
    tuned_cl_queue queue = cl->api.CreateCommandQueue(context, device, 0, &code);
    if (code) {
        cl->api.ReleaseContext(context);
        return tuned_cl_status(ctx, "clCreateCommandQueue", code);
    }
    cl->device = device;
    cl->context = context;
    cl->queue = queue;
    tuned_cl_read_limits(cl);
    return TUNED_OK;
}

int tuned_cl_adopt(tuned_ctx *ctx, tuned_cl_queue queue) {
    tuned_cl *cl = ctx->cl;
    const int status = tuned_cl_prepare_api(ctx);
    if (status)
        return status;
    const tuned_cl_api *api = &cl->api;
    uint64_t properties = 0;
    if (api->GetCommandQueueInfo(queue, TUNED_CL_QUEUE_CONTEXT, sizeof cl->context, &cl->context,
                                 NULL) ||
        api->GetCommandQueueInfo(queue, TUNED_CL_QUEUE_DEVICE, sizeof cl->device, &cl->device,
                                 NULL) ||
        api->GetCommandQueueInfo(queue, TUNED_CL_QUEUE_PROPERTIES, sizeof properties, &properties,
                                 NULL) ||
        properties & TUNED_CL_QUEUE_OUT_OF_ORDER)
        return TUNED_FAIL(ctx, TUNED_ERROR_ARGUMENT, "the queue must be a valid in-order queue");
    api->RetainContext(cl->context);
    api->RetainCommandQueue(queue);
    cl->queue = queue;
    tuned_cl_read_limits(cl);
    return TUNED_OK;
}

void tuned_cl_detach(tuned_ctx *ctx) {
    tuned_cl *cl = ctx->cl;
    if (!cl->queue)
        return;
    if (cl->pinned_data)
        tuned_cl_unmap(ctx, cl->pinned, cl->pinned_data);
    tuned_cl_wait(ctx);
    tuned_cl_dealloc(ctx, cl->pinned);
    tuned_cl_drop_buffers(ctx);
    tuned_cl_drop_kernels(ctx);
    cl->api.ReleaseCommandQueue(cl->queue);
    cl->api.ReleaseContext(cl->context);
    memset(cl, 0, sizeof *cl);
}

void tuned_cl_abandon(tuned_ctx *ctx) {
    memset(ctx->cl, 0, sizeof *ctx->cl);
}

const tuned_cl_limits *tuned_cl_device(const tuned_ctx *ctx) {
    return &ctx->cl->limits;
}

int tuned_cl_create_buffer(tuned_ctx *ctx, size_t bytes, int in_host_memory, tuned_cl_mem *buffer) {
    tuned_cl *cl = ctx->cl;
    const int flags = TUNED_CL_MEM_READ_WRITE | (in_host_memory ? TUNED_CL_MEM_ALLOC_HOST_PTR : 0);
    int code = 0;
    __atomic_fetch_add(&ctx->shared->allocations, 1, __ATOMIC_RELAXED);
    ctx->device_buffers++;
    *buffer = cl->api.CreateBuffer(cl->context, (uint64_t)flags, bytes ? bytes : 1, NULL, &code);
    if (code)
        *buffer = NULL;
    return tuned_cl_status(ctx, "clCreateBuffer", code);
}

int tuned_cl_alloc(tuned_ctx *ctx, size_t bytes, struct _cl_mem **buffer) {
    const tuned_cl_limits *limits = &ctx->cl->limits;
    *buffer = NULL;
    if (bytes > (uint64_t)limits->max_alloc)
        return TUNED_FAIL(ctx, TUNED_ERROR_MEMORY,
                          "%zu bytes exceed the device's largest buffer of %lld", bytes,
                          (long long)limits->max_alloc);
    return tuned_cl_create_buffer(ctx, bytes, limits->shared_memory, buffer);
}

void tuned_cl_dealloc(tuned_ctx *ctx, struct _cl_mem *buffer) {
    if (buffer && !tuned_driver_is_lost())
        ctx->cl->api.ReleaseMemObject(buffer);
}

int tuned_cl_grow(tuned_ctx *ctx, tuned_cl_block *block, size_t bytes) {
    if (block->buffer && bytes <= block->bytes)
        return TUNED_OK;
    tuned_cl_dealloc(ctx, block->buffer);
    block->bytes = bytes;
    return tuned_cl_alloc(ctx, bytes, &block->buffer);
}

int tuned_cl_set_bytes(tuned_ctx *ctx, tuned_cl_mem buffer, size_t bytes, uint32_t word) {
    const int code = ctx->cl->api.EnqueueFillBuffer(ctx->cl->queue, buffer, &word,
                                                    bytes % 4 ? 1 : 4, 0, bytes, 0, NULL, NULL);
    return tuned_cl_status(ctx, "clEnqueueFillBuffer", code);
}

int tuned_cl_scratch(tuned_ctx *ctx, size_t bytes, struct _cl_mem **buffer) {
    const int status = tuned_cl_grow(ctx, &ctx->cl->scratch, bytes);
    *buffer = ctx->cl->scratch.buffer;
    return status;
}

int tuned_cl_counter(tuned_ctx *ctx, struct _cl_mem **buffer) {
    tuned_cl *cl = ctx->cl;
    int status = tuned_cl_grow(ctx, &cl->counter, sizeof(uint32_t));
    if (!status && !cl->counter_is_zero)
        status = tuned_cl_set_bytes(ctx, cl->counter.buffer, sizeof(uint32_t), 0);
    cl->counter_is_zero = !status;
    *buffer = cl->counter.buffer;
    return status;
}

void tuned_cl_drop_buffers(tuned_ctx *ctx) {
    tuned_cl *cl = ctx->cl;
    tuned_cl_dealloc(ctx, cl->scratch.buffer);
    tuned_cl_dealloc(ctx, cl->counter.buffer);
    cl->scratch.buffer = cl->counter.buffer = NULL;
    cl->counter_is_zero = 0;
    tuned_cl_drop_spares(ctx);
    for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        tuned_cl_dealloc(ctx, cl->staging[index].buffer);
        cl->staging[index].buffer = NULL;
    }
}

int tuned_cl_holds(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, size_t bytes) {
    const tuned_cl *cl = ctx->cl;
    tuned_cl_context context = NULL;
    size_t size = 0;
    return cl->queue &&
           !cl->api.GetMemObjectInfo(buffer, TUNED_CL_MEM_CONTEXT, sizeof context, &context,
                                     NULL) &&
           !cl->api.GetMemObjectInfo(buffer, TUNED_CL_MEM_SIZE, sizeof size, &size, NULL) &&
           context == cl->context && offset <= size && bytes <= size - offset;
}
