#include "runtime/header/api/archive.h"

#include "runtime/header/api/checksum.h"
#include "runtime/header/threads/pool.h"

/* The first byte is no text, and the line ends show whether a transfer has changed them. */
static const char tuned_archive_magic[8] = {'\x89', 'T', 'U', 'N', 'E', '\r', '\n', '\n'};

static int64_t tuned_block_count(int64_t body_bytes) {
    return tuned_div_up(body_bytes, TUNED_ARCHIVE_BLOCK);
}

static int64_t tuned_table_bytes(const tuned_archive_head *head) {
    return (int64_t)(sizeof *head + head->entry_count * sizeof(tuned_archive_entry));
}

static void tuned_name_entry(char *to, const char *prefix, const char *name) {
    memset(to, 0, TUNED_ENTRY_NAME_SIZE);
    snprintf(to, TUNED_ENTRY_NAME_SIZE, "%.7s%.40s", prefix, name);
}

/* ---- Writing ---- */

void tuned_list_entry(tuned_archive_writer *writer, const char *prefix, const char *name,
                      const tuned_tensor *outline) {
    tuned_archive_entry *entry = &writer->entries[writer->head.entry_count++];
    tuned_name_entry(entry->name, prefix, name);
    entry->type = (uint32_t)outline->type, entry->rank = (uint32_t)outline->rank;
    memcpy(entry->dims, outline->dims, (size_t)outline->rank * sizeof *entry->dims);
    entry->offset = writer->head.body_bytes;
    writer->head.body_bytes += tuned_round_up((int64_t)tuned_size(outline), TUNED_ALIGNMENT);
}

static int tuned_cannot_write(const tuned_archive_writer *writer) {
    return TUNED_REFUSE_FILE(writer->ctx, writer->path, "cannot be written: %s", strerror(errno));
}

int tuned_begin_archive(tuned_archive_writer *writer) {
    tuned_archive_head *head = &writer->head;
    const int64_t start = tuned_round_up(tuned_table_bytes(head), TUNED_ALIGNMENT);
    for (uint32_t index = 0; index < head->entry_count; index++)
        writer->entries[index].offset += start;
    memcpy(head->magic, tuned_archive_magic, sizeof tuned_archive_magic);
    head->version = TUNED_ARCHIVE_VERSION;
    head->body_bytes += start;
    const int64_t bytes = TUNED_ARCHIVE_BLOCK + 8 * tuned_block_count(head->body_bytes);
    if (!(writer->block = (char *)tuned_alloc(writer->ctx, (size_t)bytes)))
        return TUNED_FAIL(writer->ctx, TUNED_ERROR_MEMORY, "no memory to save a handle");
    if (!tuned_begin_replacement(&writer->replacement, writer->path)) {
        const int status = tuned_cannot_write(writer);
        tuned_dealloc(writer->ctx, writer->block);
        return status;
    }
    tuned_put_bytes(writer, head, sizeof *head);
    tuned_put_bytes(writer, writer->entries, tuned_table_bytes(head) - (int64_t)sizeof *head);
    tuned_end_entry(writer);
    return TUNED_OK;
}

static void tuned_write_out(tuned_archive_writer *writer, const void *data, int64_t bytes) {
    if (!writer->has_failed && !fwrite(data, (size_t)bytes, 1, writer->replacement.file))
        writer->has_failed = tuned_cannot_write(writer);
}

void tuned_put_bytes(tuned_archive_writer *writer, const void *data, int64_t bytes) {
    for (int64_t done = 0, part; done < bytes && !writer->has_failed; done += part) {
        const int64_t number = writer->written / TUNED_ARCHIVE_BLOCK;
        const int64_t held = writer->written % TUNED_ARCHIVE_BLOCK;
        part = tuned_min(bytes - done, TUNED_ARCHIVE_BLOCK - held);
        memcpy(writer->block + held, (const char *)data + done, (size_t)part);
        writer->written += part;
        if (held + part == TUNED_ARCHIVE_BLOCK || writer->written == writer->head.body_bytes) {
            const uint64_t sum = tuned_xxh64(writer->block, held + part, (uint64_t)number);
            memcpy(writer->block + TUNED_ARCHIVE_BLOCK + 8 * number, &sum, sizeof sum);
            tuned_write_out(writer, writer->block, held + part);
        }
    }
}

void tuned_end_entry(tuned_archive_writer *writer) {
    static const char zeros[TUNED_ALIGNMENT] = {0};
    tuned_put_bytes(writer, zeros, -writer->written & (TUNED_ALIGNMENT - 1));
}

int tuned_end_archive(tuned_archive_writer *writer, int status) {
    if (!status) {
        tuned_write_out(writer, writer->block + TUNED_ARCHIVE_BLOCK,
                        8 * tuned_block_count(writer->head.body_bytes));
        status = writer->has_failed;
    }
    if (!tuned_end_replacement(&writer->replacement, !status) && !status)
        status = tuned_cannot_write(writer);
    tuned_dealloc(writer->ctx, writer->block);
    return status;
}

/* ---- Reading ---- */

static const tuned_archive_head *tuned_head_of(const tuned_mapped_file *archive) {
    return (const tuned_archive_head *)(const void *)archive->data;
}

static const tuned_archive_entry *tuned_entries_of(const tuned_mapped_file *archive) {
    return (const tuned_archive_entry *)(const void *)(tuned_head_of(archive) + 1);
}

static int tuned_check_head(tuned_ctx *ctx, const char *path, const tuned_mapped_file *archive) {
    const tuned_archive_head *head = tuned_head_of(archive);
    const long long bytes = archive->bytes;
    if (!bytes || memcmp(head, tuned_archive_magic,
                         (size_t)tuned_min(bytes, sizeof tuned_archive_magic)) != 0)
        return TUNED_REFUSE_FILE(ctx, path, "is %s", bytes ? "not a saved handle" : "empty");
    if (bytes < (long long)sizeof *head)
        return TUNED_REFUSE_FILE(ctx, path, "is cut short after %lld bytes", bytes);
    if (head->version != TUNED_ARCHIVE_VERSION)
        return TUNED_REFUSE_FILE(ctx, path, "has format version %u, and this header reads %d",
                                 (unsigned)head->version, TUNED_ARCHIVE_VERSION);
    if (head->entry_count > TUNED_MAX_ENTRIES || head->body_bytes < tuned_table_bytes(head) ||
        head->body_bytes > (int64_t)1 << 60 || head->body_bytes % TUNED_ALIGNMENT)
        return TUNED_REFUSE_FILE(ctx, path, "is damaged in its first %zu bytes", sizeof *head);
    const long long whole = head->body_bytes + 8 * tuned_block_count(head->body_bytes);
    if (bytes != whole)
        return TUNED_REFUSE_FILE(ctx, path, "is %s: it has %lld bytes, and should have %lld",
                                 bytes < whole ? "cut short" : "too long", bytes, whole);
    return TUNED_OK;
}

typedef struct tuned_archive_audit {
    const tuned_mapped_file *archive;
    int64_t blocks;
    int64_t damaged; /* 1 + some block that fails, or 0 */
} tuned_archive_audit;

enum { TUNED_BLOCKS_AT_ONCE = 8 };

static void tuned_audit_blocks(void *job, int64_t task, int thread) {
    tuned_archive_audit *audit = (tuned_archive_audit *)job;
    const char *data = audit->archive->data;
    const int64_t body = tuned_head_of(audit->archive)->body_bytes;
    const int64_t first = task * TUNED_BLOCKS_AT_ONCE;
    const int64_t end = tuned_min(first + TUNED_BLOCKS_AT_ONCE, audit->blocks);
    tuned_populate_pages(data + first * TUNED_ARCHIVE_BLOCK,
                         tuned_min(end * TUNED_ARCHIVE_BLOCK, body) - first * TUNED_ARCHIVE_BLOCK);
    for (int64_t number = first; number < end; number++) {
        const int64_t start = number * TUNED_ARCHIVE_BLOCK;
        const uint64_t sum = tuned_xxh64(data + start, tuned_min(TUNED_ARCHIVE_BLOCK, body - start),
                                         (uint64_t)number);
        if (memcmp(&sum, data + body + 8 * number, sizeof sum) != 0)
            __atomic_store_n(&audit->damaged, number + 1, __ATOMIC_RELAXED);
    }
    (void)thread;
}

static int tuned_audit_archive(tuned_call *call) {
    tuned_archive_audit *audit = (tuned_archive_audit *)call->prepared;
    tuned_parallel(call->ctx, tuned_threads(call->ctx),
                   tuned_div_up(audit->blocks, TUNED_BLOCKS_AT_ONCE), tuned_audit_blocks, audit);
    return audit->damaged ? TUNED_ERROR_FILE : TUNED_OK;
}

static int tuned_check_sums(tuned_ctx *ctx, const char *path, const tuned_mapped_file *archive,
                            int64_t bytes) {
    const int64_t body = tuned_head_of(archive)->body_bytes;
    tuned_archive_audit audit = {archive, tuned_block_count(tuned_min(bytes, body)), 0};
    tuned_call call = TUNED_DEFAULTS;
    call.ctx = ctx, call.prepared = &audit;
    if (tuned_run_in_place(&call, tuned_audit_archive))
        return TUNED_REFUSE_FILE(ctx, path, "is damaged: the checksum of MiB %lld is wrong",
                                 (long long)audit.damaged);
    return TUNED_OK;
}

/* An invalid tensor, unless the entry lies within the body. */
static tuned_tensor tuned_entry_tensor(const tuned_mapped_file *archive,
                                       const tuned_archive_entry *entry) {
    const int64_t body = tuned_head_of(archive)->body_bytes;
    tuned_tensor tensor;
    if (entry->type > 255 || entry->rank > TUNED_MAX_RANK ||
        tuned_shape_tensor(&tensor, (tuned_dtype)entry->type, (int)entry->rank, entry->dims) ||
        entry->offset < 0 || entry->offset > body || entry->offset % TUNED_ALIGNMENT ||
        (int64_t)tuned_size(&tensor) > body - entry->offset)
        return tuned_invalid();
    tensor.data = (void *)(archive->data + entry->offset);
    tensor.flags = TUNED_READ_ONLY;
    return tensor;
}

int tuned_open_archive(tuned_ctx *ctx, const char *path, int64_t checked_bytes,
                       tuned_mapped_file *archive) {
    if (!tuned_map_file(path, archive))
        return TUNED_REFUSE_FILE(ctx, path, "cannot be read: %s", strerror(errno));
    int status = tuned_check_head(ctx, path, archive);
    if (!status)
        status = tuned_check_sums(ctx, path, archive, checked_bytes);
    for (uint32_t index = 0; !status && index < tuned_head_of(archive)->entry_count; index++)
        if (!tuned_entry_tensor(archive, &tuned_entries_of(archive)[index]).type)
            status = TUNED_REFUSE_FILE(ctx, path, "is damaged in entry %u", (unsigned)index + 1);
    if (status)
        tuned_unmap_file(archive);
    return status;
}

tuned_tensor tuned_find_entry(const tuned_mapped_file *archive, const char *prefix,
                              const char *name) {
    char wanted[TUNED_ENTRY_NAME_SIZE];
    tuned_name_entry(wanted, prefix, name);
    for (uint32_t index = 0; index < tuned_head_of(archive)->entry_count; index++)
        if (memcmp(tuned_entries_of(archive)[index].name, wanted, sizeof wanted) == 0)
            return tuned_entry_tensor(archive, &tuned_entries_of(archive)[index]);
    return tuned_invalid();
}
