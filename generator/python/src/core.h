/* The header's calls, for an op that is named by its index. Nothing here knows Python. */
#ifndef CORE_H
#define CORE_H

#include "tuned.h"

#define MAX_FIELDS TUNED_MAX_FIELDS
#define MAX_TENSORS TUNED_MAX_TENSORS
#define MAX_SCALARS TUNED_MAX_SCALARS

typedef enum { STAGE_PREPARE, STAGE_RUN } Stage;

/* The arrays are in the order of op.lua. */
typedef struct {
    int op;
    Stage stage;
    int64_t shape[MAX_FIELDS];
    tuned_tensor tensors[MAX_TENSORS];
    double scalars[MAX_SCALARS];
} Operands;

typedef struct {
    int64_t shape[MAX_FIELDS];
    int64_t calls;
    int keeps_input;
} Hints;

typedef struct tuned_handle Handle;

/* The value that the tensors and the earlier fields give to a field. */
int64_t core_read_field(const Operands *operands, int field);

/* Checks the fields against the op's limits. *reason is a static string. */
int core_check_shape(const Operands *operands, const char **reason);

/* Sets the type and dims that a tensor has at a valid shape. */
void core_describe(Operands *operands, int tensor);

/* Checks the types and dims of tensors that need not have their memory yet. */
int core_check_tensors(const Operands *operands, const char **reason);

int core_prepare(tuned_ctx *ctx, const Operands *operands, const Hints *hints, Handle **handle);

/* `handle` is NULL for an op without prepare. */
int core_run(tuned_ctx *ctx, Handle *handle, const Operands *operands);

int core_load(tuned_ctx *ctx, int op, const char *path, const Hints *hints, Handle **handle);
int core_save(Handle *handle, const char *path);

/* The fields that are known at prepare. An index counts the rows that it has now. */
void core_shape(Handle *handle, int64_t *shape);

void core_free(Handle *handle);

/* These are for an index. */
int core_add(Handle *handle, const tuned_tensor *rows, int64_t *first_id);
int core_remove(Handle *handle, const tuned_tensor *ids);
int core_replace(Handle *handle, int64_t id, const tuned_tensor *row);
int core_get(Handle *handle, const tuned_tensor *ids, const tuned_tensor *rows);
int64_t core_next_id(Handle *handle);

#endif
