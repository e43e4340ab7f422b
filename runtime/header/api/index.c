/* A layout takes in changes while it has room and they are few. Then the index is rebuilt, which
 * also drops removed rows and fits the layout to the present ones. Each rebuild follows changes in
 * proportion to the count, so on average a change costs the same at any size. */
#include "runtime/header/api/index.h"

#include "runtime/header/threads/pool.h"

enum { TUNED_LEAST_ROOM = 64, TUNED_READ_BYTES = 8 << 20 };

static int64_t tuned_row_count(const tuned_handle *handle) {
    return handle->shape[handle->op->indexing.count];
}

tuned_tensor tuned_rows_at(const tuned_handle *handle, const void *data, int64_t count) {
    tuned_tensor rows = tuned_invalid();
    handle->op->describe(handle->shape, handle->op->indexing.rows, &rows);
    rows.data = (void *)data;
    rows.dims[0] = count;
    return rows;
}

static int64_t tuned_row_bytes(const tuned_handle *handle) {
    const tuned_tensor row = tuned_rows_at(handle, NULL, 1);
    return (int64_t)tuned_size(&row);
}

/* ---- Reading ---- */

static int tuned_read_rows(tuned_ctx *ctx, const tuned_handle *handle, int64_t first, char *to,
                           int64_t count) {
    const int index = handle->op->indexing.rows;
    const int64_t bytes = tuned_row_bytes(handle);
    const tuned_tensor rows = tuned_rows_at(handle, to, count);
    if (!handle->has_inputs) {
        tuned_call call = tuned_layout_call(ctx, handle);
        call.tensors[index] = &rows;
        call.first_row = first;
        return tuned_call_recover(handle, &call);
    }
    if (count && bytes)
        tuned_copy_bytes(ctx, to, (const char *)handle->inputs[index].data + first * bytes,
                         (size_t)(count * bytes));
    return TUNED_OK;
}

/* Long runs are read whole and then closed up, since a device is slow to give short ones. */
int tuned_read_live_rows(tuned_ctx *ctx, const tuned_handle *handle, int64_t *cursor,
                         const tuned_tensor *to) {
    const uint8_t *is_live = handle->ids.is_live;
    const int64_t bytes = tuned_row_bytes(handle), most = TUNED_READ_BYTES / (bytes + 1) + 1;
    for (int64_t kept = 0; kept < to->dims[0];) {
        while (is_live && !is_live[*cursor])
            ++*cursor;
        char *const run = (char *)to->data + kept * bytes;
        const int64_t count = tuned_min(to->dims[0] - kept, most);
        const int status = tuned_read_rows(ctx, handle, *cursor, run, count);
        if (status)
            return status;
        for (int64_t row = 0; is_live && row < count; row++)
            if (is_live[*cursor + row])
                memmove((char *)to->data + kept++ * bytes, run + row * bytes, (size_t)bytes);
        kept += is_live ? 0 : count;
        *cursor += count;
    }
    return TUNED_OK;
}

/* ---- Rebuilding ---- */

typedef struct tuned_row_change {
    const tuned_tensor *rows; /* on the host, or NULL */
    int64_t added;
    int64_t replaced_id; /* if there are rows and none is added */
} tuned_row_change;

/* Whether the op allows that many rows. */
static int tuned_check_count(tuned_ctx *ctx, const tuned_handle *handle, int64_t count) {
    const tuned_tensor rows = tuned_rows_at(handle, NULL, count);
    tuned_call call = tuned_layout_call(ctx, handle);
    const char *reason = "";
    call.tensors[handle->op->indexing.rows] = &rows;
    const int status = handle->op->bind(&call, TUNED_STAGE_PREPARE, &reason);
    return status ? TUNED_FAIL(ctx, status, "%s", reason) : TUNED_OK;
}

/* Gives `fresh` the handle's live rows with the change, and their ids. */
static int tuned_gather_live_rows(const tuned_handle *handle, const tuned_row_change *change,
                                  tuned_handle *fresh) {
    tuned_ctx *ctx = fresh->ctx;
    const int64_t count = tuned_row_count(fresh), live = count - change->added;
    const int64_t bytes = tuned_row_bytes(handle);
    tuned_tensor *rows = &fresh->inputs[handle->op->indexing.rows];
    *rows = tuned_rows_at(handle, NULL, fresh->capacity);
    int status = tuned_give_storage(ctx, rows, TUNED_HOST);
    if (status || (status = tuned_compact_ids(ctx, &fresh->ids, &handle->ids,
                                              tuned_row_count(handle), fresh->capacity)))
        return status;
    int64_t cursor = 0;
    rows->dims[0] = live;
    status = tuned_read_live_rows(ctx, handle, &cursor, rows);
    rows->dims[0] = count;
    fresh->has_inputs = 1;
    tuned_extend_ids(&fresh->ids, live, change->added);
    if (change->rows && bytes) {
        const int64_t row =
            change->added ? live : tuned_find_row(&fresh->ids, count, change->replaced_id);
        tuned_copy_bytes(ctx, (char *)rows->data + row * bytes, change->rows->data,
                         tuned_size(change->rows));
    }
    return status;
}

static int tuned_changed_copy(tuned_ctx *ctx, const tuned_handle *handle,
                              const tuned_row_change *change, tuned_handle *fresh) {
    const int64_t count = tuned_row_count(handle) - handle->ids.removed + change->added;
    tuned_start_handle(fresh, ctx, handle->op, handle->shape, &handle->hints);
    fresh->shape[handle->op->indexing.count] = count;
    fresh->capacity = count + (change->added ? count / 2 + TUNED_LEAST_ROOM : 0);
    int status = tuned_check_count(ctx, handle, count);
    if (status || (status = tuned_gather_live_rows(handle, change, fresh)) ||
        (status = tuned_prepare_handle(fresh, 1, NULL)))
        tuned_empty_handle(fresh);
    return status;
}

int tuned_compact_copy(tuned_ctx *ctx, const tuned_handle *handle, tuned_handle *fresh) {
    const tuned_row_change none = {NULL, 0, 0};
    return tuned_changed_copy(ctx, handle, &none, fresh);
}

static int tuned_rebuild_index(tuned_handle *handle, const tuned_row_change *change) {
    tuned_handle fresh;
    const int status = tuned_changed_copy(handle->ctx, handle, change, &fresh);
    if (status)
        return status;
    const size_t start = offsetof(tuned_handle, shape);
    fresh.version = handle->version;
    tuned_empty_handle(handle);
    memcpy((char *)handle + start, (char *)&fresh + start, sizeof fresh - start);
    return TUNED_OK;
}

/* ---- Changes ---- */

static int tuned_update_layout(tuned_handle *handle, const tuned_row_change *change,
                               int64_t first) {
    const tuned_indexing *indexing = &handle->op->indexing;
    const int64_t count = tuned_row_count(handle);
    tuned_call call = tuned_layout_call(handle->ctx, handle);
    call.tensors[indexing->rows] = change->rows;
    call.shape[indexing->count] += change->added;
    call.first_row = first;
    const int status = tuned_run_in_place(&call, tuned_layout_of(call.ctx, handle)->update);
    if (status == TUNED_ERROR_MEMORY)
        tuned_explain(handle->ctx, "no memory to change the rows of %s", handle->op->name);
    if (status)
        return status;
    tuned_extend_ids(&handle->ids, count, change->added);
    handle->shape[indexing->count] += change->added;
    handle->replaced += !change->added;
    return TUNED_OK;
}

static int tuned_apply_change(tuned_handle *handle, const tuned_row_change *change, int64_t first) {
    const int64_t count = tuned_row_count(handle) + change->added;
    const int fits = count <= handle->capacity &&
                     handle->replaced <= count / 2 + TUNED_LEAST_ROOM &&
                     (handle->place == TUNED_HOST || !tuned_driver_is_lost()) &&
                     !tuned_check_count(handle->ctx, handle, count);
    handle->version++;
    return fits ? tuned_update_layout(handle, change, first) : tuned_rebuild_index(handle, change);
}

/* Makes *held the tensor itself, or a copy if that is on the device, for tuned_release. */
static int tuned_hold_on_host(tuned_ctx *ctx, const tuned_tensor *given, tuned_tensor *held) {
    if (given->buffer)
        return tuned_duplicate(ctx, held, TUNED_HOST, given);
    *held = *given;
    held->storage = NULL;
    return TUNED_OK;
}

/* Checks that a tensor has rows like the index's, and counts them. */
static int tuned_admit_rows(tuned_ctx *ctx, const tuned_handle *handle, const tuned_tensor *given,
                            int written, int64_t *count) {
    static const char *const types[] = {"",    "f32", "f64", "i64", "u8",  "i8",
                                        "u16", "i16", "u32", "i32", "f16", "u64"};
    const tuned_tensor row = tuned_rows_at(handle, NULL, 1);
    const char *name = handle->op->name;
    const int status = tuned_admit(ctx, given, written, "rows");
    if (status)
        return status;
    if (given->type != row.type)
        return TUNED_FAIL(ctx, TUNED_ERROR_TYPE, "%s: the rows of this index are %s, not %s", name,
                          types[row.type], types[given->type]);
    if (given->rank > row.rank)
        return TUNED_FAIL(ctx, TUNED_ERROR_SHAPE, "%s: rows have %d axes, not %d", name, row.rank,
                          given->rank);
    for (int axis = 1; axis < row.rank; axis++)
        if (tuned_dim(given, row.rank, axis) != row.dims[axis])
            return TUNED_FAIL(
                ctx, TUNED_ERROR_SHAPE, "%s: the rows of this index have a size of %lld, not %lld",
                name, (long long)row.dims[axis], (long long)tuned_dim(given, row.rank, axis));
    *count = tuned_dim(given, row.rank, 0);
    return TUNED_OK;
}

static int tuned_no_row(tuned_ctx *ctx, const tuned_handle *handle, int64_t id) {
    const int was_there = id >= 0 && id < tuned_row_count(handle) + handle->ids.dropped;
    return TUNED_FAIL(ctx, TUNED_ERROR_ARGUMENT, "%s: no row has the id %lld%s", handle->op->name,
                      (long long)id, was_there ? ", which was removed" : "");
}

/* Checks that every id has a row. *held is then as from tuned_hold_on_host. */
static int tuned_admit_ids(tuned_ctx *ctx, const tuned_handle *handle, const tuned_tensor *given,
                           tuned_tensor *held) {
    int status = tuned_admit(ctx, given, 0, "ids");
    if (!status && given->type != TUNED_I64)
        status = TUNED_FAIL(ctx, TUNED_ERROR_TYPE, "%s: ids must be i64", handle->op->name);
    if (status || (status = tuned_hold_on_host(ctx, given, held)))
        return status;
    const int64_t *ids = (const int64_t *)held->data;
    for (int64_t at = 0; at < tuned_elements(held); at++)
        if (tuned_find_row(&handle->ids, tuned_row_count(handle), ids[at]) == TUNED_NONE)
            return tuned_no_row(ctx, handle, ids[at]);
    return TUNED_OK;
}

/* Adds rows, or with `id` replaces one. */
static int tuned_write_rows(tuned_handle *handle, const tuned_tensor *given, const int64_t *id) {
    tuned_ctx *ctx = handle->ctx;
    const int64_t count = tuned_row_count(handle);
    const int64_t first = id ? tuned_find_row(&handle->ids, count, *id) : count;
    int64_t written = 0;
    int status = tuned_admit_rows(ctx, handle, given, 0, &written);
    if (status)
        return status;
    if (id && first == TUNED_NONE)
        return tuned_no_row(ctx, handle, *id);
    if (id && written != 1)
        return TUNED_FAIL(ctx, TUNED_ERROR_SHAPE, "%s: one id takes one row, not %lld",
                          handle->op->name, (long long)written);
    tuned_tensor held;
    if (!written || (status = tuned_hold_on_host(ctx, given, &held)))
        return status;
    const tuned_tensor rows = tuned_rows_at(handle, held.data, written);
    const tuned_row_change change = {&rows, id ? 0 : written, id ? *id : 0};
    status = tuned_apply_change(handle, &change, first);
    tuned_release(&held);
    return status;
}

int tuned_index_add(tuned_handle *handle, const tuned_tensor *rows, int64_t *first_id) {
    tuned_ctx *ctx;
    int status = tuned_begin_changing(&ctx, handle);
    if (status)
        return status;
    const int64_t next_id = tuned_row_count(handle) + handle->ids.dropped;
    if (!(status = tuned_write_rows(handle, rows, NULL)) && first_id)
        *first_id = next_id;
    return tuned_end(ctx, status);
}

int tuned_index_replace(tuned_handle *handle, int64_t id, const tuned_tensor *row) {
    tuned_ctx *ctx;
    const int status = tuned_begin_changing(&ctx, handle);
    return status ? status : tuned_end(ctx, tuned_write_rows(handle, row, &id));
}

/* A layout of the user's may have no variant that takes a mask. */
static int tuned_can_hide_rows(const tuned_handle *handle) {
    const tuned_op *op = handle->op;
    const tuned_variant *variants = handle->ctx->router->catalog->variants + op->first_variant;
    int64_t shape[TUNED_MAX_FIELDS];
    memcpy(shape, handle->shape, sizeof shape);
    shape[op->indexing.filtered] = 1;
    for (int index = 0; index < op->variant_count; index++)
        if (variants[index].layout == handle->layout && variants[index].accepts(shape))
            return 1;
    return 0;
}

static int tuned_remove_rows(tuned_handle *handle, const tuned_tensor *given) {
    tuned_ids *ids = &handle->ids;
    const int64_t count = tuned_row_count(handle);
    if (!tuned_elements(given))
        return TUNED_OK;
    if (!ids->is_live) {
        const size_t room = (size_t)tuned_max(count, handle->capacity);
        if (!(ids->is_live = (uint8_t *)tuned_alloc(handle->ctx, room)))
            return TUNED_FAIL(handle->ctx, TUNED_ERROR_MEMORY, "no memory to remove rows");
        memset(ids->is_live, 1, (size_t)count);
    }
    handle->version++;
    for (int64_t at = 0; at < tuned_elements(given); at++) {
        const int64_t row = tuned_find_row(ids, count, ((const int64_t *)given->data)[at]);
        if (row != TUNED_NONE) /* an id may be there twice */
            ids->is_live[row] = 0, ids->removed++;
    }
    /* The rows are gone either way. Without memory for this, their space comes back later. */
    const tuned_row_change none = {NULL, 0, 0};
    if (4 * ids->removed > count || !tuned_can_hide_rows(handle))
        tuned_rebuild_index(handle, &none);
    return TUNED_OK;
}

int tuned_index_remove(tuned_handle *handle, const tuned_tensor *ids) {
    tuned_ctx *ctx;
    tuned_tensor held = tuned_invalid();
    int status = tuned_begin_changing(&ctx, handle);
    if (status)
        return status;
    if (!(status = tuned_admit_ids(ctx, handle, ids, &held)))
        status = tuned_remove_rows(handle, &held);
    tuned_release(&held);
    return tuned_end(ctx, status);
}

/* ---- Questions ---- */

static int tuned_get_rows(tuned_ctx *ctx, const tuned_handle *handle, const tuned_tensor *ids,
                          const tuned_tensor *rows) {
    const int64_t bytes = tuned_row_bytes(handle), *id = (const int64_t *)ids->data;
    int64_t count = 0;
    int status = tuned_admit_rows(ctx, handle, rows, 1, &count);
    if (status)
        return status;
    if (count != tuned_elements(ids))
        return TUNED_FAIL(ctx, TUNED_ERROR_SHAPE, "%s: there are %lld ids and %lld rows for them",
                          handle->op->name, (long long)tuned_elements(ids), (long long)count);
    if (tuned_overlap(ids, rows))
        return TUNED_FAIL(ctx, TUNED_ERROR_OVERLAP, "%s: rows overlaps ids", handle->op->name);
    tuned_tensor held;
    if ((status = tuned_hold_on_host(ctx, rows, &held)))
        return status;
    for (int64_t at = 0, run; at < count && !status; at += run) {
        const int64_t row = tuned_find_row(&handle->ids, tuned_row_count(handle), id[at]);
        for (run = 1; at + run < count && id[at + run] == id[at] + run;)
            run++;
        status = tuned_read_rows(ctx, handle, row, (char *)held.data + at * bytes, run);
    }
    if (!status && rows->buffer)
        status = tuned_transfer(ctx, rows, &held, tuned_size(rows));
    tuned_release(&held);
    return status;
}

int tuned_index_get(tuned_handle *handle, const tuned_tensor *ids, const tuned_tensor *rows) {
    tuned_ctx *ctx;
    tuned_tensor held = tuned_invalid();
    int status = tuned_begin_reading(&ctx, handle);
    if (status)
        return status;
    if (!(status = tuned_admit_ids(ctx, handle, ids, &held)))
        status = tuned_get_rows(ctx, handle, &held, rows);
    tuned_release(&held);
    return tuned_end(ctx, status);
}

int64_t tuned_index_next_id(tuned_handle *handle) {
    tuned_ctx *ctx;
    if (tuned_begin_reading(&ctx, handle))
        return -1;
    const int64_t next_id = tuned_row_count(handle) + handle->ids.dropped;
    tuned_end(ctx, TUNED_OK);
    return next_id;
}

void tuned_handle_shape(tuned_handle *handle, int64_t shape[TUNED_MAX_FIELDS]) {
    tuned_ctx *ctx;
    memset(shape, 0xff, sizeof handle->shape);
    if (tuned_begin_reading(&ctx, handle))
        return;
    memcpy(shape, handle->shape, sizeof handle->shape);
    shape[handle->op->indexing.count] -= handle->ids.removed;
    tuned_end(ctx, TUNED_OK);
}
