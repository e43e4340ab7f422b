#include "arrays.h"

#include "dlpack.h"

static struct {
    const char *name;
    Element element;
    PyObject *dtype;
} types[] = {
    [TUNED_F16] = {"float16", {KIND_REAL, 2}, NULL},
    [TUNED_F32] = {"float32", {KIND_REAL, 4}, NULL},
    [TUNED_F64] = {"float64", {KIND_REAL, 8}, NULL},
    [TUNED_I8] = {"int8", {KIND_SIGNED, 1}, NULL},
    [TUNED_I16] = {"int16", {KIND_SIGNED, 2}, NULL},
    [TUNED_I32] = {"int32", {KIND_SIGNED, 4}, NULL},
    [TUNED_I64] = {"int64", {KIND_SIGNED, 8}, NULL},
    [TUNED_U8] = {"uint8", {KIND_UNSIGNED, 1}, NULL},
    [TUNED_U16] = {"uint16", {KIND_UNSIGNED, 2}, NULL},
    [TUNED_U32] = {"uint32", {KIND_UNSIGNED, 4}, NULL},
    [TUNED_U64] = {"uint64", {KIND_UNSIGNED, 8}, NULL},
};

static PyObject *numpy, *numpy_empty;

int arrays_import(void) {
    if (!(numpy = PyImport_ImportModule("numpy")) ||
        !(numpy_empty = PyObject_GetAttrString(numpy, "empty")))
        return -1;
    for (size_t type = 0; type < Py_ARRAY_LENGTH(types); type++)
        if (types[type].name &&
            !(types[type].dtype = PyObject_CallMethod(numpy, "dtype", "s", types[type].name)))
            return -1;
    return 0;
}

Element element_of(tuned_dtype type) {
    return types[type].element;
}

int element_holds(Element type, Element given) {
    return type.kind == given.kind ? type.size >= given.size
                                   : type.kind > given.kind && type.size > given.size;
}

/* A bool counts as a byte that is 0 or 1. */
static int read_format(Array *array, const char *name) {
    const char *format = array->view.format ? array->view.format : "B", *code = format;
    array->element.size = (int)array->view.itemsize;
    array->is_swapped = (*code == '>' || *code == '!') && array->element.size > 1;
    if (*code && strchr("@=<>!^", *code))
        code++;
    if (!*code || code[1] || !strchr("efdgbhilqnBHILQN?", *code)) {
        PyErr_Format(PyExc_TypeError, "%s must be an array of real numbers, not %s of format '%s'",
                     name, Py_TYPE(array->object)->tp_name, format);
        return -1;
    }
    array->is_bool = *code == '?';
    array->element.kind = strchr("efdg", *code)     ? KIND_REAL
                          : strchr("bhilqn", *code) ? KIND_SIGNED
                                                    : KIND_UNSIGNED;
    return 0;
}

/* Something with the buffer protocol that has the object's elements. */
static PyObject *exporter_of(Array *array, const char *name, int is_written) {
    PyObject *object = array->object;
    if (PyObject_CheckBuffer(object))
        return Py_NewRef(object);
    PyObject *export = PyObject_GetAttrString(object, "__dlpack__");
    if (export) {
        PyObject *view = dlpack_view(export, name, &array->capsule);
        Py_DECREF(export);
        return view;
    }
    if (!PyErr_ExceptionMatches(PyExc_AttributeError))
        return NULL;
    PyErr_Clear();
    if (is_written)
        return PyErr_Format(PyExc_TypeError, "%s must be an array, not %s", name,
                            Py_TYPE(object)->tp_name);
    return PyObject_CallMethod(numpy, "asarray", "(O)", object);
}

int array_open(Array *array, PyObject *object, const char *name, int is_written) {
    array->object = Py_NewRef(object);
    PyObject *exporter = exporter_of(array, name, is_written);
    const int status = exporter ? PyObject_GetBuffer(exporter, &array->view, PyBUF_RECORDS_RO) : -1;
    Py_XDECREF(exporter);
    if (status < 0)
        return -1;
    if (array->view.ndim > TUNED_MAX_RANK) {
        PyErr_Format(PyExc_ValueError, "%s has more than %d axes", name, TUNED_MAX_RANK);
        return -1;
    }
    return read_format(array, name);
}

void array_close(Array *array) {
    PyBuffer_Release(&array->view);
    Py_CLEAR(array->capsule);
    Py_CLEAR(array->object);
}

static int has_type(const Array *array, tuned_dtype type) {
    return array->element.kind == element_of(type).kind &&
           array->element.size == element_of(type).size && !array->is_swapped;
}

static int is_dense(const Array *array) {
    return !((uintptr_t)array->view.buf & (uintptr_t)(array->element.size - 1)) &&
           PyBuffer_IsContiguous(&array->view, 'C');
}

static void describe(const Array *array, tuned_dtype type, tuned_tensor *tensor) {
    *tensor = (tuned_tensor){.data = array->view.buf, .rank = array->view.ndim, .type = type};
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->dims[axis] = array->view.shape[axis];
}

static int check_same_values(PyObject *given, PyObject *copy, tuned_dtype type, const char *name) {
    PyObject *answer = PyObject_CallMethod(numpy, "array_equal", "OO", given, copy);
    const int is_same = answer ? PyObject_IsTrue(answer) : -1;
    Py_XDECREF(answer);
    if (!is_same)
        PyErr_Format(PyExc_ValueError, "%s has values that %s cannot hold", name, types[type].name);
    return is_same > 0 ? 0 : -1;
}

/* Anything is rounded to a real type. Only integers that fit become integers, and an empty list,
 * which NumPy takes for one of floats. */
static PyObject *dense_copy(const Array *array, tuned_dtype type, const char *name) {
    const Element wanted = element_of(type);
    if (wanted.kind != KIND_REAL && array->element.kind == KIND_REAL && array->view.len > 0)
        return PyErr_Format(PyExc_TypeError, "%s must hold integers (%s), not floats", name,
                            types[type].name);
    /* Without the memoryview, NumPy would take `bytes` for one string. */
    PyObject *given =
        PyObject_CallMethod(numpy, "asarray", "(N)", PyMemoryView_FromObject(array->view.obj));
    PyObject *copy =
        given ? PyObject_CallMethod(given, "astype", "Os", types[type].dtype, "C") : NULL;
    if (copy && wanted.kind != KIND_REAL && !element_holds(wanted, array->element) &&
        check_same_values(given, copy, type, name) < 0)
        Py_CLEAR(copy);
    Py_XDECREF(given);
    return copy;
}

int array_read_as(Array *array, tuned_dtype type, const char *name, tuned_tensor *tensor) {
    if (!has_type(array, type) || !is_dense(array)) {
        PyObject *copy = dense_copy(array, type, name);
        if (!copy)
            return -1;
        array_close(array);
        const int status = array_open(array, copy, name, 0);
        Py_DECREF(copy);
        if (status < 0)
            return -1;
    }
    describe(array, type, tensor);
    return 0;
}

int array_write_as(const Array *array, tuned_dtype type, const char *name, tuned_tensor *tensor) {
    if (!has_type(array, type)) {
        PyErr_Format(PyExc_TypeError, "%s is written to, so it must be %s in native byte order",
                     name, types[type].name);
        return -1;
    }
    if (array->view.readonly || !is_dense(array)) {
        PyErr_Format(PyExc_ValueError, "%s is written to, so it must be %s", name,
                     array->view.readonly ? "writable" : "C-contiguous and aligned");
        return -1;
    }
    describe(array, type, tensor);
    return 0;
}

PyObject *dims_of(const tuned_tensor *tensor) {
    PyObject *dims = PyTuple_New(tensor->rank);
    for (int axis = 0; dims && axis < tensor->rank; axis++) {
        PyObject *size = PyLong_FromLongLong(tensor->dims[axis]);
        if (size)
            PyTuple_SET_ITEM(dims, axis, size);
        else
            Py_CLEAR(dims);
    }
    return dims;
}

int array_allocate(Array *array, tuned_tensor *tensor) {
    PyObject *arguments[] = {dims_of(tensor), types[tensor->type].dtype};
    if (!arguments[0])
        return -1;
    array->object = PyObject_Vectorcall(numpy_empty, arguments, 2, NULL);
    Py_DECREF(arguments[0]);
    if (!array->object || PyObject_GetBuffer(array->object, &array->view, PyBUF_WRITABLE) < 0)
        return -1;
    tensor->data = array->view.buf;
    return 0;
}

PyObject *array_range(int64_t first, int64_t count) {
    return PyObject_CallMethod(numpy, "arange", "LLiO", (long long)first,
                               (long long)(first + count), 1, types[TUNED_I64].dtype);
}
