/* The worker's side of `tune run`. */
#ifndef RUNTIME_APPLY_H
#define RUNTIME_APPLY_H

#include <glib.h>
#include <jansson.h>

/* Serves one worker_apply in a process of its own. `library` is the dlopen handle of the compiled
 * source. `inputs` and `outputs` hold GBytes; the inputs are 64-byte aligned. */
json_t *apply_serve(void *library, json_t *request, GPtrArray *inputs, GPtrArray *outputs,
                    GError **error);

#endif
