/* The class Context, and statuses as exceptions. */
#ifndef CONTEXT_H
#define CONTEXT_H

#include <Python.h>

#include "core.h"

#include <pthread.h>

typedef struct {
    PyObject base;
    tuned_ctx *ctx;
    /* Held from a call until its reason is read, which another thread's call could replace. */
    pthread_mutex_t mutex;
    unsigned forks; /* core_forks() in the process that the mutex is of */
} Context;

/* Adds Context, Error and default_context. */
int context_add_to(PyObject *module);

/* A new reference to `argument`, or to the default context for NULL. */
Context *context_from(PyObject *argument);

/* Lets go of the GIL for calls on the header. */
PyThreadState *context_enter(Context *context);

/* Takes the GIL back. If the calls' status is a failure, raises it and returns -1. */
int context_leave(Context *context, PyThreadState *thread, int status);

PyObject *exception_for(int status);

#endif
