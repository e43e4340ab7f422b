/* The container of a saved handle: named tensors under checksums. docs/reference/saved-file.md
 * has the format, which every later release must read. */
#ifndef TUNED_ARCHIVE_H
#define TUNED_ARCHIVE_H

#include "runtime/header/os/context.h"
#include "runtime/header/os/files.h"
#include "runtime/header/tensor/tensor.h"

#define TUNED_ARCHIVE_VERSION 1
#define TUNED_ARCHIVE_BLOCK ((int64_t)1 << 20)
#define TUNED_MAX_ENTRIES 128
#define TUNED_ENTRY_NAME_SIZE 48

typedef struct tuned_archive_head {
    char magic[8];
    uint32_t version, entry_count;
    int64_t body_bytes; /* of all but the checksums */
} tuned_archive_head;

typedef struct tuned_archive_entry {
    char name[TUNED_ENTRY_NAME_SIZE];
    uint32_t type, rank;
    int64_t dims[TUNED_MAX_RANK];
    int64_t offset;
} tuned_archive_entry;

/* ---- Writing: list every entry, begin, put their bytes in that order, and end ---- */

typedef struct tuned_archive_writer {
    tuned_ctx *ctx;
    const char *path;
    tuned_archive_head head;
    tuned_archive_entry entries[TUNED_MAX_ENTRIES];
    tuned_replacement replacement;
    char *block; /* then the checksums */
    int64_t written;
    int has_failed;
} tuned_archive_writer;

/* `writer` starts as zeros, but for `ctx` and `path`. The name is the two parts joined. */
TUNED_PRIVATE void tuned_list_entry(tuned_archive_writer *writer, const char *prefix,
                                    const char *name, const tuned_tensor *outline);
TUNED_PRIVATE int tuned_begin_archive(tuned_archive_writer *writer);
TUNED_PRIVATE void tuned_put_bytes(tuned_archive_writer *writer, const void *data, int64_t bytes);
TUNED_PRIVATE void tuned_end_entry(tuned_archive_writer *writer);

/* Replaces the file, unless `status` or the writing is a failure, which it then returns. */
TUNED_PRIVATE int tuned_end_archive(tuned_archive_writer *writer, int status);

/* ---- Reading ---- */

/* Maps a file, and checks its entries and the checksums of its first `checked_bytes`. */
TUNED_PRIVATE int tuned_open_archive(tuned_ctx *ctx, const char *path, int64_t checked_bytes,
                                     tuned_mapped_file *archive);

/* The entry as a read-only tensor, or an invalid one if there is none. */
TUNED_PRIVATE tuned_tensor tuned_find_entry(const tuned_mapped_file *archive, const char *prefix,
                                            const char *name);

#define TUNED_REFUSE_FILE(ctx, path, format, ...)                                                  \
    TUNED_FAIL(ctx, TUNED_ERROR_FILE, "%.700s " format, path, __VA_ARGS__)

#endif
