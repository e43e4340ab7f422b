/* The processor, and the share of it that this process may use. */
#ifndef TUNED_SYSTEM_H
#define TUNED_SYSTEM_H

#include "runtime/header/os/platform.h"

/* The name of a known feature, such as "avx512vnni" or "dotprod", or NULL past the last. */
TUNED_PRIVATE const char *tuned_cpu_feature(int index);

/* Bit i says whether the processor and the kernel allow feature i. */
TUNED_PRIVATE uint64_t tuned_cpu_features(void);

/* How many threads the affinity mask and the container's CPU quota allow. */
TUNED_PRIVATE int tuned_cpu_threads(void);

#endif
