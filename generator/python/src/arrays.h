/* Python's arrays as the header's tensors. NumPy allocates and converts, through its Python calls,
 * so the build needs none of its headers. A function that fails returns -1 with an exception. */
#ifndef ARRAYS_H
#define ARRAYS_H

#include <Python.h>

#include "tuned.h"

typedef enum { KIND_UNSIGNED, KIND_SIGNED, KIND_REAL } ElementKind;

typedef struct {
    ElementKind kind;
    int size;
} Element;

/* A hold on an object's elements. All zeros is a closed one. */
typedef struct {
    PyObject *object; /* what the caller gave, or a new array */
    PyObject *capsule;
    Py_buffer view;
    Element element;
    int is_bool;
    int is_swapped; /* its bytes are in the other order */
} Array;

int arrays_import(void);

Element element_of(tuned_dtype type);

/* Whether each value of `given` is also one of `type`. */
int element_holds(Element type, Element given);

/* Takes the buffer protocol, DLPack, or for an input whatever `numpy.asarray` takes. */
int array_open(Array *array, PyObject *object, const char *name, int is_written);

/* Describes an input as `type`, after making it a dense copy if it must be. */
int array_read_as(Array *array, tuned_dtype type, const char *name, tuned_tensor *tensor);

/* Describes an array that is written to, which must be dense and of `type` as it is. */
int array_write_as(const Array *array, tuned_dtype type, const char *name, tuned_tensor *tensor);

/* Makes a NumPy array with the tensor's type and dims, and gives the tensor its memory. */
int array_allocate(Array *array, tuned_tensor *tensor);

void array_close(Array *array);

/* A NumPy array of int64, from `first` up. */
PyObject *array_range(int64_t first, int64_t count);

/* As a tuple. */
PyObject *dims_of(const tuned_tensor *tensor);

#endif
