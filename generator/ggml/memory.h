/* Memory for packed weights, and giving back that of the file which they came from. */
#ifndef MEMORY_H
#define MEMORY_H

#include "tuned.h"

#include <stdbool.h>

enum { HUGE_PAGE = 2 << 20 };

/* Lays blocks end to end on huge pages, which matrices smaller than one would not get otherwise. */
extern const tuned_allocator memory_arena;

/* Makes room in the arena for so many more bytes. When little of that is in memory yet, this gives
 * a run of huge pages that are about to be used, and their number. Else it gives 0. */
size_t memory_expect(size_t bytes, char **pages);

/* Zeros that take no memory until they are written. NULL if there is no room. */
void *memory_reserve(size_t bytes);
void memory_unreserve(void *start, size_t bytes);

/* Brings whole pages into memory, if the system can, without changing them. */
void memory_populate(void *start, size_t bytes);

/* Gives back the whole pages in a reserved range, which then read as zeros. */
void memory_discard(void *start, size_t bytes);

/* If the bytes are in a file that is mapped shared and read-only, these take pages out of the
 * process: all of the mapping's, or those within the bytes, by the time of the last part. The pages
 * stay in the system's cache, and come back when they are read. */
void memory_release_file(const void *start, size_t bytes);
void memory_release_part_of_file(const void *start, size_t bytes, bool is_last);

#endif
