/* One call of an op: from Python's arguments to checked operands, and from those to the result. */
#ifndef CALL_H
#define CALL_H

#include "arguments.h"
#include "arrays.h"
#include "context.h"

typedef struct {
    const OpSpec *op;
    Operands operands;
    Array arrays[MAX_TENSORS];
} Call;

/* Converts the inputs of a stage, checks everything and allocates the outputs that were not given.
 * `prepared` is the shape that prepare found, or NULL. Returns -1 with an exception on failure.
 * Either way, call_close must follow. */
int call_open(Call *call, const OpSpec *op, Stage stage, const int64_t *prepared,
              Arguments *arguments);

void call_close(Call *call);

/* Runs an op, and gives what it wrote: one array, or a tuple of several. `handle` and `prepared`
 * are NULL for an op without prepare. */
PyObject *call_run(const OpSpec *op, Context *context, Handle *handle, const int64_t *prepared,
                   Arguments *arguments);

/* The body of an op's function. */
PyObject *call_function(const OpSpec *op, const Signature *signature, PyObject *const *values,
                        Py_ssize_t count, PyObject *names);

#endif
