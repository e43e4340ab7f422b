#include "dlpack.h"

#include "tuned.h"

/* DLPack's ABI, in the unversioned form and in version 1. */
enum { DEVICE_CPU = 1, DEVICE_CUDA_HOST = 3, DEVICE_ROCM_HOST = 11 };
enum { CODE_INT = 0, CODE_UINT = 1, CODE_FLOAT = 2, CODE_BFLOAT = 4, CODE_BOOL = 6 };
enum { FLAG_READ_ONLY = 1, FLAG_IS_COPIED = 2 };

typedef struct {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *dims;
    int64_t *strides; /* in elements; NULL for row-major */
    uint64_t byte_offset;
} Tensor;

typedef struct {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(void *self);
    uint64_t flags;
    Tensor tensor;
} VersionedTensor;

/* An exporter from before version 1 does not know the keyword. */
static PyObject *export_capsule(PyObject *export) {
    static PyObject *version, *keywords;
    if ((!version && !(version = Py_BuildValue("(ii)", 1, 0))) ||
        (!keywords && !(keywords = Py_BuildValue("(s)", "max_version"))))
        return NULL;
    PyObject *capsule = PyObject_Vectorcall(export, &version, 0, keywords);
    if (capsule || !PyErr_ExceptionMatches(PyExc_TypeError))
        return capsule;
    PyErr_Clear();
    return PyObject_CallNoArgs(export);
}

/* The capsule keeps its name, so its own destructor calls the deleter. */
static const Tensor *open_capsule(PyObject *capsule, const char *name, int *is_read_only) {
    if (PyCapsule_IsValid(capsule, "dltensor"))
        return PyCapsule_GetPointer(capsule, "dltensor");
    const VersionedTensor *versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (!versioned || versioned->major != 1) {
        PyErr_Format(PyExc_BufferError, "%s gave no DLPack tensor of version 0 or 1", name);
        return NULL;
    }
    /* What is written to a copy would be lost. */
    *is_read_only = (versioned->flags & (FLAG_READ_ONLY | FLAG_IS_COPIED)) != 0;
    return &versioned->tensor;
}

/* As the module `struct` spells it, or NULL. */
static const char *format_of(const Tensor *tensor) {
    static const struct {
        uint8_t code, bits;
        const char *format;
    } formats[] = {{CODE_FLOAT, 32, "f"}, {CODE_FLOAT, 64, "d"}, {CODE_FLOAT, 16, "e"},
                   {CODE_INT, 8, "b"},    {CODE_INT, 16, "h"},   {CODE_INT, 32, "i"},
                   {CODE_INT, 64, "q"},   {CODE_UINT, 8, "B"},   {CODE_UINT, 16, "H"},
                   {CODE_UINT, 32, "I"},  {CODE_UINT, 64, "Q"},  {CODE_BOOL, 8, "?"}};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(formats); i++)
        if (formats[i].code == tensor->code && formats[i].bits == tensor->bits &&
            tensor->lanes == 1)
            return formats[i].format;
    return NULL;
}

static PyObject *view_of(const Tensor *tensor, const char *format, int is_read_only) {
    static int64_t no_elements; /* a memoryview needs an address */
    Py_ssize_t dims[TUNED_MAX_RANK], strides[TUNED_MAX_RANK];
    Py_buffer view = {.buf = tensor->data ? (char *)tensor->data + tensor->byte_offset
                                          : (char *)&no_elements,
                      .len = tensor->bits / 8,
                      .itemsize = tensor->bits / 8,
                      .readonly = is_read_only,
                      .ndim = tensor->rank,
                      .format = (char *)format,
                      .shape = dims,
                      .strides = strides};
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        dims[axis] = tensor->dims[axis];
        strides[axis] = tensor->strides ? tensor->strides[axis] * view.itemsize : view.len;
        view.len *= dims[axis];
    }
    if (view.len && !tensor->data)
        return PyErr_Format(PyExc_BufferError, "a DLPack tensor has elements but no memory");
    return PyMemoryView_FromBuffer(&view);
}

PyObject *dlpack_view(PyObject *export, const char *name, PyObject **capsule) {
    int is_read_only = 0;
    *capsule = export_capsule(export);
    const Tensor *tensor = *capsule ? open_capsule(*capsule, name, &is_read_only) : NULL;
    if (!tensor)
        return NULL;
    if (tensor->device_type != DEVICE_CPU && tensor->device_type != DEVICE_CUDA_HOST &&
        tensor->device_type != DEVICE_ROCM_HOST)
        return PyErr_Format(PyExc_ValueError, "%s is on a device; copy it to the host first", name);
    if (tensor->rank < 0 || tensor->rank > TUNED_MAX_RANK)
        return PyErr_Format(PyExc_ValueError, "%s has more than %d axes", name, TUNED_MAX_RANK);
    const char *format = format_of(tensor);
    if (!format)
        return PyErr_Format(
            PyExc_TypeError, "%s holds %s; convert it to float32 first", name,
            tensor->code == CODE_BFLOAT ? "bfloat16" : "elements that NumPy has no real type for");
    return view_of(tensor, format, is_read_only);
}
