/* A program of its own, which `tune inspect` compiles and runs to build OpenCL C with Rusticl.
 *
 * For N from 0, it builds each N.cl that has no N.log yet, with the options in N.options. What the
 * driver prints meanwhile goes to N.log. Then it writes N.built, with the number of kernels, or
 * N.refused, with the build log. The file `driver` gets the driver's version and the device. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* From CL/cl.h, which need not be installed. */
enum {
    PLATFORM_NAME = 0x0902,
    DEVICE_TYPE_GPU = 4,
    DEVICE_NAME = 0x102B,
    DRIVER_VERSION = 0x102D,
    PROGRAM_BUILD_LOG = 0x1183
};

enum { MAX_PLATFORMS = 16, SECONDS_PER_PROGRAM = 300, TEXT_SIZE = 256 };

static void *loader;

#define CL(result, name, ...) ((result(*)(__VA_ARGS__))dlsym(loader, "cl" #name))
#define INFO uint32_t, size_t, void *, size_t *

#ifdef OVER_SHIM
/* Rusticl uploads a kernel's constant data as it builds, and waits on a fence, which Panfrost makes
 * through this function of libdrm. The shim answers with no file, and Rusticl then aborts. */
int drmSyncobjExportSyncFile(int device, uint32_t handle, int *file) {
    (void)device, (void)handle;
    *file = open("/dev/null", O_RDONLY);
    return *file < 0 ? -1 : 0;
}
#endif

static void die(const char *problem) {
    fprintf(stderr, "%s\n", problem);
    exit(1);
}

static const char *file_name(int index, const char *kind) {
    static char name[TEXT_SIZE];
    snprintf(name, sizeof name, "%d.%s", index, kind);
    return name;
}

static char *read_file(const char *name) {
    FILE *file = fopen(name, "r");
    char *text = NULL;
    size_t size = 0;
    if (!file)
        die("cannot read a program");
    const ssize_t length = getdelim(&text, &size, '\0', file);
    fclose(file);
    if (length > 0)
        return text;
    free(text);
    return strdup("");
}

static void write_file(const char *name, const char *text) {
    FILE *file = fopen(name, "w");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        die("cannot write a result");
}

static void *find_device(void) {
    void *platforms[MAX_PLATFORMS], *device;
    uint32_t count = 0;
    CL(int, GetPlatformIDs, uint32_t, void **, uint32_t *)(MAX_PLATFORMS, platforms, &count);
    for (uint32_t i = 0; i < count && i < MAX_PLATFORMS; i++) {
        char name[TEXT_SIZE] = "";
        CL(int, GetPlatformInfo, void *, INFO)
        (platforms[i], PLATFORM_NAME, sizeof name, name, NULL);
        if (strcmp(name, "rusticl") == 0 &&
            CL(int, GetDeviceIDs, void *, uint64_t, uint32_t, void **,
               uint32_t *)(platforms[i], DEVICE_TYPE_GPU, 1, &device, NULL) == 0)
            return device;
    }
    die("Rusticl lists no GPU");
    return NULL;
}

static void describe(void *device) {
    char version[TEXT_SIZE] = "", name[TEXT_SIZE] = "", both[3 * TEXT_SIZE];
    CL(int, GetDeviceInfo, void *, INFO)(device, DRIVER_VERSION, sizeof version, version, NULL);
    CL(int, GetDeviceInfo, void *, INFO)(device, DEVICE_NAME, sizeof name, name, NULL);
    snprintf(both, sizeof both, "%s for %s", version, name);
    write_file("driver", both);
}

static void build(void *context, void *device, int index) {
    static char text[1 << 16];
    char *source = read_file(file_name(index, "cl")),
         *options = read_file(file_name(index, "options"));
    void *program = CL(void *, CreateProgramWithSource, void *, uint32_t, char **, size_t *,
                       int *)(context, 1, &source, NULL, NULL);
    int code = CL(int, BuildProgram, void *, uint32_t, void **, char *, void *,
                  void *)(program, 1, &device, options, NULL, NULL);
    uint32_t kernels = 0;
    if (code == 0)
        code = CL(int, CreateKernelsInProgram, void *, uint32_t, void **,
                  uint32_t *)(program, 0, NULL, &kernels);
    if (code == 0) {
        snprintf(text, sizeof text, "%u", kernels);
    } else {
        const size_t used = (size_t)snprintf(text, sizeof text, "OpenCL error %d\n", code);
        CL(int, GetProgramBuildInfo, void *, void *, INFO)
        (program, device, PROGRAM_BUILD_LOG, sizeof text - used, text + used, NULL);
    }
    fflush(NULL);
    write_file(file_name(index, code ? "refused" : "built"), text);
    CL(int, ReleaseProgram, void *)(program);
    free(source);
    free(options);
}

int main(void) {
    /* Mesa prints a word at a time, to both, and their lines must stay in order. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (!(loader = dlopen("libOpenCL.so.1", RTLD_NOW)))
        die(dlerror());
    void *device = find_device();
    void *context = CL(void *, CreateContext, void *, uint32_t, void **, void *, void *,
                       int *)(NULL, 1, &device, NULL, NULL, NULL);
    if (!context)
        die("Rusticl gives no context");
    describe(device);
    for (int index = 0; access(file_name(index, "cl"), F_OK) == 0; index++) {
        const int log = open(file_name(index, "log"), O_WRONLY | O_CREAT | O_EXCL, 0600);
        if (log < 0)
            continue;
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        close(log);
        alarm(SECONDS_PER_PROGRAM);
        build(context, device, index);
    }
    /* Drivers have crashed in their exit handlers. */
    _exit(0);
}
