#include "arguments.h"

#define FAIL(type, ...) (PyErr_Format(type, __VA_ARGS__), -1)

static PyObject **place_of(Arguments *arguments, const Parameter *parameter) {
    switch (parameter->kind) {
    case PARAMETER_TENSOR:
        return &arguments->tensors[parameter->index];
    case PARAMETER_FIELD:
        return &arguments->fields[parameter->index];
    case PARAMETER_SCALAR:
        return &arguments->scalars[parameter->index];
    case PARAMETER_VALUE:
        return &arguments->values[parameter->index];
    case PARAMETER_OUT:
        return &arguments->out;
    case PARAMETER_HINTS:
        return &arguments->hints;
    case PARAMETER_KEEPS_INPUT:
        return &arguments->keeps_input;
    default:
        return &arguments->context;
    }
}

static int is_text(PyObject *value, const char *text) {
    return PyUnicode_Check(value) && PyUnicode_CompareWithASCIIString(value, text) == 0;
}

static int take_positional(Arguments *arguments, const Signature *signature,
                           PyObject *const *values, Py_ssize_t count) {
    *arguments = (Arguments){0};
    if (count > signature->positional)
        return FAIL(PyExc_TypeError, "%s() takes at most %d positional arguments, not %zd",
                    signature->name, signature->positional, count);
    for (Py_ssize_t index = 0; index < count; index++)
        *place_of(arguments, &signature->parameters[index]) = values[index];
    return 0;
}

static int take_keyword(Arguments *arguments, const Signature *signature, PyObject *name,
                        PyObject *value) {
    for (int index = 0; index < signature->count; index++) {
        if (!is_text(name, signature->parameters[index].name))
            continue;
        PyObject **place = place_of(arguments, &signature->parameters[index]);
        if (*place)
            return FAIL(PyExc_TypeError, "%s() got %R twice", signature->name, name);
        *place = value;
        return 0;
    }
    return FAIL(PyExc_TypeError, "%s() got an unexpected keyword argument %R", signature->name,
                name);
}

static int finish(Arguments *arguments, const Signature *signature) {
    for (int index = 0; index < signature->count; index++) {
        PyObject **place = place_of(arguments, &signature->parameters[index]);
        if (*place == Py_None)
            *place = NULL;
        if (!*place && index < signature->required)
            return FAIL(PyExc_TypeError, "%s() needs %s", signature->name,
                        signature->parameters[index].name);
    }
    return 0;
}

int arguments_from_vector(Arguments *arguments, const Signature *signature, PyObject *const *values,
                          Py_ssize_t count, PyObject *names) {
    if (take_positional(arguments, signature, values, count) < 0)
        return -1;
    for (Py_ssize_t i = 0; names && i < PyTuple_GET_SIZE(names); i++)
        if (take_keyword(arguments, signature, PyTuple_GET_ITEM(names, i), values[count + i]) < 0)
            return -1;
    return finish(arguments, signature);
}

int arguments_from_tuple(Arguments *arguments, const Signature *signature, PyObject *values,
                         PyObject *keywords) {
    if (take_positional(arguments, signature, PySequence_Fast_ITEMS(values),
                        PyTuple_GET_SIZE(values)) < 0)
        return -1;
    PyObject *name, *value;
    for (Py_ssize_t position = 0; keywords && PyDict_Next(keywords, &position, &name, &value);)
        if (take_keyword(arguments, signature, name, value) < 0)
            return -1;
    return finish(arguments, signature);
}

int arguments_spread_out(Arguments *arguments, const OpSpec *op) {
    if (!arguments->out)
        return 0;
    const int is_tuple = PyTuple_Check(arguments->out);
    if ((is_tuple ? PyTuple_GET_SIZE(arguments->out) : 1) != op->output_count)
        return FAIL(PyExc_TypeError, "%s: out must be a tuple of %d, an array for each output",
                    op->name, op->output_count);
    PyObject *const *next = is_tuple ? PySequence_Fast_ITEMS(arguments->out) : &arguments->out;
    for (int index = 0; index < op->tensor_count; index++) {
        if (op->tensors[index].role != ROLE_OUTPUT)
            continue;
        arguments->tensors[index] = *next == Py_None ? NULL : *next;
        next++;
    }
    return 0;
}

int read_integer(const char *name, PyObject *value, int64_t *number) {
    if (!PyIndex_Check(value))
        return FAIL(PyExc_TypeError, "%s must be an integer, not %s", name,
                    Py_TYPE(value)->tp_name);
    *number = PyNumber_AsSsize_t(value, NULL);
    return *number == -1 && PyErr_Occurred() ? -1 : 0;
}

PyObject *field_value(const FieldSpec *field, int64_t code) {
    return field->choices && field->choices->name ? PyUnicode_FromString(field->choices[code].name)
                                                  : PyLong_FromLongLong(code);
}

/* `refused` is the choice that was asked for, if it is one. */
static int refuse_choice(const FieldSpec *field, const Choice *refused, PyObject *value) {
    PyObject *baked = PyList_New(0);
    for (int index = 0; baked && index < field->choice_count; index++) {
        PyObject *choice = field_value(field, field->choices[index].code);
        if (!choice || (field->choices[index].is_baked && PyList_Append(baked, choice) < 0))
            Py_CLEAR(baked);
        Py_XDECREF(choice);
    }
    PyObject *given = refused ? field_value(field, refused->code) : Py_XNewRef(value);
    if (baked && given)
        PyErr_Format(PyExc_ValueError, "%s must be one of %R, not %R%s", field->name, baked, given,
                     refused ? ", which `tune bake --only` left out" : "");
    Py_XDECREF(baked);
    Py_XDECREF(given);
    return -1;
}

int read_field(const FieldSpec *field, PyObject *value, int64_t *code) {
    const int is_by_name = value && field->choices && field->choices->name;
    *code = field->fallback;
    if (value && !is_by_name && read_integer(field->name, value, code) < 0)
        return -1;
    for (int index = 0; index < field->choice_count; index++) {
        const Choice *choice = &field->choices[index];
        if (is_by_name ? is_text(value, choice->name) : choice->code == *code) {
            *code = choice->code;
            return choice->is_baked ? 0 : refuse_choice(field, choice, value);
        }
    }
    return field->choices ? refuse_choice(field, NULL, value) : 0;
}

static int read_packed_scalar(const ScalarSpec *scalar, PyObject *value, double *number) {
    uint64_t bits = scalar->fallback_bits;
    PyObject *whole = value ? PyNumber_Index(value) : NULL;
    if (whole)
        bits = scalar->packed == TUNED_U64 ? PyLong_AsUnsignedLongLong(whole)
                                           : (uint64_t)PyLong_AsLongLong(whole);
    Py_XDECREF(whole);
    memcpy(number, &bits, sizeof bits);
    if (!PyErr_Occurred())
        return 0;
    return FAIL(whole ? PyExc_OverflowError : PyExc_TypeError, "%s must be an integer that fits %s",
                scalar->name, scalar->packed == TUNED_U64 ? "uint64" : "int64");
}

int read_scalar(const ScalarSpec *scalar, PyObject *value, double *number) {
    if (scalar->packed)
        return read_packed_scalar(scalar, value, number);
    *number = value ? PyFloat_AsDouble(value) : scalar->fallback;
    if (*number != -1 || !PyErr_Occurred())
        return 0;
    return PyErr_ExceptionMatches(PyExc_TypeError)
               ? FAIL(PyExc_TypeError, "%s must be a real number, not %s", scalar->name,
                      Py_TYPE(value)->tp_name)
               : -1;
}

static int read_hint(const OpSpec *op, PyObject *name, PyObject *value, Hints *hints) {
    for (int index = 0; index < op->field_count; index++) {
        const FieldSpec *field = &op->fields[index];
        if (field->stage == STAGE_RUN && !field->choices && is_text(name, field->name))
            return read_integer(field->name, value, &hints->shape[index]);
    }
    if (is_text(name, "calls"))
        return read_integer("calls", value, &hints->calls);
    return FAIL(PyExc_ValueError, "%s: the hint %R is neither 'calls' nor a size of run()",
                op->name, name);
}

int read_hints(const OpSpec *op, const Arguments *arguments, Hints *hints) {
    *hints = (Hints){0};
    if (arguments->keeps_input &&
        (hints->keeps_input = PyObject_IsTrue(arguments->keeps_input)) < 0)
        return -1;
    if (!arguments->hints)
        return 0;
    if (!PyDict_Check(arguments->hints))
        return FAIL(PyExc_TypeError, "hints must be a dict, not %s",
                    Py_TYPE(arguments->hints)->tp_name);
    /* Reading a value can run code that changes the caller's own. */
    PyObject *copy = PyDict_Copy(arguments->hints), *name, *value;
    int status = copy ? 0 : -1;
    for (Py_ssize_t position = 0; !status && PyDict_Next(copy, &position, &name, &value);)
        status = read_hint(op, name, value, hints);
    Py_XDECREF(copy);
    return status;
}
