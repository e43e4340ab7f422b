/* A file has the prepared tensors as they were given, which any header can prepare again, and
 * perhaps a snapshot that spares a header with the very same layout from doing so. */
#include "runtime/header/api/saved.h"

#include "runtime/header/api/archive.h"

static const char *const tuned_piece_names[TUNED_MAX_PIECES] = {"0", "1", "2", "3",
                                                                "4", "5", "6", "7"};

static int tuned_is_saved_field(const tuned_op *op, int field) {
    return (int)((op->argument_fields & op->prepare_fields) >> field & 1);
}

static tuned_tensor tuned_text_tensor(const char *text) {
    return tuned_vector(text, TUNED_U8, (int64_t)strlen(text));
}

static int tuned_is_text(const tuned_tensor *tensor, const char *text) {
    return tensor->type == TUNED_U8 && tuned_size(tensor) == strlen(text) &&
           memcmp(tensor->data, text, strlen(text)) == 0;
}

/* ---- Saving ---- */

/* What goes into a file. An index's rows have no `data` here, and are read as they are written. */
typedef struct tuned_saving {
    tuned_archive_writer writer;
    tuned_tensor contents[TUNED_MAX_ENTRIES];
    char fields[TUNED_MAX_FIELDS][TUNED_TEXT_SIZE];
    tuned_tensor inputs[TUNED_MAX_TENSORS];
    tuned_ids ids;
    int64_t next_id;
    int rows_entry;
} tuned_saving;

static void tuned_add_content(tuned_saving *saving, const char *prefix, const char *name,
                              tuned_tensor tensor) {
    saving->contents[saving->writer.head.entry_count] = tensor;
    tuned_list_entry(&saving->writer, prefix, name, &tensor);
}

static int tuned_include_inputs(tuned_saving *saving, const tuned_handle *handle) {
    const tuned_op *op = handle->op;
    const int status = handle->has_inputs
                           ? TUNED_OK
                           : tuned_recover_inputs(saving->writer.ctx, handle, saving->inputs);
    const tuned_tensor *inputs = handle->has_inputs ? handle->inputs : saving->inputs;
    for (int index = 0; index < TUNED_MAX_TENSORS && !status; index++)
        if (op->roles[index] == TUNED_ROLE_PREPARE)
            tuned_add_content(saving, "input/", op->tensor_names[index], inputs[index]);
    return status;
}

static int tuned_include_index(tuned_saving *saving, const tuned_handle *handle) {
    const tuned_op *op = handle->op;
    const int64_t count = handle->shape[op->indexing.count], live = count - handle->ids.removed;
    const int status =
        tuned_compact_ids(saving->writer.ctx, &saving->ids, &handle->ids, count, live);
    saving->next_id = count + handle->ids.dropped;
    tuned_add_content(saving, "", "next_id", tuned_vector(&saving->next_id, TUNED_I64, 1));
    if (saving->ids.of_row)
        tuned_add_content(saving, "", "ids", tuned_vector(saving->ids.of_row, TUNED_I64, live));
    saving->rows_entry = (int)saving->writer.head.entry_count;
    tuned_add_content(saving, "input/", op->tensor_names[op->indexing.rows],
                      tuned_rows_at(handle, NULL, live));
    return status;
}

static int tuned_include_snapshot(tuned_saving *saving, const tuned_handle *handle) {
    const tuned_layout *layout = tuned_layout_of(saving->writer.ctx, handle);
    tuned_snapshot snapshot = TUNED_DEFAULTS;
    tuned_call call = tuned_layout_call(saving->writer.ctx, handle);
    call.snapshot = &snapshot;
    const int status = layout->snapshot(&call);
    int64_t bytes = 0;
    for (int piece = 0; piece < TUNED_MAX_PIECES && !status; piece++) {
        bytes += snapshot.bytes[piece];
        if (snapshot.bytes[piece])
            tuned_add_content(saving, "piece/", tuned_piece_names[piece],
                              tuned_vector(snapshot.data[piece], TUNED_U8, snapshot.bytes[piece]));
    }
    if (bytes)
        tuned_add_content(saving, "", "layout", tuned_text_tensor(layout->hash));
    return status;
}

static int tuned_put_rows(tuned_archive_writer *writer, const tuned_handle *handle,
                          tuned_tensor rows) {
    const int64_t count = rows.dims[0], bytes = count ? (int64_t)tuned_size(&rows) / count : 0;
    const int64_t most = tuned_min(count, 4 * TUNED_ARCHIVE_BLOCK / (bytes + 1) + 1);
    if (!(rows.data = tuned_alloc(writer->ctx, (size_t)(most * bytes))))
        return TUNED_FAIL(writer->ctx, TUNED_ERROR_MEMORY, "no memory to save a handle");
    int status = TUNED_OK;
    for (int64_t done = 0, cursor = 0; done < count && !status; done += most) {
        rows.dims[0] = tuned_min(most, count - done);
        if (!(status = tuned_read_live_rows(writer->ctx, handle, &cursor, &rows)))
            tuned_put_bytes(writer, rows.data, rows.dims[0] * bytes);
        status = status ? status : writer->has_failed;
    }
    tuned_dealloc(writer->ctx, rows.data);
    return status;
}

static int tuned_write_handle(tuned_saving *saving, const tuned_handle *handle) {
    const tuned_op *op = handle->op;
    tuned_archive_writer *writer = &saving->writer;
    tuned_add_content(saving, "", "op", tuned_text_tensor(op->name));
    for (int field = 0; field < TUNED_MAX_FIELDS; field++) {
        if (!tuned_is_saved_field(op, field))
            continue;
        tuned_spell_field(op, field, handle->shape[field], saving->fields[field]);
        tuned_add_content(saving, "field/", op->field_names[field],
                          tuned_text_tensor(saving->fields[field]));
    }
    saving->rows_entry = TUNED_NONE;
    int status =
        (op->indexing.is_index ? tuned_include_index : tuned_include_inputs)(saving, handle);
    if (!status && tuned_layout_of(writer->ctx, handle)->snapshot && !handle->ids.removed)
        status = tuned_include_snapshot(saving, handle);
    if (status || (status = tuned_begin_archive(writer)))
        return status;
    for (int entry = 0; entry < (int)writer->head.entry_count && !status; entry++) {
        const tuned_tensor *tensor = &saving->contents[entry];
        if (entry == saving->rows_entry)
            status = tuned_put_rows(writer, handle, *tensor);
        else
            tuned_put_bytes(writer, tensor->data, (int64_t)tuned_size(tensor));
        tuned_end_entry(writer);
    }
    return tuned_end_archive(writer, status);
}

/* Nothing of a removed row reaches the file. A snapshot would have some, so it is taken of a copy
 * without them, if there is memory for that. */
static int tuned_save_handle(tuned_ctx *ctx, const tuned_handle *handle, const char *path) {
    if (!path)
        return TUNED_FAIL(ctx, TUNED_ERROR_ARGUMENT, "the path is NULL");
    tuned_saving *saving = (tuned_saving *)tuned_alloc(ctx, sizeof *saving);
    if (!saving)
        return TUNED_FAIL(ctx, TUNED_ERROR_MEMORY, "no memory to save a handle");
    memset(saving, 0, sizeof *saving);
    saving->writer.ctx = ctx, saving->writer.path = path;
    tuned_handle copy;
    const int is_copied = handle->ids.removed && tuned_layout_of(ctx, handle)->snapshot &&
                          !tuned_compact_copy(ctx, handle, &copy);
    const int status = tuned_write_handle(saving, is_copied ? &copy : handle);
    if (is_copied)
        tuned_empty_handle(&copy);
    for (int index = 0; index < TUNED_MAX_TENSORS; index++)
        tuned_release(&saving->inputs[index]);
    tuned_drop_ids(ctx, &saving->ids);
    tuned_dealloc(ctx, saving);
    return status;
}

int tuned_handle_save(tuned_handle *handle, const char *path) {
    tuned_ctx *ctx;
    const int status = tuned_begin_reading(&ctx, handle);
    return status ? status : tuned_end(ctx, tuned_save_handle(ctx, handle, path));
}

/* ---- Loading ---- */

/* For messages: the start of an entry's text, with nothing that a terminal would act on. */
static const char *tuned_printable_text(const tuned_tensor *tensor,
                                        char text[TUNED_ENTRY_NAME_SIZE]) {
    const size_t bytes = tensor->type == TUNED_U8 ? tuned_size(tensor) : 0;
    memset(text, 0, TUNED_ENTRY_NAME_SIZE);
    for (size_t at = 0; at < bytes && at < TUNED_ENTRY_NAME_SIZE - 1; at++) {
        const char letter = ((const char *)tensor->data)[at];
        text[at] = (char)(letter >= ' ' && letter <= '~' ? letter : '?');
    }
    return text;
}

/* Returns whether the entry spells a value of the field. */
static int tuned_read_field(const tuned_op *op, int field, const tuned_tensor *entry,
                            int64_t *value) {
    char text[TUNED_TEXT_SIZE];
    const char *names = op->choice_names[field];
    int64_t last = 0;
    for (*value = 0; names && (names = strchr(names + 1, ' '));)
        last++;
    if (!op->choice_names[field])
        *value = last = strtoll(tuned_printable_text(entry, text), NULL, 10);
    for (; !tuned_is_text(entry, tuned_spell_field(op, field, *value, text)); ++*value)
        if (*value == last)
            return 0;
    return 1;
}

/* Gives `loaded` the file's inputs and shape. A field that the op has gained since then is 0. */
static int tuned_read_inputs(tuned_handle *loaded, const char *path) {
    tuned_ctx *ctx = loaded->ctx;
    const tuned_op *op = loaded->op;
    char text[TUNED_ENTRY_NAME_SIZE];
    const tuned_tensor name = tuned_find_entry(&loaded->file, "", "op");
    if (!tuned_is_text(&name, op->name))
        return TUNED_REFUSE_FILE(ctx, path, "has a handle of '%s', not of %s",
                                 tuned_printable_text(&name, text), op->name);
    tuned_call call = tuned_layout_call(ctx, loaded);
    for (int field = 0; field < TUNED_MAX_FIELDS; field++) {
        if (!tuned_is_saved_field(op, field))
            continue;
        const tuned_tensor entry =
            tuned_find_entry(&loaded->file, "field/", op->field_names[field]);
        if (entry.type && !tuned_read_field(op, field, &entry, &call.shape[field]))
            return TUNED_REFUSE_FILE(ctx, path, "has %s=%s, which this header does not know",
                                     op->field_names[field], tuned_printable_text(&entry, text));
    }
    for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        if (op->roles[index] != TUNED_ROLE_PREPARE)
            continue;
        loaded->inputs[index] = tuned_find_entry(&loaded->file, "input/", op->tensor_names[index]);
        if (!loaded->inputs[index].type)
            return TUNED_REFUSE_FILE(ctx, path, "has no %s", op->tensor_names[index]);
    }
    const char *reason = "";
    if (op->bind(&call, TUNED_STAGE_PREPARE, &reason))
        return TUNED_REFUSE_FILE(ctx, path, "does not fit this header's %s", reason);
    memcpy(loaded->shape, call.shape, sizeof call.shape);
    loaded->has_inputs = 1;
    return TUNED_OK;
}

static int tuned_read_ids(tuned_handle *loaded, const char *path) {
    const tuned_tensor next = tuned_find_entry(&loaded->file, "", "next_id");
    const tuned_tensor listed = tuned_find_entry(&loaded->file, "", "ids");
    const int64_t count = loaded->shape[loaded->op->indexing.count];
    const int64_t next_id =
        next.type == TUNED_I64 && tuned_elements(&next) == 1 ? *(const int64_t *)next.data : -1;
    int64_t *ids = (int64_t *)listed.data;
    int is_sound =
        next_id == count || (next_id > count && next_id < (int64_t)1 << 62 &&
                             listed.type == TUNED_I64 && tuned_elements(&listed) == count);
    for (int64_t row = 0; is_sound && next_id > count && row < count; row++)
        is_sound = ids[row] > (row ? ids[row - 1] : -1) && ids[row] < next_id;
    if (!is_sound)
        return TUNED_REFUSE_FILE(loaded->ctx, path, "is damaged in its %s", "ids");
    const tuned_ids saved = {next_id - count, 0, ids, NULL};
    return tuned_compact_ids(loaded->ctx, &loaded->ids, &saved, count, count);
}

static int tuned_prepare_loaded(tuned_handle *loaded, const char *path) {
    tuned_saved_layout saved = TUNED_DEFAULTS;
    saved.hash = tuned_find_entry(&loaded->file, "", "layout");
    for (int piece = 0; piece < TUNED_MAX_PIECES; piece++) {
        const tuned_tensor entry =
            tuned_find_entry(&loaded->file, "piece/", tuned_piece_names[piece]);
        saved.snapshot.data[piece] = entry.type ? entry.data : loaded->file.data;
        saved.snapshot.bytes[piece] = entry.type ? (int64_t)tuned_size(&entry) : 0;
    }
    const int status = tuned_prepare_handle(loaded, 1, saved.hash.type ? &saved : NULL);
    return status == TUNED_ERROR_FILE
               ? TUNED_REFUSE_FILE(loaded->ctx, path, "is damaged in its %s", "layout")
               : status;
}

/* Leaves `loaded` for tuned_empty_handle in any case. */
static int tuned_open_saved(tuned_handle *loaded, const char *path) {
    if (!path)
        return TUNED_FAIL(loaded->ctx, TUNED_ERROR_ARGUMENT, "the path is NULL");
    const int status = tuned_open_archive(loaded->ctx, path, INT64_MAX, &loaded->file);
    return status ? status : tuned_read_inputs(loaded, path);
}

int tuned_handle_load(tuned_handle **handle, tuned_ctx *ctx, int op, const char *path,
                      const tuned_hints *hints) {
    if (!handle)
        return TUNED_ERROR_ARGUMENT;
    *handle = NULL;
    int status = tuned_begin(&ctx, ctx);
    if (status)
        return status;
    tuned_handle *loaded;
    if ((status = tuned_make_handle(&loaded, ctx, &ctx->router->catalog->ops[op], NULL, hints)))
        return tuned_end(ctx, status);
    status = tuned_open_saved(loaded, path);
    if (!status && loaded->op->indexing.is_index)
        status = tuned_read_ids(loaded, path);
    if (!status)
        status = tuned_prepare_loaded(loaded, path);
    return tuned_end(ctx, tuned_deliver_handle(handle, loaded, status));
}
