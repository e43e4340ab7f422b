/* ggml's CPU back end lets extensions compute the nodes whose weights lie in a buffer type of their
 * own. As one, the products run within its graph and on its threads. A back end of their own would
 * cut the graph ten times in a layer, and the threads would part and meet again at each cut. */
#ifndef EXTENSION_H
#define EXTENSION_H

#include "ggml-backend.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Joins the CPU back end, and returns its device. On failure it logs why, and gives NULL. */
ggml_backend_dev_t extension_start(ggml_backend_buffer_type_t type);

#ifdef __cplusplus
}
#endif

#endif
