#include "context.h"

#include "module.h"

static PyObject *error_type;
static Context *shared;

PyObject *exception_for(int status) {
    switch (status) {
    case TUNED_ERROR_ARGUMENT:
    case TUNED_ERROR_SHAPE:
    case TUNED_ERROR_LIMIT:
    case TUNED_ERROR_OVERLAP:
        return PyExc_ValueError;
    case TUNED_ERROR_TYPE:
        return PyExc_TypeError;
    case TUNED_ERROR_MEMORY:
        return PyExc_MemoryError;
    case TUNED_ERROR_FILE:
        return PyExc_OSError;
    default:
        return error_type;
    }
}

/* A driver's log may be in any encoding. */
static PyObject *text_of(const char *text) {
    return PyUnicode_FromFormat("%s", text);
}

static void raise_status(int status, const char *reason) {
    PyErr_Format(exception_for(status), "%s", *reason ? reason : tuned_strerror(status));
}

int context_leave(Context *context, PyThreadState *thread, int status) {
    PyEval_RestoreThread(thread);
    if (status)
        raise_status(status, tuned_reason(context->ctx));
    return status ? -1 : 0;
}

static PyObject *open_context(PyTypeObject *type, const tuned_options *options) {
    Context *context = (Context *)type->tp_alloc(type, 0);
    if (!context)
        return NULL;
    const int status = tuned_open(&context->ctx, options);
    if (status) {
        raise_status(status, tuned_reason(NULL));
        Py_CLEAR(context);
    }
    return (PyObject *)context;
}

static int read_path(PyObject *argument, PyObject **bytes, const char **path) {
    if (argument == Py_None)
        return 0;
    if (!PyUnicode_FSConverter(argument, bytes))
        return -1;
    *path = PyBytes_AS_STRING(*bytes);
    return 0;
}

static PyObject *context_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"target", "threads", "cache_folder", "record", NULL};
    tuned_options options = TUNED_DEFAULTS;
    PyObject *folder = Py_None, *record = Py_None, *folder_bytes = NULL, *record_bytes = NULL;
    PyObject *context = NULL;
    if (PyArg_ParseTupleAndKeywords(arguments, keywords, "|$ziOO:Context", names, &options.target,
                                    &options.threads, &folder, &record) &&
        read_path(folder, &folder_bytes, &options.cache_folder) == 0 &&
        read_path(record, &record_bytes, &options.record) == 0)
        context = open_context(type, &options);
    Py_XDECREF(folder_bytes);
    Py_XDECREF(record_bytes);
    return context;
}

static void context_dealloc(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    tuned_close(((Context *)self)->ctx);
    type->tp_free(self);
    Py_DECREF(type);
}

static PyObject *get_last_variant(PyObject *self, void *Py_UNUSED(closure)) {
    return text_of(tuned_last_variant(((Context *)self)->ctx));
}

static PyObject *get_last_threads(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(tuned_last_threads(((Context *)self)->ctx));
}

static PyObject *get_reason(PyObject *self, void *Py_UNUSED(closure)) {
    return text_of(tuned_reason(((Context *)self)->ctx));
}

static PyGetSetDef attributes[] = {
    {"last_variant", get_last_variant, NULL,
     "What this thread's latest call ran, as 'target template parameters'.", NULL},
    {"last_threads", get_last_threads, NULL, "How many threads this thread's latest call used.",
     NULL},
    {"reason", get_reason, NULL, "Why this thread's latest call failed or fell back to the CPU.",
     NULL},
    {0}};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Context(*, target=None, threads=0, cache_folder=None, record=None)\n--\n\n"
                "Threads, working memory and the OpenCL device. Threads may share it.\n\n"
                "target: 'cpu', 'opencl', a baked target, or the best instruction set to use.\n"
                "    The default is $TUNED_TARGET, or else whatever measured fastest.\n"
                "threads: the most that a call uses. 0 is $TUNED_THREADS, or else all.\n"
                "cache_folder: where built OpenCL programs are kept for later processes.\n"
                "record: a workload file, to which the shapes of the calls are added."},
    {Py_tp_new, context_new},
    {Py_tp_dealloc, context_dealloc},
    {Py_tp_getset, attributes},
    {0}};

static PyType_Spec spec = {.name = PACKAGE ".Context",
                           .basicsize = sizeof(Context),
                           .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
                           .slots = slots};

static PyTypeObject *context_type;

Context *context_from(PyObject *argument) {
    if (argument && !Py_IS_TYPE(argument, context_type)) {
        PyErr_Format(PyExc_TypeError, "context must be a " PACKAGE ".Context, not %s",
                     Py_TYPE(argument)->tp_name);
        return NULL;
    }
    if (!argument && !shared)
        shared = (Context *)open_context(context_type, NULL);
    return (Context *)Py_XNewRef(argument ? argument : (PyObject *)shared);
}

static PyObject *default_context(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return (PyObject *)context_from(NULL);
}

static PyMethodDef functions[] = {
    {"default_context", default_context, METH_NOARGS,
     "default_context()\n--\n\nThe context of calls that name none. It opens on first use."},
    {0}};

int context_add_to(PyObject *module) {
    context_type = (PyTypeObject *)PyType_FromSpec(&spec);
    if (!context_type || PyModule_AddType(module, context_type) < 0)
        return -1;
    error_type = PyErr_NewExceptionWithDoc(
        PACKAGE ".Error", "No variant serves a call here, or the device has failed.",
        PyExc_RuntimeError, NULL);
    if (PyModule_AddObjectRef(module, "Error", error_type) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
