/* What ggml loads: a registry with one accelerator. llama.cpp offers it each weight first, and the
 * CPU back end then computes with those that it took, through the extension. */
#include "buffer.h"
#include "extension.h"
#include "log.h"
#include "nodes.h"

#include <ctype.h>
#include <pthread.h>

#define NAME "Tuned"
#define SET_THREADS "ggml_backend_set_n_threads"

static struct ggml_backend_reg registry;
static struct ggml_backend_device device;
static ggml_backend_dev_t cpu;

static void join_cpu(void) {
    cpu = extension_start(buffer_packed_type());
}

/* This waits until it is needed, since a program may load the CPU back end after ours. */
static bool has_joined_cpu(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, join_cpu);
    return cpu != NULL;
}

/* ---- A back end, for programs that hand it graphs themselves. It passes them to a CPU one ---- */

static const char *backend_name(ggml_backend_t backend) {
    (void)backend;
    return NAME;
}

static void backend_free(ggml_backend_t backend) {
    ggml_backend_free(backend->context);
    free(backend);
}

static enum ggml_status backend_compute(ggml_backend_t backend, struct ggml_cgraph *graph) {
    return ggml_backend_graph_compute(backend->context, graph);
}

static void backend_set_threads(ggml_backend_t backend, int threads) {
    ((ggml_backend_set_n_threads_t)ggml_backend_reg_get_proc_address(cpu->reg, SET_THREADS))(
        backend->context, threads);
}

static ggml_backend_t backend_new(ggml_backend_dev_t owner, const char *parameters) {
    (void)parameters;
    static ggml_guid guid = {0x6b, 0x1d, 0x93, 0xe4, 0x27, 0x58, 0x4c, 0x0f,
                             0xa6, 0x3e, 0x71, 0xc2, 0x09, 0xbd, 0x85, 0xf0};
    ggml_backend_t backend = malloc(sizeof *backend);
    ggml_backend_t inner = backend && has_joined_cpu() ? ggml_backend_dev_init(cpu, NULL) : NULL;
    if (!inner) {
        free(backend);
        return NULL;
    }
    *backend = (struct ggml_backend){
        .guid = &guid,
        .iface = {.get_name = backend_name, .free = backend_free, .graph_compute = backend_compute},
        .device = owner,
        .context = inner};
    return backend;
}

/* ---- The device ---- */

static const char *device_name(ggml_backend_dev_t self) {
    (void)self;
    return NAME;
}

static const char *device_description(ggml_backend_dev_t self) {
    (void)self;
    return "Quantised matrix products baked by tune";
}

/* It has none of its own. */
static void device_memory(ggml_backend_dev_t self, size_t *unused, size_t *total) {
    (void)self;
    *unused = *total = 0;
}

static enum ggml_backend_dev_type device_type(ggml_backend_dev_t self) {
    (void)self;
    return GGML_BACKEND_DEVICE_TYPE_ACCEL;
}

static void device_properties(ggml_backend_dev_t self, struct ggml_backend_dev_props *properties) {
    *properties = (struct ggml_backend_dev_props){.name = NAME,
                                                  .description = device_description(self),
                                                  .type = device_type(self),
                                                  .caps = {.mmap_support = true}};
}

static ggml_backend_buffer_type_t device_buffer_type(ggml_backend_dev_t self) {
    (void)self;
    has_joined_cpu();
    return buffer_plain_type();
}

static bool device_supports_op(ggml_backend_dev_t self, const struct ggml_tensor *node) {
    (void)self;
    return ggml_op_is_empty(node->op) || (node_wants_packing(node) && has_joined_cpu());
}

/* Declining packed weights makes the scheduler leave their nodes in the CPU back end's graph. */
static bool device_supports_buffer(ggml_backend_dev_t self, ggml_backend_buffer_type_t type) {
    (void)self;
    return ggml_backend_buft_is_host(type);
}

/* ---- The registry ---- */

static const char *registry_name(ggml_backend_reg_t self) {
    (void)self;
    return NAME;
}

static size_t registry_device_count(ggml_backend_reg_t self) {
    (void)self;
    return 1;
}

static ggml_backend_dev_t registry_device(ggml_backend_reg_t self, size_t index) {
    (void)self;
    return index == 0 ? &device : NULL;
}

static void *registry_function(ggml_backend_reg_t self, const char *name) {
    (void)self;
    return strcmp(name, SET_THREADS) == 0 ? (void *)backend_set_threads : NULL;
}

/* ggml's private structures also change between releases that keep the interface's number. */
static bool is_same_ggml(void) {
    const char *running = ggml_version();
    const size_t length = strlen(BUILT_FOR_GGML);
    if (strncmp(running, BUILT_FOR_GGML, length) == 0 && !isdigit((unsigned char)running[length]))
        return true;
    LOG_ERROR("it was built for ggml " BUILT_FOR_GGML ", and this program has ggml %s. Build it "
              "again with -DGGML_SOURCE_DIR set to this program's ggml\n",
              running);
    return false;
}

static void start(void) {
    if (!is_same_ggml() || !matrix_start())
        return;
    LOG_INFO("it has kernels for %d of ggml's types\n", weights_start());
    buffer_start(&device);
    device = (struct ggml_backend_device){.iface = {.get_name = device_name,
                                                    .get_description = device_description,
                                                    .get_memory = device_memory,
                                                    .get_type = device_type,
                                                    .get_props = device_properties,
                                                    .init_backend = backend_new,
                                                    .get_buffer_type = device_buffer_type,
                                                    .supports_op = device_supports_op,
                                                    .supports_buft = device_supports_buffer},
                                          .reg = &registry};
    registry = (struct ggml_backend_reg){.api_version = GGML_BACKEND_API_VERSION,
                                         .iface = {.get_name = registry_name,
                                                   .get_device_count = registry_device_count,
                                                   .get_device = registry_device,
                                                   .get_proc_address = registry_function}};
}

__attribute__((visibility("default"))) ggml_backend_reg_t ggml_backend_init(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return registry.api_version ? &registry : NULL;
}
