#include "index.h"

/* An argument, with its elements as the header wants them. */
typedef struct {
    Array array;
    tuned_tensor tensor;
} Held;

/* The type and dims that the rows had at first. */
static tuned_tensor outline_of(const Prepared *index) {
    Operands operands = index->prepare.operands;
    core_describe(&operands, index->prepare.op->rows_tensor);
    const tuned_tensor *rows = &operands.tensors[index->prepare.op->rows_tensor];
    tuned_tensor outline = {.rank = rows->rank, .type = rows->type};
    memcpy(outline.dims, rows->dims, sizeof outline.dims);
    return outline;
}

static int hold_rows(Held *rows, const Prepared *index, PyObject *given, const char *name) {
    if (array_open(&rows->array, given, name, 0) < 0)
        return -1;
    return array_read_as(&rows->array, outline_of(index).type, name, &rows->tensor);
}

/* A mask would pass for ids of 0 and 1. */
static int hold_ids(Held *ids, PyObject *given) {
    if (array_open(&ids->array, given, "ids", 0) < 0)
        return -1;
    if (!ids->array.is_bool)
        return array_read_as(&ids->array, TUNED_I64, "ids", &ids->tensor);
    PyErr_SetString(PyExc_TypeError,
                    "ids must be integers, not bools; numpy.flatnonzero gives a mask's");
    return -1;
}

PyObject *method_add(PyObject *self, const OpSpec *Py_UNUSED(op), Arguments *arguments) {
    const Prepared *index = (Prepared *)self;
    Held rows = {0};
    PyObject *ids = NULL;
    if (hold_rows(&rows, index, arguments->values[0], "rows") == 0) {
        int64_t first = 0;
        PyThreadState *thread = PyEval_SaveThread();
        const int status = core_add(index->handle, &rows.tensor, &first);
        if (context_leave(index->context, thread, status) == 0)
            ids = array_range(first,
                              rows.tensor.rank < outline_of(index).rank ? 1 : rows.tensor.dims[0]);
    }
    array_close(&rows.array);
    return ids;
}

PyObject *method_remove(PyObject *self, const OpSpec *Py_UNUSED(op), Arguments *arguments) {
    const Prepared *index = (Prepared *)self;
    Held ids = {0};
    int result = hold_ids(&ids, arguments->values[0]);
    if (result == 0) {
        PyThreadState *thread = PyEval_SaveThread();
        result = context_leave(index->context, thread, core_remove(index->handle, &ids.tensor));
    }
    array_close(&ids.array);
    return result < 0 ? NULL : Py_NewRef(Py_None);
}

PyObject *method_replace(PyObject *self, const OpSpec *Py_UNUSED(op), Arguments *arguments) {
    const Prepared *index = (Prepared *)self;
    Held row = {0};
    int64_t id;
    int result = read_integer("id", arguments->values[0], &id);
    if (result == 0 && (result = hold_rows(&row, index, arguments->values[1], "row")) == 0) {
        PyThreadState *thread = PyEval_SaveThread();
        result =
            context_leave(index->context, thread, core_replace(index->handle, id, &row.tensor));
    }
    array_close(&row.array);
    return result < 0 ? NULL : Py_NewRef(Py_None);
}

/* As in NumPy's indexing, the array has the ids' axes and then a row's. The tensor is flat. */
static int allocate_rows(Held *rows, const Prepared *index, const tuned_tensor *ids) {
    const tuned_tensor outline = outline_of(index);
    tuned_tensor shaped = {.rank = ids->rank + outline.rank - 1, .type = outline.type};
    if (shaped.rank > TUNED_MAX_RANK) {
        PyErr_Format(PyExc_ValueError, "ids has more than %d axes",
                     TUNED_MAX_RANK + 1 - outline.rank);
        return -1;
    }
    for (int axis = 0; axis < shaped.rank; axis++)
        shaped.dims[axis] = axis < ids->rank ? ids->dims[axis] : outline.dims[axis - ids->rank + 1];
    if (array_allocate(&rows->array, &shaped) < 0)
        return -1;
    rows->tensor = outline;
    rows->tensor.data = shaped.data;
    rows->tensor.dims[0] = tuned_count(ids);
    return 0;
}

PyObject *method_get(PyObject *self, const OpSpec *Py_UNUSED(op), Arguments *arguments) {
    const Prepared *index = (Prepared *)self;
    Held ids = {0}, rows = {0};
    PyObject *result = NULL;
    if (hold_ids(&ids, arguments->values[0]) == 0 &&
        allocate_rows(&rows, index, &ids.tensor) == 0) {
        PyThreadState *thread = PyEval_SaveThread();
        const int status = core_get(index->handle, &ids.tensor, &rows.tensor);
        if (context_leave(index->context, thread, status) == 0)
            result = Py_NewRef(rows.array.object);
    }
    array_close(&ids.array);
    array_close(&rows.array);
    return result;
}

Py_ssize_t index_length(PyObject *self) {
    const Prepared *index = (Prepared *)self;
    return (Py_ssize_t)prepared_field(index, index->prepare.op->rows_field);
}

PyObject *index_get_next_id(PyObject *self, void *Py_UNUSED(closure)) {
    const Prepared *index = (Prepared *)self;
    PyThreadState *thread = PyEval_SaveThread();
    const int64_t id = prepared_answer(index, thread, core_next_id(index->handle));
    return id < 0 ? NULL : PyLong_FromLongLong(id);
}
