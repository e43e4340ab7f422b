/* Changing and reading the rows of an index. The functions that `bake` writes end in these. */
#ifndef TUNED_INDEX_H
#define TUNED_INDEX_H

#include "runtime/header/api/access.h"

TUNED_PRIVATE int tuned_index_add(tuned_handle *handle, const tuned_tensor *rows,
                                  int64_t *first_id);
TUNED_PRIVATE int tuned_index_remove(tuned_handle *handle, const tuned_tensor *ids);
TUNED_PRIVATE int tuned_index_replace(tuned_handle *handle, int64_t id, const tuned_tensor *row);
TUNED_PRIVATE int tuned_index_get(tuned_handle *handle, const tuned_tensor *ids,
                                  const tuned_tensor *rows);

/* -1 if the handle cannot be used. */
TUNED_PRIVATE int64_t tuned_index_next_id(tuned_handle *handle);

/* The fields known at prepare, for any op. An index's count is of the rows that are not removed.
 * All are -1 if the handle cannot be used. */
TUNED_PRIVATE void tuned_handle_shape(tuned_handle *handle, int64_t shape[TUNED_MAX_FIELDS]);

/* ---- For a call that has begun ---- */

/* An index's prepared tensor with that many rows, at `data`. */
TUNED_PRIVATE tuned_tensor tuned_rows_at(const tuned_handle *handle, const void *data,
                                         int64_t count);

/* Copies the next rows that are not removed, from the place *cursor on, and moves that along. */
TUNED_PRIVATE int tuned_read_live_rows(tuned_ctx *ctx, const tuned_handle *handle, int64_t *cursor,
                                       const tuned_tensor *to);

/* Makes `fresh` a copy without the removed rows, for tuned_empty_handle to free. */
TUNED_PRIVATE int tuned_compact_copy(tuned_ctx *ctx, const tuned_handle *handle,
                                     tuned_handle *fresh);

#endif
