/* Reads what Mesa prints about the code that it makes for a Mali of the Valhall family. */
#ifndef TUNER_INSPECT_VALHALL_H
#define TUNER_INSPECT_VALHALL_H

#include "tuner/inspect/kernel.h"

/* The kernels (Kernel *) in the output of BIFROST_MESA_DEBUG=shaderdb,shaders, with their loops
 * and the estimates for those. */
GPtrArray *valhall_read(const char *log);

#endif
