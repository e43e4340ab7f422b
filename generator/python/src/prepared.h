/* What the classes of ops with prepare have in common. Each class lists its own methods and
 * attributes, in ops.c. */
#ifndef PREPARED_H
#define PREPARED_H

#include "call.h"

typedef struct {
    PyObject base;
    Call prepare; /* its shape, and with keeps_input its arrays */
    Context *context;
    Handle *handle;
    PyObject *recipe; /* with keeps_input, the keywords that make it again */
} Prepared;

PyObject *prepared_new(PyTypeObject *type, const OpSpec *op, const Signature *signature,
                       PyObject *values, PyObject *keywords);

void prepared_dealloc(PyObject *self);

PyObject *prepared_run(PyObject *self, const Signature *signature, PyObject *const *values,
                       Py_ssize_t count, PyObject *names);

/* __getnewargs_ex__, for pickle. */
PyObject *prepared_recipe(PyObject *self, PyObject *nothing);

/* The closure is the field's FieldSpec. */
PyObject *prepared_get_field(PyObject *self, void *closure);

PyObject *prepared_get_context(PyObject *self, void *closure);

#endif
