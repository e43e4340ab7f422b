#include "tests/support/gguf_writer.h"

#include <criterion/criterion.h>

enum { UINT32 = 4, FLOAT32 = 6, STRING = 8, ARRAY = 9, ALIGNMENT = 32 };

static void put(GString *file, guint64 number, int bytes) {
    for (; bytes > 0; bytes--, number >>= 8)
        g_string_append_c(file, (char)number);
}

static void put_text(GString *file, const char *text) {
    put(file, strlen(text), 8);
    g_string_append(file, text);
}

static guint64 aligned(guint64 size) {
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

GString *gguf_bytes(const GgufTensor *tensors, const char *key, guint32 value) {
    guint64 count = 0, offset = 0, end = 0;
    while (tensors[count].name)
        count++;
    GString *file = g_string_new("GGUF");
    put(file, 3, 4), put(file, count, 8), put(file, 4, 8);
    put_text(file, "general.architecture"), put(file, STRING, 4), put_text(file, "llama");
    put_text(file, "tokenizer.ggml.tokens"), put(file, ARRAY, 4), put(file, STRING, 4);
    put(file, 2, 8), put_text(file, "one"), put_text(file, "");
    put_text(file, "tokenizer.ggml.scores"), put(file, ARRAY, 4), put(file, FLOAT32, 4);
    put(file, 2, 8), put(file, 0, 8);
    put_text(file, key), put(file, UINT32, 4), put(file, value, 4);
    for (const GgufTensor *tensor = tensors; tensor->name; tensor++) {
        int rank = 0;
        while (rank < 4 && tensor->dims[rank])
            rank++;
        put_text(file, tensor->name), put(file, rank, 4);
        for (int axis = 0; axis < rank; axis++)
            put(file, tensor->dims[axis], 8);
        put(file, tensor->type, 4), put(file, offset, 8);
        end = offset + tensor->bytes, offset = aligned(end);
    }
    put(file, 0, (int)(aligned(file->len) - file->len + end));
    return file;
}

void gguf_write(const char *path, const GgufTensor *tensors, const char *key, guint32 value) {
    g_autoptr(GString) file = gguf_bytes(tensors, key, value);
    cr_assert(g_file_set_contents(path, file->str, (gssize)file->len, NULL));
}
