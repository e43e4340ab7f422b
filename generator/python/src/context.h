/* The class Context, and statuses as exceptions. */
#ifndef CONTEXT_H
#define CONTEXT_H

#include <Python.h>

#include "core.h"

typedef struct {
    PyObject base;
    tuned_ctx *ctx;
} Context;

/* Adds Context, Error and default_context. */
int context_add_to(PyObject *module);

/* A new reference to `argument`, or to the default context for NULL. */
Context *context_from(PyObject *argument);

/* Takes the GIL back after PyEval_SaveThread. If the calls' status is a failure, raises it and
 * returns -1. */
int context_leave(Context *context, PyThreadState *thread, int status);

PyObject *exception_for(int status);

#endif
