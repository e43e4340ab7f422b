#include "prepared.h"

/* The constructor's arguments by name, with the arrays that are kept and without the context. */
static PyObject *make_recipe(const Call *call, const Signature *signature, Arguments arguments) {
    arguments.context = NULL;
    for (int index = 0; index < call->op->tensor_count; index++)
        arguments.tensors[index] = call->arrays[index].object;
    return arguments_by_name(&arguments, signature);
}

static int prepare(Prepared *prepared, const OpSpec *op, const Signature *signature,
                   Arguments *arguments) {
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
    if (!hints.keeps_input) {
        call_close(call);
        return 0;
    }
    prepared->recipe = make_recipe(call, signature, *arguments);
    return prepared->recipe ? 0 : -1;
}

PyObject *prepared_new(PyTypeObject *type, const OpSpec *op, const Signature *signature,
                       PyObject *values, PyObject *keywords) {
    Arguments arguments;
    if (arguments_from_tuple(&arguments, signature, values, keywords) < 0)
        return NULL;
    PyObject *self = type->tp_alloc(type, 0);
    if (self && prepare((Prepared *)self, op, signature, &arguments) < 0)
        Py_CLEAR(self);
    return self;
}

void prepared_dealloc(PyObject *self) {
    Prepared *prepared = (Prepared *)self;
    PyTypeObject *type = Py_TYPE(self);
    if (prepared->handle) {
        /* It may have to wait for another thread's call. */
        PyThreadState *thread = PyEval_SaveThread();
        core_free(prepared->handle);
        context_leave(prepared->context, thread, TUNED_OK);
    }
    call_close(&prepared->prepare);
    Py_XDECREF(prepared->recipe);
    Py_XDECREF(prepared->context);
    type->tp_free(self);
    Py_DECREF(type);
}

PyObject *prepared_run(PyObject *self, const Signature *signature, PyObject *const *values,
                       Py_ssize_t count, PyObject *names) {
    const Prepared *prepared = (Prepared *)self;
    Arguments arguments;
    if (arguments_from_vector(&arguments, signature, values, count, names) < 0)
        return NULL;
    return call_run(prepared->prepare.op, prepared->context, prepared->handle,
                    prepared->prepare.operands.shape, &arguments);
}

PyObject *prepared_recipe(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    PyObject *recipe = ((Prepared *)self)->recipe;
    if (!recipe)
        return PyErr_Format(PyExc_TypeError,
                            "a %s can be pickled only if it was made with keeps_input=True",
                            Py_TYPE(self)->tp_name);
    return Py_BuildValue("(()N)", PyDict_Copy(recipe));
}

PyObject *prepared_get_field(PyObject *self, void *closure) {
    const Call *call = &((Prepared *)self)->prepare;
    const FieldSpec *field = closure;
    return field_value(field, call->operands.shape[field - call->op->fields]);
}

PyObject *prepared_get_context(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_NewRef(((Prepared *)self)->context);
}
