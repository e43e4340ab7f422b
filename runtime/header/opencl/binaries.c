/* Program binaries in the context's cache folder. Drivers crash on damaged ones, so a file opens
 * with a checksum of its key and its bytes. That also refuses a file that is cut, or was made for
 * another key, and so nothing needs to be synced. */
#include "runtime/header/opencl/device.h"

#define TUNED_MAX_BINARY ((long)1 << 28)

/* FNV-1a. */
static uint64_t tuned_hash(uint64_t hash, const void *bytes, size_t count) {
    for (size_t index = 0; index < count; index++)
        hash = (hash ^ ((const unsigned char *)bytes)[index]) * 0x100000001b3u;
    return hash;
}

static uint64_t tuned_hash_text(uint64_t hash, const char *text) {
    return tuned_hash(hash, text, strlen(text) + 1);
}

uint64_t tuned_cl_binary_key(const tuned_cl *cl, const tuned_cl_program *source,
                             const char *options) {
    /* libmali names its build in the device's version, and Mesa in the driver's. */
    static const uint32_t names[] = {TUNED_CL_DEVICE_NAME, TUNED_CL_DEVICE_VERSION,
                                     TUNED_CL_DRIVER_VERSION};
    char text[TUNED_TEXT_SIZE];
    tuned_cl_platform_name(&cl->api, cl->device, text);
    uint64_t key = tuned_hash_text(0xcbf29ce484222325u, text);
    for (size_t index = 0; index < sizeof names / sizeof *names; index++) {
        tuned_cl_device_text(&cl->api, cl->device, names[index], text);
        key = tuned_hash_text(key, text);
    }
    for (int line = 0; line < source->line_count; line++)
        key = tuned_hash_text(key, source->lines[line]);
    return tuned_hash_text(tuned_hash(key, &source->id, sizeof source->id), options);
}

static void tuned_binary_path(const tuned_ctx *ctx, uint64_t key, char path[TUNED_PATH_SIZE]) {
    snprintf(path, TUNED_PATH_SIZE, "%s/%016llx.clbin", ctx->shared->cache_folder,
             (unsigned long long)key);
}

/* A block of *size bytes that have passed the checksum, or NULL. */
static unsigned char *tuned_read_binary(tuned_ctx *ctx, uint64_t key, size_t *size) {
    char path[TUNED_PATH_SIZE];
    tuned_binary_path(ctx, key, path);
    FILE *file = fopen(path, "rb" TUNED_UNINHERITED);
    if (!file)
        return NULL;
    uint64_t checksum = 0;
    const long length = fseek(file, 0, SEEK_END) ? 0 : ftell(file) - (long)sizeof checksum;
    unsigned char *bytes = NULL;
    *size = (size_t)length;
    if (length > 0 && length <= TUNED_MAX_BINARY && !fseek(file, 0, SEEK_SET) &&
        fread(&checksum, sizeof checksum, 1, file))
        bytes = (unsigned char *)tuned_alloc(ctx, *size);
    if (bytes && (!fread(bytes, *size, 1, file) || tuned_hash(key, bytes, *size) != checksum)) {
        tuned_dealloc(ctx, bytes);
        bytes = NULL;
    }
    fclose(file);
    return bytes;
}

/* Others see the old file or the whole new one. Returns whether it could. */
static int tuned_write_binary(tuned_ctx *ctx, uint64_t key, const void *bytes, size_t size) {
    char path[TUNED_PATH_SIZE], draft[TUNED_PATH_SIZE + 8];
    tuned_binary_path(ctx, key, path);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    tuned_make_folder(ctx->shared->cache_folder);
    FILE *file = tuned_open_draft(draft);
    if (!file)
        return 0;
    const uint64_t checksum = tuned_hash(key, bytes, size);
    const int is_whole =
        fwrite(&checksum, sizeof checksum, 1, file) && fwrite(bytes, size, 1, file);
    if (!fclose(file) && is_whole && tuned_move_file(draft, path))
        return 1;
    remove(draft);
    return 0;
}

tuned_cl_program_id tuned_cl_load_binary(tuned_ctx *ctx, uint64_t key, const char *options) {
    const tuned_cl *cl = ctx->cl;
    size_t size = 0;
    unsigned char *bytes = ctx->shared->cache_folder ? tuned_read_binary(ctx, key, &size) : NULL;
    if (!bytes)
        return NULL;
    const unsigned char *binary = bytes;
    int code = 0;
    tuned_cl_program_id program =
        cl->api.CreateProgramWithBinary(cl->context, 1, &cl->device, &size, &binary, NULL, &code);
    tuned_dealloc(ctx, bytes);
    if (code)
        return NULL;
    if (!cl->api.BuildProgram(program, 1, &cl->device, options, NULL, NULL))
        return program;
    cl->api.ReleaseProgram(program);
    return NULL;
}

void tuned_cl_save_binary(tuned_ctx *ctx, uint64_t key, tuned_cl_program_id program) {
    /* A program has a place for each device of its context, which may be the caller's. */
    enum { TUNED_MAX_DEVICES = 16 };
    const tuned_cl *cl = ctx->cl;
    tuned_cl_device_id devices[TUNED_MAX_DEVICES] = {NULL};
    size_t sizes[TUNED_MAX_DEVICES] = {0}, used = 0;
    void *binaries[TUNED_MAX_DEVICES] = {NULL};
    if (!ctx->shared->cache_folder ||
        cl->api.GetProgramInfo(program, TUNED_CL_PROGRAM_DEVICES, sizeof devices, devices, &used))
        return;
    const size_t count = used / sizeof *devices;
    size_t own = 0;
    while (own < count && devices[own] != cl->device)
        own++;
    if (own == count ||
        cl->api.GetProgramInfo(program, TUNED_CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes,
                               NULL) ||
        !sizes[own] || !(binaries[own] = tuned_alloc(ctx, sizes[own])))
        return;
    if (!cl->api.GetProgramInfo(program, TUNED_CL_PROGRAM_BINARIES, count * sizeof *binaries,
                                binaries, NULL) &&
        !tuned_write_binary(ctx, key, binaries[own], sizes[own]))
        tuned_explain(ctx, "cannot write to the cache folder %s", ctx->shared->cache_folder);
    tuned_dealloc(ctx, binaries[own]);
}
