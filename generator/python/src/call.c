#include "call.h"

static int is_in_stage(const Call *call, int tensor) {
    return call->op->tensors[tensor].stage == call->operands.stage;
}

static int is_open(const Call *call, int tensor) {
    return call->arrays[tensor].object != NULL;
}

static int is_to_allocate(const Call *call, int tensor) {
    return is_in_stage(call, tensor) && !is_open(call, tensor) &&
           call->op->tensors[tensor].role == ROLE_OUTPUT;
}

/* Raises a broken contract, with the dims that the caller gave. */
static int refuse(const Call *call, int status, const char *reason) {
    PyObject *message = PyUnicode_FromString(reason);
    const char *separator = ";";
    for (int index = 0; message && index < call->op->tensor_count; index++) {
        if (!is_open(call, index))
            continue;
        PyObject *dims = dims_of(&call->operands.tensors[index]);
        Py_SETREF(message, dims ? PyUnicode_FromFormat("%U%s %s is %R", message, separator,
                                                       call->op->tensors[index].name, dims)
                                : NULL);
        Py_XDECREF(dims);
        separator = ",";
    }
    if (message)
        PyErr_SetObject(exception_for(status), message);
    Py_XDECREF(message);
    return -1;
}

static int read_scalars(Call *call, const Arguments *arguments) {
    for (int index = 0; call->operands.stage == STAGE_RUN && index < call->op->scalar_count;
         index++)
        if (read_scalar(&call->op->scalars[index], arguments->scalars[index],
                        &call->operands.scalars[index]) < 0)
            return -1;
    return 0;
}

static int open_arrays(Call *call, const Arguments *arguments) {
    for (int index = 0; index < call->op->tensor_count; index++) {
        const TensorSpec *tensor = &call->op->tensors[index];
        PyObject *given = arguments->tensors[index];
        if (given &&
            array_open(&call->arrays[index], given, tensor->name, tensor->role != ROLE_INPUT) < 0)
            return -1;
        if (!given && tensor->read_if != NONE && call->operands.scalars[tensor->read_if] != 0) {
            PyErr_Format(PyExc_TypeError, "%s: %s is read unless %s is 0, so give it as out",
                         call->op->name, tensor->name, call->op->scalars[tensor->read_if].name);
            return -1;
        }
    }
    return 0;
}

/* How well a choice suits the arrays that have a field as their type; higher is better. That of an
 * array which is written to comes first, then the narrowest that loses nothing, then the widest.
 * For an optional field an array's own comes first, then the default. */
static int suitability(const Call *call, int field, const Choice *choice) {
    const Element type = element_of(choice->type);
    const int width = 16 * (type.kind == KIND_REAL) + type.size;
    const FieldSpec *spec = &call->op->fields[field];
    int holds_all = 1;
    for (int index = 0; index < call->op->tensor_count; index++) {
        const Element given = call->arrays[index].element;
        if (!is_open(call, index) || call->op->tensors[index].type_field != field)
            continue;
        if ((spec->is_optional || call->op->tensors[index].role != ROLE_INPUT) &&
            given.kind == type.kind && given.size == type.size)
            return 200;
        holds_all &= element_holds(type, given);
    }
    if (spec->is_optional && choice->code == spec->fallback)
        return 150;
    return holds_all ? 100 - width : width;
}

static int is_type_of_open_array(const Call *call, int field) {
    for (int index = 0; index < call->op->tensor_count; index++)
        if (is_open(call, index) && call->op->tensors[index].type_field == field)
            return 1;
    return 0;
}

static int64_t choose_type(const Call *call, int field) {
    const FieldSpec *spec = &call->op->fields[field];
    int64_t code = spec->fallback;
    for (int index = 0, best = 0; index < spec->choice_count; index++) {
        const Choice *choice = &spec->choices[index];
        const int score = choice->is_baked ? suitability(call, field, choice) : 0;
        if (score > best) {
            best = score;
            code = choice->code;
        }
    }
    return code;
}

static int has_all_outputs(const Call *call) {
    for (int index = 0; index < call->op->tensor_count; index++)
        if (call->op->tensors[index].role == ROLE_OUTPUT && !is_open(call, index))
            return 0;
    return 1;
}

static int read_switch(const Call *call, int field, int64_t *code) {
    const FieldSpec *spec = &call->op->fields[field];
    const char *name = "";
    *code = 0;
    for (int index = 0; index < call->op->tensor_count; index++) {
        if (call->op->tensors[index].switch_field != field)
            continue;
        name = call->op->tensors[index].name;
        *code |= is_open(call, index);
    }
    for (int index = 0; index < spec->choice_count; index++)
        if (spec->choices[index].code == *code && spec->choices[index].is_baked)
            return 0;
    PyErr_Format(PyExc_ValueError, "%s: `tune bake --only` left out calls %s %s", call->op->name,
                 *code ? "with" : "without", name);
    return -1;
}

/* Settles the fields that the caller gave or left to their defaults, and the types. Marks those
 * that remain to be read off the tensors. */
static int settle_fields(Call *call, const Arguments *arguments, int *is_unknown) {
    for (int index = 0; index < call->op->field_count; index++) {
        const FieldSpec *field = &call->op->fields[index];
        PyObject *given = arguments->fields[index];
        int64_t *code = &call->operands.shape[index];
        if (field->stage != call->operands.stage)
            continue;
        if (field->source == FROM_SWITCH) {
            if (read_switch(call, index, code) < 0)
                return -1;
        } else if (!given && is_type_of_open_array(call, index)) {
            *code = choose_type(call, index);
        } else if (field->source == FROM_INPUTS ||
                   (field->source == FROM_OUTPUTS && !given && has_all_outputs(call))) {
            is_unknown[index] = 1;
        } else if (!given && !field->choices) {
            PyErr_Format(PyExc_TypeError, "%s needs %s, or out to read it from", call->op->name,
                         field->name);
            return -1;
        } else if (read_field(field, given, code) < 0) {
            return -1;
        }
    }
    return 0;
}

static int make_tensors(Call *call) {
    for (int index = 0; index < call->op->tensor_count; index++) {
        const TensorSpec *spec = &call->op->tensors[index];
        if (!is_open(call, index))
            continue;
        const int field = spec->type_field;
        const tuned_dtype type =
            field == NONE ? spec->type
                          : call->op->fields[field].choices[call->operands.shape[field]].type;
        Array *array = &call->arrays[index];
        tuned_tensor *tensor = &call->operands.tensors[index];
        if ((spec->role == ROLE_INPUT ? array_read_as(array, type, spec->name, tensor)
                                      : array_write_as(array, type, spec->name, tensor)) < 0)
            return -1;
    }
    return 0;
}

/* The header reads sizes off the outputs, and would not see that the caller asked for others. */
static int check_given_sizes(const Call *call) {
    for (int index = 0; index < call->op->field_count; index++) {
        const FieldSpec *field = &call->op->fields[index];
        if (field->stage != call->operands.stage || field->source != FROM_OUTPUTS)
            continue;
        const long long asked = call->operands.shape[index];
        const long long found = core_read_field(&call->operands, index);
        if (found != asked) {
            PyErr_Format(PyExc_ValueError, "%s: %s is %lld, but out is for %lld", call->op->name,
                         field->name, asked, found);
            return -1;
        }
    }
    return 0;
}

/* All is checked first, since wrong inputs can imply outputs that no memory holds. */
static int complete_outputs(Call *call) {
    Operands *operands = &call->operands;
    const char *reason;
    int status = core_check_shape(operands, &reason);
    if (status)
        return refuse(call, status, reason);
    for (int index = 0; index < call->op->tensor_count; index++)
        if (is_in_stage(call, index) && !is_open(call, index))
            core_describe(operands, index);
    if (check_given_sizes(call) < 0)
        return -1;
    if ((status = core_check_tensors(operands, &reason)))
        return refuse(call, status, reason);
    for (int index = 0; index < call->op->tensor_count; index++)
        if (is_to_allocate(call, index) &&
            array_allocate(&call->arrays[index], &operands->tensors[index]) < 0)
            return -1;
    return 0;
}

int call_open(Call *call, const OpSpec *op, Stage stage, const int64_t *prepared,
              Arguments *arguments) {
    *call = (Call){.op = op, .operands = {.op = op->index, .stage = stage}};
    if (prepared)
        memcpy(call->operands.shape, prepared, sizeof call->operands.shape);
    int is_unknown[MAX_FIELDS] = {0};
    if (arguments_spread_out(arguments, op) < 0 || read_scalars(call, arguments) < 0 ||
        open_arrays(call, arguments) < 0 || settle_fields(call, arguments, is_unknown) < 0 ||
        make_tensors(call) < 0)
        return -1;
    for (int index = 0; index < op->field_count; index++)
        if (is_unknown[index])
            call->operands.shape[index] = core_read_field(&call->operands, index);
    /* Another thread may add rows at any time, so only the call itself can judge a mask's length.
     */
    if (op->mask_tensor != NONE && is_open(call, op->mask_tensor)) {
        const tuned_tensor *mask = &call->operands.tensors[op->mask_tensor];
        call->operands.shape[op->rows_field] = mask->rank ? mask->dims[mask->rank - 1] : 1;
    }
    return complete_outputs(call);
}

void call_close(Call *call) {
    for (int index = 0; index < call->op->tensor_count; index++)
        array_close(&call->arrays[index]);
}

static PyObject *results_of(const Call *call) {
    PyObject *written[MAX_TENSORS];
    int count = 0;
    for (int index = 0; index < call->op->tensor_count; index++)
        if (call->op->tensors[index].role != ROLE_INPUT)
            written[count++] = call->arrays[index].object;
    if (count == 1)
        return Py_NewRef(written[0]);
    PyObject *results = PyTuple_New(count);
    for (int index = 0; results && index < count; index++)
        PyTuple_SET_ITEM(results, index, Py_NewRef(written[index]));
    return results;
}

PyObject *call_run(const OpSpec *op, Context *context, Handle *handle, const int64_t *prepared,
                   Arguments *arguments) {
    Call call;
    PyObject *results = NULL;
    if (call_open(&call, op, STAGE_RUN, prepared, arguments) == 0) {
        PyThreadState *thread = PyEval_SaveThread();
        const int status = core_run(context->ctx, handle, &call.operands);
        if (context_leave(context, thread, status) == 0)
            results = results_of(&call);
    }
    call_close(&call);
    return results;
}

PyObject *call_function(const OpSpec *op, const Signature *signature, PyObject *const *values,
                        Py_ssize_t count, PyObject *names) {
    Arguments arguments;
    if (arguments_from_vector(&arguments, signature, values, count, names) < 0)
        return NULL;
    Context *context = context_from(arguments.context);
    PyObject *results = context ? call_run(op, context, NULL, NULL, &arguments) : NULL;
    Py_XDECREF(context);
    return results;
}
