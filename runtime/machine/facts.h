/* What is known of machines and devices. Texts are interned, so equal ones are the same pointer. */
#ifndef RUNTIME_MACHINE_FACTS_H
#define RUNTIME_MACHINE_FACTS_H

#include <glib.h>
#include <jansson.h>

enum { MAX_FEATURES = 511 };
#define NVIDIA_ATTRIBUTES "cl_nv_device_attribute_query"

typedef struct {
    const char *name;    /* unlike that of another board from the same image */
    const char *boot_id; /* changes with each reboot */
    const char *arch;
} Machine;

typedef struct {
    json_t *json; /* borrowed, if they were decoded: all of them, for the generator and the store */
    gboolean is_opencl;
    const char *backend, *name, *vendor;
    const char *features[MAX_FEATURES + 1]; /* ended by NULL */
    long long memory;
    int threads; /* of the processor; the rest is of OpenCL devices */
    int index;
    const char *platform, *version, *driver;
    gboolean is_gpu, is_cpu, shared_memory, fp64;
    gboolean register_allocation, group_batching; /* Arm's scheduling controls */
    long long compute_units, max_group, local_memory, max_alloc;
    gint64 compute_capability; /* known with NVIDIA_ATTRIBUTES */
    gboolean was_tried;        /* features that fail a trial are left out, and the next is known */
    gint64 subgroup_size;
} Facts;

/* How the problems of worker_devices open, which tells their kinds apart. */
#define LISTING_FAILED "listing OpenCL devices failed: "
#define LISTING_NO_LOADER "there is no OpenCL library (libOpenCL.so.1)"
#define LISTING_BAD_FEATURE "an extension is listed but fails a trial, and will not be used: "
#define LISTING_NAMELESS "an OpenCL device does not give its name"

static inline const char *facts_type(const Facts *facts) {
    return facts->is_cpu ? "cpu" : facts->is_gpu ? "gpu" : "other";
}

/* libmali has no disk cache, so its builds pass between processes as program binaries. */
static inline gboolean facts_need_binaries(const Facts *facts) {
    return g_strcmp0(facts->platform, "ARM Platform") == 0;
}

static inline gboolean facts_are_simulated(const Facts *facts) {
    return g_strcmp0(facts->platform, "Oclgrind") == 0;
}

typedef struct {
    GArray *devices;     /* Facts */
    GPtrArray *problems; /* texts */
} Listing;

static inline Listing listing_empty(void) {
    return (Listing){g_array_new(FALSE, FALSE, sizeof(Facts)),
                     g_ptr_array_new_with_free_func(g_free)};
}

static inline void listing_clear(Listing *listing) {
    g_array_unref(listing->devices);
    g_ptr_array_unref(listing->problems);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Listing, listing_clear)

#endif
