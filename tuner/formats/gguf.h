/* The table of tensors in a GGUF file, or in all the files of a split one. */
#ifndef TUNER_FORMATS_GGUF_H
#define TUNER_FORMATS_GGUF_H

#include <glib.h>
#include <jansson.h>

/* Whether it is a regular file that starts as GGUF does, or is named as one. */
gboolean gguf_is_meant(const char *path);

/* {experts_used, tensors: [{name, type, dims, bytes}]}, with types such as "q4_k" and the
 * innermost dimension first. Reads no weights, but fails unless the files hold them all. */
json_t *gguf_read(const char *path, GError **error);

#endif
