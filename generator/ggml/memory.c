#include "memory.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LINE = 64, HUGE_PAGE = 2 << 20, CHUNK_BYTES = 64 << 20 };

static uintptr_t round_up(uintptr_t value, uintptr_t unit) {
    return (value + unit - 1) / unit * unit;
}

void *memory_reserve(size_t bytes) {
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

void memory_unreserve(void *start, size_t bytes) {
    munmap(start, bytes);
}

void memory_discard(void *start, size_t bytes) {
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    const uintptr_t first = round_up((uintptr_t)start, page);
    const uintptr_t end = ((uintptr_t)start + bytes) / page * page;
    if (first < end)
        madvise((void *)first, end - first, MADV_DONTNEED);
}

typedef struct {
    uintptr_t start, end;
} Mapping;

/* Whether the bytes lie in a file's mapping that is shared and read-only, so that nothing is lost
 * with its pages. */
static bool find_file(Mapping *mapping, const void *start, size_t bytes) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    char access[5] = "";
    *mapping = (Mapping){0};
    while (mapping->end <= (uintptr_t)start &&
           fscanf(maps, "%" SCNxPTR "-%" SCNxPTR " %4s%*[^\n]", &mapping->start, &mapping->end,
                  access) == 3) {
    }
    fclose(maps);
    return mapping->start <= (uintptr_t)start && (uintptr_t)start + bytes <= mapping->end &&
           strcmp(access, "r--s") == 0;
}

void memory_release_file(const void *start, size_t bytes) {
    Mapping file;
    if (!find_file(&file, start, bytes))
        return;
    /* A huge page could only go whole, and would come back whole for any byte in it. */
    madvise((void *)file.start, file.end - file.start, MADV_NOHUGEPAGE);
    madvise((void *)file.start, file.end - file.start, MADV_DONTNEED);
}

void memory_release_part_of_file(const void *start, size_t bytes) {
    Mapping file;
    if (find_file(&file, start, bytes))
        memory_discard((void *)start, bytes);
}

/* ---- The arena. A chunk is unmapped with its last block ---- */

typedef struct {
    void *mapping;
    size_t bytes;
    char *next, *end;
    size_t blocks;
} Chunk;

/* In the line before each block. */
typedef struct {
    Chunk *chunk;
    size_t bytes;
} Label;

static pthread_mutex_t arena_mutex = PTHREAD_MUTEX_INITIALIZER;
static Chunk *newest;

static Chunk *new_chunk(size_t room) {
    Chunk *chunk = malloc(sizeof *chunk);
    void *mapping = chunk ? memory_reserve(room + HUGE_PAGE) : NULL;
    if (!mapping) {
        free(chunk);
        return NULL;
    }
    char *start = (char *)round_up((uintptr_t)mapping, HUGE_PAGE);
    madvise(start, room, MADV_HUGEPAGE);
    *chunk = (Chunk){mapping, room + HUGE_PAGE, start, start + room, 0};
    return chunk;
}

static void *arena_allocate(void *user, size_t bytes) {
    (void)user;
    const size_t size = LINE + round_up(bytes, LINE);
    char *block = NULL;
    pthread_mutex_lock(&arena_mutex);
    if (!newest || size > (size_t)(newest->end - newest->next))
        newest = new_chunk(round_up(size + CHUNK_BYTES, HUGE_PAGE));
    if (newest) {
        *(Label *)newest->next = (Label){newest, bytes};
        block = newest->next + LINE;
        newest->next += size;
        newest->blocks++;
    }
    pthread_mutex_unlock(&arena_mutex);
    return block;
}

static void arena_release(void *user, void *block) {
    (void)user;
    const Label *label = (const Label *)((char *)block - LINE);
    Chunk *chunk = label->chunk;
    memory_discard(block, label->bytes);
    pthread_mutex_lock(&arena_mutex);
    if (--chunk->blocks == 0) {
        newest = newest == chunk ? NULL : newest;
        memory_unreserve(chunk->mapping, chunk->bytes);
        free(chunk);
    }
    pthread_mutex_unlock(&arena_mutex);
}

const tuned_allocator memory_arena = {arena_allocate, arena_release, NULL};
