/* Reads llvm-objdump's listing of arm64 code, and has llvm-mca's word on its loops. */
#ifndef TUNER_INSPECT_ARM64_H
#define TUNER_INSPECT_ARM64_H

#include "tuner/inspect/kernel.h"

/* The functions (Kernel *) that have a loop, the one with the hottest first, in the output of
 * `llvm-objdump -d --no-show-raw-insn`. If some loops have products, only their functions count. */
GPtrArray *arm64_read(const char *listing);

/* The input for llvm-mca: a region for each loop of these functions. */
char *arm64_regions(const GPtrArray *functions);

/* Gives those loops their estimates, from the output of `llvm-mca --json` on that input. */
gboolean arm64_read_cycles(GPtrArray *functions, const char *report, double products_per_cycle,
                           GError **error);

#endif
