/* What the classes of ops with prepare have in common. Each class lists its own methods and
 * attributes, in ops.c. */
#ifndef PREPARED_H
#define PREPARED_H

#include "call.h"

typedef struct {
    PyObject base;
    Call prepare; /* its shape at first, and with keeps_input its arrays */
    Context *context;
    Handle *handle;
} Prepared;

PyObject *prepared_new(PyTypeObject *type, const OpSpec *op, const Signature *signature,
                       PyObject *values, PyObject *keywords);

void prepared_dealloc(PyObject *self);

/* `self` is the class for a class method. */
typedef PyObject *Method(PyObject *self, const OpSpec *op, Arguments *arguments);

/* The body of a method that is METH_FASTCALL | METH_KEYWORDS. */
PyObject *prepared_call(Method *method, const OpSpec *op, const Signature *signature,
                        PyObject *self, PyObject *const *values, Py_ssize_t count, PyObject *names);

Method method_run, method_save, method_load;

/* Takes the GIL back after the header has counted something. For its -1 there is an exception. */
int64_t prepared_answer(const Prepared *prepared, PyThreadState *thread, int64_t count);

/* A field as it is now, or -1 with an exception. */
int64_t prepared_field(const Prepared *prepared, int field);

/* The closure is the field's FieldSpec. */
PyObject *prepared_get_field(PyObject *self, void *closure);

PyObject *prepared_get_context(PyObject *self, void *closure);

#endif
