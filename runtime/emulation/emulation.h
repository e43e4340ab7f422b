/* GPUs' OpenCL extensions, in plain OpenCL C, for devices that lack them. Results are the
 * same and speed is not. `tune check` and the tests' driver both use this. */
#ifndef RUNTIME_EMULATION_EMULATION_H
#define RUNTIME_EMULATION_EMULATION_H

#include "runtime/header/opencl/opencl.h"

#include <glib.h>

enum { EMULATED_SUBGROUP_SIZE = 16, EMULATED_MAX_GROUP = 1024 };

/* Wraps entries of `api`, once in a process, so that programs may use these extensions. Those that
 * worker_emulates does not know are passed over. Launches may have up to two dimensions. */
void emulation_install(tuned_cl_api *api, const char *const *features);

/* ---- images.c ---- */

/* The part of emulation_install that makes images over buffers. */
void emulation_install_images(tuned_cl_api *api);

/* ---- text.c ---- */

/* The text of NAME.cl in this folder, or NULL if there is none. */
const char *emulation_text(const char *name);

/* ---- rewrite.c ---- */

/* Sub-group functions trade values through local memory, which only a kernel can declare. This
 * declares it in each kernel that needs it and hands it down to the functions that do. `kernels`
 * gets those kernels' names, each with whether it also synchronises its whole work-group. */
char *emulation_rewrite(const char *source, GHashTable *kernels);

#endif
