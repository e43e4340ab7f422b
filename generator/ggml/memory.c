#include "memory.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LINE = 64, CHUNK_BYTES = 64 << 20, AHEAD_BYTES = 64 << 20 };
enum { MOST_PARTS = 32, MOST_PART_BYTES = 16 << 20 };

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

void memory_populate(void *start, size_t bytes) {
    enum { POPULATE_WRITE = 23 }; /* of Linux 5.14, which older C libraries do not name */
    madvise(start, bytes, POPULATE_WRITE);
}

void memory_discard(void *start, size_t bytes) {
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    const uintptr_t first = round_up((uintptr_t)start, page);
    const uintptr_t end = ((uintptr_t)start + bytes) / page * page;
    if (first < end)
        madvise((void *)first, end - first, MADV_DONTNEED);
}

/* ---- A mapped model ---- */

typedef struct {
    uintptr_t start, end;
    bool is_file; /* shared and read-only, so that nothing is lost with its pages */
} Mapping;

static bool holds(const Mapping *mapping, const void *start, size_t bytes) {
    return mapping->start <= (uintptr_t)start && (uintptr_t)start + bytes <= mapping->end;
}

static Mapping find_mapping(const void *start, size_t bytes) {
    Mapping mapping = {0};
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return mapping;
    char access[5] = "";
    while (mapping.end <= (uintptr_t)start && fscanf(maps, "%" SCNxPTR "-%" SCNxPTR " %4s%*[^\n]",
                                                     &mapping.start, &mapping.end, access) == 3) {
    }
    fclose(maps);
    mapping.is_file = holds(&mapping, start, bytes) && strcmp(access, "r--s") == 0;
    return mapping;
}

void memory_release_file(const void *start, size_t bytes) {
    const Mapping file = find_mapping(start, bytes);
    if (!file.is_file)
        return;
    /* A huge page could only go whole, and would come back whole for any byte in it. */
    madvise((void *)file.start, file.end - file.start, MADV_NOHUGEPAGE);
    madvise((void *)file.start, file.end - file.start, MADV_DONTNEED);
}

/* Finding a mapping takes as long as packing a small matrix does, so parts wait for one another. */
void memory_release_part_of_file(const void *start, size_t bytes, bool is_last) {
    static _Thread_local struct {
        const void *starts[MOST_PARTS];
        size_t sizes[MOST_PARTS], count, bytes;
    } parts;
    parts.starts[parts.count] = start;
    parts.sizes[parts.count++] = bytes;
    parts.bytes += bytes;
    if (!is_last && parts.count < MOST_PARTS && parts.bytes < MOST_PART_BYTES)
        return;
    Mapping mapping = {0};
    for (size_t i = 0; i < parts.count; i++) {
        if (!holds(&mapping, parts.starts[i], parts.sizes[i]))
            mapping = find_mapping(parts.starts[i], parts.sizes[i]);
        if (mapping.is_file)
            memory_discard((void *)parts.starts[i], parts.sizes[i]);
    }
    parts.count = parts.bytes = 0;
}

/* ---- The arena. A chunk is unmapped with its last block ---- */

typedef struct {
    void *mapping;
    size_t bytes;
    char *next, *announced, *end;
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
    *chunk = (Chunk){mapping, room + HUGE_PAGE, start, start, start + room, 0};
    return chunk;
}

static void free_if_unused(Chunk *chunk) {
    if (!chunk || chunk->blocks > 0)
        return;
    newest = newest == chunk ? NULL : newest;
    memory_unreserve(chunk->mapping, chunk->bytes);
    free(chunk);
}

static void make_room(size_t bytes) {
    if (newest && bytes <= (size_t)(newest->end - newest->next))
        return;
    free_if_unused(newest);
    newest = new_chunk(round_up(bytes + CHUNK_BYTES, HUGE_PAGE));
}

size_t memory_expect(size_t bytes, char **pages) {
    size_t count = 0;
    pthread_mutex_lock(&arena_mutex);
    make_room(bytes);
    if (newest && newest->announced < newest->next + AHEAD_BYTES / 2) {
        char *fresh = (char *)round_up((uintptr_t)newest->next, HUGE_PAGE);
        const char *end = newest->next + (bytes < 2 * AHEAD_BYTES ? bytes : 2 * AHEAD_BYTES);
        *pages = fresh > newest->announced ? fresh : newest->announced;
        count = end > *pages ? (size_t)(end - *pages) / HUGE_PAGE : 0;
        newest->announced = *pages + count * HUGE_PAGE;
    }
    pthread_mutex_unlock(&arena_mutex);
    return count;
}

static void *arena_allocate(void *user, size_t bytes) {
    (void)user;
    const size_t size = LINE + round_up(bytes, LINE);
    char *block = NULL;
    pthread_mutex_lock(&arena_mutex);
    make_room(size);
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
    chunk->blocks--;
    free_if_unused(chunk);
    pthread_mutex_unlock(&arena_mutex);
}

const tuned_allocator memory_arena = {arena_allocate, arena_release, NULL};
