/* Images over buffers, through which a kernel's reads go to the texture unit. */
#include "runtime/header/opencl/device.h"

enum {
    TUNED_CL_DEVICE_IMAGE2D_MAX_WIDTH = 0x1011,
    TUNED_CL_DEVICE_IMAGE2D_MAX_HEIGHT = 0x1012,
    TUNED_CL_RGBA = 0x10B5,
    TUNED_CL_UNSIGNED_INT32 = 0x10DC,
    TUNED_CL_MEM_OBJECT_IMAGE2D = 0x10F1,
    TUNED_CL_MEM_READ_ONLY = 4
};

struct _cl_mem *tuned_cl_image(tuned_ctx *ctx, struct _cl_mem *buffer, int64_t width,
                               int64_t height) {
    const tuned_cl *cl = ctx->cl;
    const tuned_cl_api *api = &cl->api;
    if ((uint64_t)width > tuned_cl_number(api, cl->device, TUNED_CL_DEVICE_IMAGE2D_MAX_WIDTH) ||
        (uint64_t)height > tuned_cl_number(api, cl->device, TUNED_CL_DEVICE_IMAGE2D_MAX_HEIGHT))
        return NULL;
    const uint32_t format[] = {TUNED_CL_RGBA, TUNED_CL_UNSIGNED_INT32};
    tuned_cl_image_desc description;
    memset(&description, 0, sizeof description);
    description.type = TUNED_CL_MEM_OBJECT_IMAGE2D;
    description.width = (size_t)width;
    description.height = (size_t)height;
    description.row_pitch = 16 * (size_t)width;
    description.buffer = buffer;

    /* A driver refuses if it lacks cl_khr_image2d_from_buffer, or wants another pitch. */
    int code = 0;
    tuned_cl_mem image =
        api->CreateImage(cl->context, TUNED_CL_MEM_READ_ONLY, format, &description, NULL, &code);
    return code ? NULL : image;
}
