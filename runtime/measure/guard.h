/* Host memory between inaccessible pages, with poison in what slack there is. */
#ifndef RUNTIME_MEASURE_GUARD_H
#define RUNTIME_MEASURE_GUARD_H

#include "runtime/header/api.h"

#include <glib.h>

/* A NaN as a float and, doubled, as a double; as an integer, no id or count that could be right. */
#define POISON 0x7ff7a5a5u

/* The pattern keeps its phase with the address. */
void poison(void *bytes, size_t size);
gboolean is_poisoned(const void *bytes, size_t size);

/* Poisoning a large block would count in the time of the prepare that asks for it. */
enum { POISON_WHEN_TIMING = 1 << 20 };

/* Blocks of up to this size, on the host or device, start out poisoned. */
extern size_t poison_limit;

typedef enum {
    GUARD_ALIGNED, /* at a multiple of 64, as near the end as that allows */
    GUARD_AT_END,
    GUARD_AT_START
} GuardPlacement;

/* Zeroed memory, or NULL. `name` is for messages, and is copied. */
void *guard_alloc(size_t bytes, GuardPlacement placement, const char *name);
void guard_free(void *data);
void guard_make_read_only(void *data);

extern const tuned_allocator guard_allocator;

/* How many blocks and bytes are in use. */
guint guard_count(void);
gint64 guard_bytes(void);

/* Rejects the variant if anything has been written beside a block, even one since freed. */
gboolean guard_verify(GError **error);

/* From now on a bad access near a block leaves its story with the supervisor. */
void guard_explain_faults(void);

#endif
