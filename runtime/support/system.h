/* What this machine has: its processor and its OpenCL devices. */
#ifndef TUNED_SYSTEM_H
#define TUNED_SYSTEM_H

#include "fragment.h"

#define TUNED_TEXT_SIZE 256

/* Whether the processor and the kernel allow a feature, such as "avx512vnni" or "dotprod". */
TUNED_PRIVATE int tuned_cpu_has(const char *feature);

/* The name of feature `index` of those that tuned_cpu_has knows here, or NULL past the last. */
TUNED_PRIVATE const char *tuned_cpu_feature(int index);

/* Text that is the same on two machines only if they have the same model of processor. */
TUNED_PRIVATE void tuned_cpu_identity(char identity[TUNED_TEXT_SIZE]);

/* How many threads the affinity mask and the container's CPU quota allow. */
TUNED_PRIVATE int tuned_cpu_threads(void);

/* The tightest cgroup quota on this process in whole CPUs, or 0. `root` is "" outside tests. */
TUNED_PRIVATE int tuned_cpu_quota(const char *root);

struct _cl_device_id;

/* An OpenCL function from the process itself, else from the loader; NULL when there is none. */
TUNED_PRIVATE void *tuned_cl_symbol(const char *name);

/* Lists the devices of all platforms in order, passing over empty platforms. Returns how many. */
TUNED_PRIVATE int tuned_cl_devices(struct _cl_device_id **devices, int capacity);

/* Gives a context that has no device yet an OpenCL context and queue on this one. */
TUNED_PRIVATE int tuned_cl_attach(tuned_ctx *ctx, struct _cl_device_id *device);

#endif
