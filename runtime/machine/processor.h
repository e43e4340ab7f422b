/* The processor's facts: features as dispatch sees them, and cores and caches from hwloc. */
#ifndef RUNTIME_MACHINE_PROCESSOR_H
#define RUNTIME_MACHINE_PROCESSOR_H

#include "runtime/machine/json.h"

/* As they are sent and stored. */
json_t *processor_facts(void);

/* The size of all the caches beyond the first level that this process can use. */
gint64 processor_cache_bytes(void);

#endif
