/* Reading the host's arrays through DLPack. */
#ifndef DLPACK_H
#define DLPACK_H

#include <Python.h>

/* Calls an array's `__dlpack__`, given as `export`, and gives a memoryview of the elements. They
 * last as long as *capsule, which the caller releases even after a failure. */
PyObject *dlpack_view(PyObject *export, const char *name, PyObject **capsule);

#endif
