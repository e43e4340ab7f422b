#include "runtime/header/api/ids.h"

int64_t tuned_find_row(const tuned_ids *ids, int64_t count, int64_t id) {
    if (id < 0 || id >= count + ids->dropped)
        return TUNED_NONE;
    int64_t row = tuned_max(0, id - ids->dropped);
    for (int64_t end = tuned_min(id, count); row < end;) {
        const int64_t middle = row + (end - row) / 2;
        if (ids->of_row[middle] < id)
            row = middle + 1;
        else
            end = middle;
    }
    const int is_there = row < count && (!ids->of_row || ids->of_row[row] == id);
    return is_there && (!ids->is_live || ids->is_live[row]) ? row : TUNED_NONE;
}

void tuned_extend_ids(tuned_ids *ids, int64_t count, int64_t added) {
    for (int64_t row = count; ids->of_row && row < count + added; row++)
        ids->of_row[row] = row + ids->dropped;
    if (ids->is_live)
        memset(ids->is_live + count, 1, (size_t)added);
}

int tuned_compact_ids(tuned_ctx *ctx, tuned_ids *to, const tuned_ids *from, int64_t count,
                      int64_t capacity) {
    memset(to, 0, sizeof *to);
    if (!tuned_is_renumbered(from))
        return TUNED_OK;
    if (!(to->of_row = (int64_t *)tuned_alloc(ctx, (size_t)capacity * sizeof(int64_t))))
        return TUNED_FAIL(ctx, TUNED_ERROR_MEMORY, "no memory for the ids of an index");
    to->dropped = from->dropped + from->removed;
    for (int64_t row = 0, kept = 0; row < count; row++)
        if (!from->is_live || from->is_live[row])
            to->of_row[kept++] = from->of_row ? from->of_row[row] : row;
    return TUNED_OK;
}

void tuned_drop_ids(tuned_ctx *ctx, tuned_ids *ids) {
    tuned_dealloc(ctx, ids->of_row);
    tuned_dealloc(ctx, ids->is_live);
    memset(ids, 0, sizeof *ids);
}

static int tuned_check_mask(tuned_ctx *ctx, const tuned_op *op, const tuned_tensor *mask,
                            int64_t next_id) {
    const char *name = op->tensor_names[op->indexing.mask];
    const int status = tuned_admit(ctx, mask, 0, name);
    if (status || mask->type != TUNED_U8)
        return status ? status
                      : TUNED_FAIL(ctx, TUNED_ERROR_TYPE, "%s: %s must be u8", op->name, name);
    if (mask->rank > 1 || tuned_elements(mask) != next_id)
        return TUNED_FAIL(ctx, TUNED_ERROR_SHAPE,
                          "%s: %s must be [%lld], with a place for each id so far, removed or not",
                          op->name, name, (long long)next_id);
    return TUNED_OK;
}

static void tuned_combine_masks(const tuned_ids *ids, int64_t count, const uint8_t *by_id,
                                uint8_t *to) {
    const int64_t *of_row = ids->of_row;
    const uint8_t *is_live = ids->is_live;
    for (int64_t row = 0; of_row && row < count; row++)
        to[row] = by_id[of_row[row]];
    const uint8_t *allowed = of_row ? to : by_id;
    int64_t row = 0;
    for (; is_live && row + 8 <= count; row += 8) {
        uint64_t eight, live;
        memcpy(&eight, allowed + row, sizeof eight), memcpy(&live, is_live + row, sizeof live);
        eight &= live * 0xff;
        memcpy(to + row, &eight, sizeof eight);
    }
    for (; is_live && row < count; row++)
        to[row] = is_live[row] ? allowed[row] : 0;
}

int tuned_mask_by_place(tuned_call *call, const tuned_op *op, const tuned_ids *ids,
                        tuned_tensor *mask) {
    tuned_ctx *ctx = call->ctx;
    const tuned_tensor *given = call->tensors[op->indexing.mask];
    const int64_t count = call->shape[op->indexing.count], next_id = count + ids->dropped;
    uint8_t *by_place = ids->is_live;
    if (call->shape[op->indexing.filtered]) {
        int status = tuned_check_mask(ctx, op, given, next_id);
        if (status)
            return status;
        const size_t bytes = (size_t)(count + (given->buffer ? next_id : 0));
        if (!(by_place = (uint8_t *)tuned_scratch_for(ctx, TUNED_FOR_MASK, bytes)))
            return TUNED_FAIL(ctx, TUNED_ERROR_MEMORY, "no memory to run %s", op->name);
        const tuned_tensor copy = tuned_vector(by_place + count, TUNED_U8, next_id);
        if (given->buffer && (status = tuned_transfer(ctx, &copy, given, (size_t)next_id)))
            return status;
        tuned_combine_masks(ids, count, (const uint8_t *)(given->buffer ? copy : *given).data,
                            by_place);
    }
    if (by_place) {
        *mask = tuned_vector(by_place, TUNED_U8, count);
        call->tensors[op->indexing.mask] = mask;
        call->shape[op->indexing.filtered] = 1;
    }
    return TUNED_OK;
}

int tuned_places_to_ids(tuned_ctx *ctx, const tuned_ids *ids, int64_t count,
                        const tuned_tensor *output) {
    const int64_t elements = tuned_elements(output);
    void *data = output->data;
    if (!ids->of_row || !elements)
        return TUNED_OK;
    const int status = output->buffer
                           ? tuned_cl_map(ctx, output->buffer, output->offset, tuned_size(output),
                                          TUNED_CL_MAP_READ | TUNED_CL_MAP_WRITE, &data)
                           : TUNED_OK;
    if (status)
        return status;
    for (int64_t *place = (int64_t *)data; place < (int64_t *)data + elements; place++)
        *place = *place >= 0 && *place < count ? ids->of_row[*place] : *place;
    return output->buffer ? tuned_cl_unmap(ctx, output->buffer, data) : TUNED_OK;
}
