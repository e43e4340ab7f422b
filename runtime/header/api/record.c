/* A workload's repeated shapes add up, so the file is only ever appended to. A shape gets a line
 * whenever its count has doubled, so a program that never closes its context has half at least. */
#include "runtime/header/api/record.h"

#define TUNED_RECORD_BITS 12
#define TUNED_MAX_RECORDED 2000 /* as many shapes as a workload may have */

typedef struct tuned_tally {
    const tuned_op *op; /* NULL when empty */
    int64_t shape[TUNED_MAX_FIELDS];
    int64_t written, pending; /* calls */
} tuned_tally;

typedef struct tuned_record {
    FILE *file;
    int count;
    tuned_tally tallies[1 << TUNED_RECORD_BITS];
} tuned_record;

int tuned_start_record(tuned_ctx *ctx, const char *path) {
    tuned_record *record = (tuned_record *)tuned_alloc(ctx, sizeof *record);
    if (!record)
        return TUNED_FAIL(ctx, TUNED_ERROR_MEMORY, "no memory to record calls");
    memset(record, 0, sizeof *record);
    if (!(record->file = fopen(path, "a" TUNED_UNINHERITED))) {
        tuned_dealloc(ctx, record);
        return TUNED_FAIL(ctx, TUNED_ERROR_ARGUMENT,
                          "cannot record calls: %.800s cannot be written", path);
    }
    ctx->shared->record = record;
    return TUNED_OK;
}

/* Each line is flushed whole, so that processes can share a file. */
static void tuned_write_tally(tuned_ctx *ctx, tuned_tally *tally) {
    FILE *file = ctx->shared->record->file;
    fputs(tally->op->name, file);
    for (int field = 0; field < TUNED_MAX_FIELDS && tally->op->field_names[field]; field++) {
        char text[TUNED_TEXT_SIZE];
        fprintf(file, "%c%s=%s", field ? ',' : ' ', tally->op->field_names[field],
                tuned_spell_field(tally->op, field, tally->shape[field], text));
    }
    fprintf(file, " weight=%lld\n", (long long)tally->pending);
    if (fflush(file))
        tuned_explain(ctx, "the record of calls could not be written");
    tally->written += tally->pending;
    tally->pending = 0;
}

static void tuned_tally_call(tuned_ctx *ctx, const tuned_op *op, const int64_t *shape) {
    tuned_record *record = ctx->shared->record;
    uint64_t hash = (uint64_t)op->first_variant;
    for (int field = 0; field < TUNED_MAX_FIELDS; field++) {
        if (op->size_fields >> field & 1 && !shape[field])
            return; /* an empty call has nothing to tune */
        hash = (hash + (uint64_t)shape[field]) * 0x9e3779b97f4a7c15u;
    }
    tuned_tally *tally = &record->tallies[hash >> (64 - TUNED_RECORD_BITS)];
    while (tally->op && (tally->op != op || memcmp(tally->shape, shape, sizeof tally->shape) != 0))
        tally = &record->tallies[(tally - record->tallies + 1) % (1 << TUNED_RECORD_BITS)];
    if (!tally->op) {
        if (record->count == TUNED_MAX_RECORDED)
            return;
        if (++record->count == TUNED_MAX_RECORDED)
            fputs("# The record is full, so it counts no further shapes.\n", record->file);
        tally->op = op;
        memcpy(tally->shape, shape, sizeof tally->shape);
    }
    if (++tally->pending >= tally->written)
        tuned_write_tally(ctx, tally);
}

void tuned_record_call(tuned_ctx *ctx, const tuned_op *op, const int64_t *shape) {
    pthread_mutex_lock(tuned_mutex_for(TUNED_RECORDING));
    tuned_tally_call(ctx, op, shape);
    pthread_mutex_unlock(tuned_mutex_for(TUNED_RECORDING));
}

void tuned_forget_calls(tuned_ctx *ctx) {
    tuned_record *record = ctx->shared->record;
    for (int index = 0; record && index < 1 << TUNED_RECORD_BITS; index++)
        record->tallies[index].pending = 0;
}

void tuned_stop_record(tuned_ctx *ctx) {
    tuned_record *record = ctx->shared->record;
    if (!record)
        return;
    for (int index = 0; index < 1 << TUNED_RECORD_BITS; index++)
        if (record->tallies[index].pending)
            tuned_write_tally(ctx, &record->tallies[index]);
    fclose(record->file);
    tuned_dealloc(ctx, record);
}
