/* What ops.c gives the module. The build defines PACKAGE, as the package's name in quotes. */
#ifndef MODULE_H
#define MODULE_H

#include <Python.h>

#define FAST_METHOD(name, function, flags, doc)                                                    \
    { name, (PyCFunction)(void (*)(void))(function), METH_FASTCALL | METH_KEYWORDS | (flags), doc }

/* Each ends with zeros. */
extern PyMethodDef op_functions[];
extern PyType_Spec op_classes[];

#endif
