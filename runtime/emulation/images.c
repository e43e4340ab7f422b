/* cl_khr_image2d_from_buffer, for images that kernels only read: an ordinary image, which gets a
 * copy of the buffer before each launch that it is an argument of. */
#include "runtime/emulation/emulation.h"

enum { CL_INVALID_IMAGE_FORMAT_DESCRIPTOR = -39, PIXEL_BYTES = 16, PITCH_PIXELS = 64 };

static struct {
    tuned_cl_api real;
    GHashTable *descriptions; /* by image */
    GHashTable *arguments;    /* the images that were set since the last launch */
} images;

static gboolean fits_buffer(const tuned_cl_image_desc *description) {
    size_t size = 0;
    images.real.GetMemObjectInfo(description->buffer, TUNED_CL_MEM_SIZE, sizeof size, &size, NULL);
    return description->row_pitch == description->width * PIXEL_BYTES &&
           description->width % PITCH_PIXELS == 0 &&
           description->row_pitch * description->height <= size;
}

static tuned_cl_mem create_image(tuned_cl_context context, uint64_t flags, const uint32_t *format,
                                 const tuned_cl_image_desc *description, void *host, int *code) {
    if (!description->buffer)
        return images.real.CreateImage(context, flags, format, description, host, code);
    if (!fits_buffer(description)) {
        *code = CL_INVALID_IMAGE_FORMAT_DESCRIPTOR;
        return NULL;
    }
    const tuned_cl_image_desc own = {
        .type = description->type, .width = description->width, .height = description->height};
    tuned_cl_mem image = images.real.CreateImage(context, flags, format, &own, host, code);
    if (image)
        g_hash_table_insert(images.descriptions, image, g_memdup2(description, sizeof own));
    return image;
}

static int release(tuned_cl_mem object) {
    g_hash_table_remove(images.descriptions, object);
    g_hash_table_remove(images.arguments, object);
    return images.real.ReleaseMemObject(object);
}

static int set_argument(tuned_cl_kernel_id kernel, uint32_t index, size_t size, const void *value) {
    tuned_cl_mem object = NULL;
    if (value && size == sizeof object)
        memcpy(&object, value, sizeof object);
    if (g_hash_table_contains(images.descriptions, object))
        g_hash_table_add(images.arguments, object);
    return images.real.SetKernelArg(kernel, index, size, value);
}

static int launch(tuned_cl_queue queue, tuned_cl_kernel_id kernel, uint32_t rank,
                  const size_t *offset, const size_t *size, const size_t *group,
                  uint32_t wait_count, const tuned_cl_event *waits, tuned_cl_event *event) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, images.arguments);
    for (void *image; g_hash_table_iter_next(&each, &image, NULL);
         g_hash_table_iter_remove(&each)) {
        const tuned_cl_image_desc *description = g_hash_table_lookup(images.descriptions, image);
        const size_t origin[3] = {0}, region[3] = {description->width, description->height, 1};
        const int code = images.real.EnqueueCopyBufferToImage(queue, description->buffer, image, 0,
                                                              origin, region, 0, NULL, NULL);
        if (code)
            return code;
    }
    return images.real.EnqueueNDRangeKernel(queue, kernel, rank, offset, size, group, wait_count,
                                            waits, event);
}

void emulation_install_images(tuned_cl_api *api) {
    images.real = *api;
    images.descriptions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    images.arguments = g_hash_table_new(NULL, NULL);
    api->CreateImage = create_image;
    api->ReleaseMemObject = release;
    api->SetKernelArg = set_argument;
    api->EnqueueNDRangeKernel = launch;
}
