/* Reading a whole file, and replacing one in a single step. Failures leave their cause in errno. */
#ifndef TUNED_FILES_H
#define TUNED_FILES_H

#include "runtime/header/os/platform.h"

#include <errno.h>

typedef struct tuned_mapped_file {
    const char *data; /* aligned to 64 bytes, and read-only; NULL when there are none */
    int64_t bytes;
} tuned_mapped_file;

/* Returns whether it could. Windows cannot replace a mapped file, so there it is read instead. */
TUNED_PRIVATE int tuned_map_file(const char *path, tuned_mapped_file *mapping);
TUNED_PRIVATE void tuned_unmap_file(tuned_mapped_file *mapping);

/* Makes pages of a mapping present in one step, which costs less than a fault for each. */
TUNED_PRIVATE void tuned_populate_pages(const char *data, int64_t bytes);

/* A file being written beside the one that it will replace. */
typedef struct tuned_replacement {
    FILE *file;
    char target[TUNED_PATH_SIZE], draft[TUNED_PATH_SIZE + 8];
} tuned_replacement;

/* It follows a link, and keeps the old file's owner and permissions. Returns whether it could. */
TUNED_PRIVATE int tuned_begin_replacement(tuned_replacement *replacement, const char *path);

/* If the draft `is_whole`, puts it on the disk and in place. Returns whether that has happened, and
 * leaves nothing behind if not. */
TUNED_PRIVATE int tuned_end_replacement(tuned_replacement *replacement, int is_whole);

#endif
