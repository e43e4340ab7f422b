#include "prepared.h"

#include <unistd.h>

static int prepare(Prepared *prepared, const OpSpec *op, Arguments *arguments) {
    Call *call = &prepared->prepare;
    Hints hints;
    if (call_open(call, op, STAGE_PREPARE, NULL, arguments) < 0 ||
        read_hints(op, arguments, &hints) < 0 ||
        !(prepared->context = context_from(arguments->context)))
        return -1;
    PyThreadState *thread = PyEval_SaveThread();
    const int status =
        core_prepare(prepared->context->ctx, &call->operands, &hints, &prepared->handle);
    if (context_leave(prepared->context, thread, status) < 0)
        return -1;
    if (!hints.keeps_input)
        call_close(call);
    return 0;
}

PyObject *prepared_new(PyTypeObject *type, const OpSpec *op, const Signature *signature,
                       PyObject *values, PyObject *keywords) {
    Arguments arguments;
    if (arguments_from_tuple(&arguments, signature, values, keywords) < 0)
        return NULL;
    PyObject *self = type->tp_alloc(type, 0);
    if (self && prepare((Prepared *)self, op, &arguments) < 0)
        Py_CLEAR(self);
    return self;
}

void prepared_dealloc(PyObject *self) {
    Prepared *prepared = (Prepared *)self;
    PyTypeObject *type = Py_TYPE(self);
    PyThreadState *thread = PyEval_SaveThread();
    core_free(prepared->handle);
    PyEval_RestoreThread(thread);
    call_close(&prepared->prepare);
    Py_XDECREF(prepared->context);
    type->tp_free(self);
    Py_DECREF(type);
}

PyObject *prepared_call(Method *method, const OpSpec *op, const Signature *signature,
                        PyObject *self, PyObject *const *values, Py_ssize_t count,
                        PyObject *names) {
    Arguments arguments;
    if (arguments_from_vector(&arguments, signature, values, count, names) < 0)
        return NULL;
    return method(self, op, &arguments);
}

PyObject *method_run(PyObject *self, const OpSpec *op, Arguments *arguments) {
    const Prepared *prepared = (Prepared *)self;
    return call_run(op, prepared->context, prepared->handle, prepared->prepare.operands.shape,
                    arguments);
}

PyObject *method_save(PyObject *self, const OpSpec *Py_UNUSED(op), Arguments *arguments) {
    const Prepared *prepared = (Prepared *)self;
    PyObject *path;
    if (!PyUnicode_FSConverter(arguments->values[0], &path))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const int status = core_save(prepared->handle, PyBytes_AS_STRING(path));
    const int result = context_leave(prepared->context, thread, status);
    Py_DECREF(path);
    return result < 0 ? NULL : Py_NewRef(Py_None);
}

static int load(Prepared *prepared, const OpSpec *op, const Arguments *arguments,
                const char *path) {
    Call *call = &prepared->prepare;
    Hints hints;
    *call = (Call){.op = op, .operands.op = op->index};
    if (read_hints(op, arguments, &hints) < 0 ||
        !(prepared->context = context_from(arguments->context)))
        return -1;
    PyThreadState *thread = PyEval_SaveThread();
    const int status =
        core_load(prepared->context->ctx, op->index, path, &hints, &prepared->handle);
    if (status == TUNED_OK)
        core_shape(prepared->handle, call->operands.shape);
    if (context_leave(prepared->context, thread, status) == 0)
        return 0;
    /* Programs catch FileNotFoundError and its like. */
    if (status == TUNED_ERROR_FILE && access(path, R_OK) != 0) {
        const int cause = errno;
        PyErr_Clear();
        errno = cause;
        PyErr_SetFromErrnoWithFilename(PyExc_OSError, path);
    }
    return -1;
}

PyObject *method_load(PyObject *self, const OpSpec *op, Arguments *arguments) {
    PyTypeObject *type = (PyTypeObject *)self;
    PyObject *path;
    if (!PyUnicode_FSConverter(arguments->values[0], &path))
        return NULL;
    PyObject *loaded = type->tp_alloc(type, 0);
    if (loaded && load((Prepared *)loaded, op, arguments, PyBytes_AS_STRING(path)) < 0)
        Py_CLEAR(loaded);
    Py_DECREF(path);
    return loaded;
}

int64_t prepared_answer(const Prepared *prepared, PyThreadState *thread, int64_t count) {
    context_leave(prepared->context, thread, count < 0 ? TUNED_ERROR_ARGUMENT : TUNED_OK);
    return count;
}

int64_t prepared_field(const Prepared *prepared, int field) {
    if (field != prepared->prepare.op->rows_field)
        return prepared->prepare.operands.shape[field];
    int64_t shape[MAX_FIELDS] = {0};
    PyThreadState *thread = PyEval_SaveThread(); /* it may wait for a change */
    core_shape(prepared->handle, shape);
    return prepared_answer(prepared, thread, shape[field]);
}

PyObject *prepared_get_field(PyObject *self, void *closure) {
    const Prepared *prepared = (Prepared *)self;
    const FieldSpec *field = closure;
    const int64_t code = prepared_field(prepared, (int)(field - prepared->prepare.op->fields));
    return PyErr_Occurred() ? NULL : field_value(field, code);
}

PyObject *prepared_get_context(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_NewRef(((Prepared *)self)->context);
}
