/* The ids of an index's rows. Its layout knows only their places, from 0 up in the order of ids,
 * and keeps a removed row until the index is rebuilt. */
#ifndef TUNED_IDS_H
#define TUNED_IDS_H

#include "runtime/header/api/storage.h"

/* Zeros say that each row's id is its place. */
typedef struct tuned_ids {
    int64_t dropped;  /* ids that no row has any more, so that the next is the count plus these */
    int64_t removed;  /* rows that are still in the layout */
    int64_t *of_row;  /* NULL until some are dropped */
    uint8_t *is_live; /* NULL until some are removed */
} tuned_ids;

TUNED_INLINE int tuned_is_renumbered(const tuned_ids *ids) {
    return (ids->dropped | ids->removed) != 0;
}

/* The place among `count` rows of the one that has the id and is not removed, or TUNED_NONE. */
TUNED_PRIVATE int64_t tuned_find_row(const tuned_ids *ids, int64_t count, int64_t id);

/* Gives the next ids to `added` rows that follow the `count`. */
TUNED_PRIVATE void tuned_extend_ids(tuned_ids *ids, int64_t count, int64_t added);

/* The ids of the live rows among `count`, with room for `capacity`. Fails only for memory. */
TUNED_PRIVATE int tuned_compact_ids(tuned_ctx *ctx, tuned_ids *to, const tuned_ids *from,
                                    int64_t count, int64_t capacity);

TUNED_PRIVATE void tuned_drop_ids(tuned_ctx *ctx, tuned_ids *ids);

/* Puts a mask by place, which leaves out removed rows, into a call whose mask is by id or absent.
 * `mask` is to hold it. */
TUNED_PRIVATE int tuned_mask_by_place(tuned_call *call, const tuned_op *op, const tuned_ids *ids,
                                      tuned_tensor *mask);

/* Turns the places in an output into ids. */
TUNED_PRIVATE int tuned_places_to_ids(tuned_ctx *ctx, const tuned_ids *ids, int64_t count,
                                      const tuned_tensor *output);

#endif
