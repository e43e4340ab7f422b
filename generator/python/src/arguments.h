/* Matching Python's arguments to a signature, and reading the plain ones among them. A function
 * that fails returns -1 with an exception. */
#ifndef ARGUMENTS_H
#define ARGUMENTS_H

#include <Python.h>

#include "spec.h"

/* Borrowed references. One is NULL if it was left out, or is optional and was None. */
typedef struct {
    PyObject *tensors[MAX_TENSORS], *fields[MAX_FIELDS], *scalars[MAX_SCALARS];
    PyObject *values[2]; /* of a method other than run */
    PyObject *out, *hints, *keeps_input, *context;
} Arguments;

/* For a method that is METH_FASTCALL | METH_KEYWORDS. */
int arguments_from_vector(Arguments *arguments, const Signature *signature, PyObject *const *values,
                          Py_ssize_t count, PyObject *names);

/* For a constructor. */
int arguments_from_tuple(Arguments *arguments, const Signature *signature, PyObject *values,
                         PyObject *keywords);

/* Moves what `out` holds to the outputs' places among the tensors. */
int arguments_spread_out(Arguments *arguments, const OpSpec *op);

/* One that overflows becomes the nearest, which the op's limits then refuse by name. */
int read_integer(const char *name, PyObject *value, int64_t *number);

/* `value` may be NULL for a choice's default. */
int read_field(const FieldSpec *field, PyObject *value, int64_t *code);

int read_scalar(const ScalarSpec *scalar, PyObject *value, double *number);

int read_hints(const OpSpec *op, const Arguments *arguments, Hints *hints);

/* The number or name that a field's code stands for. */
PyObject *field_value(const FieldSpec *field, int64_t code);

#endif
