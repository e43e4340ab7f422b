#include "extension.h"

#include "ggml-cpu/traits.h"
#include "log.h"

#include <dlfcn.h>

extern "C" {
#include "nodes.h"
}

/* The CPU back end may be a plug-in, which nothing can link to. */
ggml::cpu::tensor_traits::~tensor_traits() = default;
ggml::cpu::extra_buffer_type::~extra_buffer_type() = default;

namespace {

/* ggml shows it every node: once when it plans a graph, and then on each of its threads. */
struct Extension : ggml::cpu::extra_buffer_type, ggml::cpu::tensor_traits {
    void (*barrier)(ggml_threadpool *) = nullptr;

    bool supports_op(ggml_backend_dev_t cpu, const ggml_tensor *node) override {
        return node_suits_cpu(cpu, node);
    }

    ggml::cpu::tensor_traits *get_tensor_traits(const ggml_tensor *) override {
        return this;
    }

    bool work_size(int, const ggml_tensor *node, size_t &size) override {
        if (!node_plan(const_cast<ggml_tensor *>(node)))
            return false;
        size = TEAM_SHARED_BYTES;
        return true;
    }

    bool compute_forward(ggml_compute_params *params, ggml_tensor *node) override {
        const Team team = {params->ith, params->nth, params->wdata, barrier, params->threadpool};
        return node_compute(&team, node);
    }
};

void *find_beside(ggml_backend_dev_t device, const char *symbol) {
    Dl_info place;
    void *library = dladdr(reinterpret_cast<void *>(device->iface.get_name), &place)
                        ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : nullptr;
    return dlsym(library ? library : RTLD_DEFAULT, symbol);
}

} // namespace

ggml_backend_dev_t extension_start(ggml_backend_buffer_type_t type) {
    ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
    if (!cpu) {
        LOG_ERROR("it needs ggml's CPU back end, which is not loaded\n");
        return nullptr;
    }
    const auto extensions = reinterpret_cast<decltype(&ggml_backend_cpu_get_extra_buffer_types)>(
        find_beside(cpu, "_Z39ggml_backend_cpu_get_extra_buffer_typesv"));
    const auto barrier =
        reinterpret_cast<decltype(&ggml_barrier)>(find_beside(cpu, "ggml_barrier"));
    if (!extensions || !barrier) {
        LOG_ERROR("ggml's CPU back end hides its extra buffer types. Build llama.cpp with shared "
                  "libraries, and without -fvisibility=hidden\n");
        return nullptr;
    }
    static auto *const extension = new Extension; /* threads may still compute at exit */
    extension->barrier = barrier;
    type->context = static_cast<ggml::cpu::extra_buffer_type *>(extension);
    extensions().push_back(type);
    return cpu;
}
