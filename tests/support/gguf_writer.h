/* Writes small GGUF files whose weights are zeros. */
#ifndef TESTS_SUPPORT_GGUF_WRITER_H
#define TESTS_SUPPORT_GGUF_WRITER_H

#include <glib.h>

enum { GGUF_F32 = 0, GGUF_Q4_0 = 2, GGUF_Q8_0 = 8, GGUF_BF16 = 30 };

/* A list of them ends with {0}, and so do a tensor's dims. */
typedef struct {
    const char *name;
    guint32 type;
    guint64 dims[4];
    guint64 bytes;
} GgufTensor;

/* The metadata has values of several kinds, and `value` under `key`. */
GString *gguf_bytes(const GgufTensor *tensors, const char *key, guint32 value);
void gguf_write(const char *path, const GgufTensor *tensors, const char *key, guint32 value);

#endif
