/* The part of OpenCL 1.2 that the support code calls, declared here so that it needs neither
 * OpenCL's headers to build nor its library to start. The types are those of CL/cl.h. */
#ifndef TUNED_OPENCL_H
#define TUNED_OPENCL_H

#include "runtime/header/os/system.h"

typedef struct _cl_platform_id *tuned_cl_platform_id;
typedef struct _cl_device_id *tuned_cl_device_id;
typedef struct _cl_context *tuned_cl_context;
typedef struct _cl_command_queue *tuned_cl_queue;
typedef struct _cl_mem *tuned_cl_mem;
typedef struct _cl_program *tuned_cl_program_id;
typedef struct _cl_kernel *tuned_cl_kernel_id;
typedef struct _cl_event *tuned_cl_event;
struct _cl_sampler;

enum {
    TUNED_CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
    TUNED_CL_OUT_OF_HOST_MEMORY = -6,
    TUNED_CL_PLATFORM_NAME = 0x0902,
    TUNED_CL_DEVICE_TYPE = 0x1000,
    TUNED_CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
    TUNED_CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
    TUNED_CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
    TUNED_CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
    TUNED_CL_DEVICE_NAME = 0x102B,
    TUNED_CL_DEVICE_VENDOR = 0x102C,
    TUNED_CL_DRIVER_VERSION = 0x102D,
    TUNED_CL_DEVICE_VERSION = 0x102F,
    TUNED_CL_DEVICE_PLATFORM = 0x1031,
    TUNED_CL_DEVICE_HOST_UNIFIED_MEMORY = 0x1035,
    TUNED_CL_CONTEXT_PLATFORM = 0x1084,
    TUNED_CL_QUEUE_CONTEXT = 0x1090,
    TUNED_CL_QUEUE_DEVICE = 0x1091,
    TUNED_CL_QUEUE_PROPERTIES = 0x1093,
    TUNED_CL_MEM_SIZE = 0x1102,
    TUNED_CL_MEM_CONTEXT = 0x1106,
    TUNED_CL_PROGRAM_DEVICES = 0x1163,
    TUNED_CL_PROGRAM_BINARY_SIZES = 0x1165,
    TUNED_CL_PROGRAM_BINARIES = 0x1166,
    TUNED_CL_PROGRAM_BUILD_LOG = 0x1183,
    TUNED_CL_KERNEL_LOCAL_MEM_SIZE = 0x11B2,
    TUNED_CL_DEVICE_SCHEDULING_CONTROLS_ARM = 0x41E4,
    TUNED_CL_KERNEL_WORKGROUP_BATCH_SIZE_ARM = 0x41E5,
    TUNED_CL_SCHEDULING_BATCH_SIZE = 1 << 1,
    TUNED_CL_SCHEDULING_REGISTERS = 1 << 4,
    TUNED_CL_DEVICE_TYPE_CPU = 2,
    TUNED_CL_QUEUE_OUT_OF_ORDER = 1,
    TUNED_CL_MEM_READ_WRITE = 1,
    TUNED_CL_MEM_ALLOC_HOST_PTR = 16,
    TUNED_CL_MAP_READ = 1,
    TUNED_CL_MAP_WRITE = 2,
    TUNED_CL_MAP_WRITE_INVALIDATE_REGION = 4
};

typedef struct tuned_cl_image_desc {
    uint32_t type;
    size_t width, height, depth, array_size, row_pitch, slice_pitch;
    uint32_t mip_levels, samples;
    tuned_cl_mem buffer;
} tuned_cl_image_desc;

#define TUNED_CL_INFO uint32_t, size_t, void *, size_t *
#define TUNED_CL_EVENTS uint32_t, const tuned_cl_event *, tuned_cl_event *

/* X(result, name without "cl", parameters...) */
#define TUNED_CL_FUNCTIONS(X)                                                                      \
    X(int, GetPlatformIDs, uint32_t, tuned_cl_platform_id *, uint32_t *)                           \
    X(int, GetPlatformInfo, tuned_cl_platform_id, TUNED_CL_INFO)                                   \
    X(int, GetDeviceIDs, tuned_cl_platform_id, uint64_t, uint32_t, tuned_cl_device_id *,           \
      uint32_t *)                                                                                  \
    X(int, GetDeviceInfo, tuned_cl_device_id, TUNED_CL_INFO)                                       \
    X(tuned_cl_context, CreateContext, const intptr_t *, uint32_t, const tuned_cl_device_id *,     \
      void (*)(const char *, const void *, size_t, void *), void *, int *)                         \
    X(int, RetainContext, tuned_cl_context)                                                        \
    X(int, ReleaseContext, tuned_cl_context)                                                       \
    X(tuned_cl_queue, CreateCommandQueue, tuned_cl_context, tuned_cl_device_id, uint64_t, int *)   \
    X(int, GetCommandQueueInfo, tuned_cl_queue, TUNED_CL_INFO)                                     \
    X(int, RetainCommandQueue, tuned_cl_queue)                                                     \
    X(int, ReleaseCommandQueue, tuned_cl_queue)                                                    \
    X(int, Flush, tuned_cl_queue)                                                                  \
    X(int, Finish, tuned_cl_queue)                                                                 \
    X(tuned_cl_mem, CreateBuffer, tuned_cl_context, uint64_t, size_t, void *, int *)               \
    X(tuned_cl_mem, CreateImage, tuned_cl_context, uint64_t, const uint32_t *,                     \
      const tuned_cl_image_desc *, void *, int *)                                                  \
    X(int, EnqueueCopyBufferToImage, tuned_cl_queue, tuned_cl_mem, tuned_cl_mem, size_t,           \
      const size_t *, const size_t *, TUNED_CL_EVENTS)                                             \
    X(int, EnqueueCopyImageToBuffer, tuned_cl_queue, tuned_cl_mem, tuned_cl_mem, const size_t *,   \
      const size_t *, size_t, TUNED_CL_EVENTS)                                                     \
    X(struct _cl_sampler *, CreateSampler, tuned_cl_context, uint32_t, uint32_t, uint32_t, int *)  \
    X(int, ReleaseSampler, struct _cl_sampler *)                                                   \
    X(int, GetMemObjectInfo, tuned_cl_mem, TUNED_CL_INFO)                                          \
    X(int, ReleaseMemObject, tuned_cl_mem)                                                         \
    X(int, EnqueueReadBuffer, tuned_cl_queue, tuned_cl_mem, uint32_t, size_t, size_t, void *,      \
      TUNED_CL_EVENTS)                                                                             \
    X(int, EnqueueWriteBuffer, tuned_cl_queue, tuned_cl_mem, uint32_t, size_t, size_t,             \
      const void *, TUNED_CL_EVENTS)                                                               \
    X(int, EnqueueCopyBuffer, tuned_cl_queue, tuned_cl_mem, tuned_cl_mem, size_t, size_t, size_t,  \
      TUNED_CL_EVENTS)                                                                             \
    X(int, EnqueueFillBuffer, tuned_cl_queue, tuned_cl_mem, const void *, size_t, size_t, size_t,  \
      TUNED_CL_EVENTS)                                                                             \
    X(void *, EnqueueMapBuffer, tuned_cl_queue, tuned_cl_mem, uint32_t, uint64_t, size_t, size_t,  \
      TUNED_CL_EVENTS, int *)                                                                      \
    X(int, EnqueueUnmapMemObject, tuned_cl_queue, tuned_cl_mem, void *, TUNED_CL_EVENTS)           \
    X(tuned_cl_program_id, CreateProgramWithSource, tuned_cl_context, uint32_t, const char **,     \
      const size_t *, int *)                                                                       \
    X(tuned_cl_program_id, CreateProgramWithBinary, tuned_cl_context, uint32_t,                    \
      const tuned_cl_device_id *, const size_t *, const unsigned char **, int *, int *)            \
    X(int, GetProgramInfo, tuned_cl_program_id, TUNED_CL_INFO)                                     \
    X(int, BuildProgram, tuned_cl_program_id, uint32_t, const tuned_cl_device_id *, const char *,  \
      void (*)(tuned_cl_program_id, void *), void *)                                               \
    X(int, GetProgramBuildInfo, tuned_cl_program_id, tuned_cl_device_id, TUNED_CL_INFO)            \
    X(int, RetainProgram, tuned_cl_program_id)                                                     \
    X(int, ReleaseProgram, tuned_cl_program_id)                                                    \
    X(tuned_cl_kernel_id, CreateKernel, tuned_cl_program_id, const char *, int *)                  \
    X(int, GetKernelWorkGroupInfo, tuned_cl_kernel_id, tuned_cl_device_id, TUNED_CL_INFO)          \
    X(int, SetKernelArg, tuned_cl_kernel_id, uint32_t, size_t, const void *)                       \
    X(int, ReleaseKernel, tuned_cl_kernel_id)                                                      \
    X(int, EnqueueNDRangeKernel, tuned_cl_queue, tuned_cl_kernel_id, uint32_t, const size_t *,     \
      const size_t *, const size_t *, TUNED_CL_EVENTS)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarators. */
#define TUNED_CL_POINTER(result, name, ...) result (*name)(__VA_ARGS__);

typedef struct tuned_cl_api {
    TUNED_CL_FUNCTIONS(TUNED_CL_POINTER)
    /* Of OpenCL 2.0, so NULL under an older loader. */
    int (*SetKernelExecInfo)(tuned_cl_kernel_id, uint32_t, size_t, const void *);
} tuned_cl_api;

/* Fills the table from the process itself, else from the loader. Returns whether it could. */
TUNED_PRIVATE int tuned_cl_load(tuned_cl_api *api);

/* Lists the devices of all platforms in order, passing over empty platforms. Returns how many. */
TUNED_PRIVATE int tuned_cl_devices(const tuned_cl_api *api, tuned_cl_device_id *devices,
                                   int capacity);

/* Numbers of 32 and 64 bits alike, on a little-endian host; 0 where the driver has no answer. */
TUNED_PRIVATE uint64_t tuned_cl_number(const tuned_cl_api *api, tuned_cl_device_id device,
                                       uint32_t name);

TUNED_PRIVATE int tuned_cl_is_processor(const tuned_cl_api *api, tuned_cl_device_id device);

/* The TUNED_CL_SCHEDULING_ bits of the controls that can be used. */
TUNED_PRIVATE uint64_t tuned_cl_scheduling(const tuned_cl_api *api, tuned_cl_device_id device);

/* Both give "" where the driver has no answer. */
TUNED_PRIVATE void tuned_cl_device_text(const tuned_cl_api *api, tuned_cl_device_id device,
                                        uint32_t name, char text[TUNED_TEXT_SIZE]);
TUNED_PRIVATE void tuned_cl_platform_name(const tuned_cl_api *api, tuned_cl_device_id device,
                                          char text[TUNED_TEXT_SIZE]);

#endif
