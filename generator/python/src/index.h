/* What the class of an op with `index` has besides: rows that come and go, under their ids. */
#ifndef INDEX_H
#define INDEX_H

#include "prepared.h"

Method method_add, method_remove, method_replace, method_get;

Py_ssize_t index_length(PyObject *self);

PyObject *index_get_next_id(PyObject *self, void *closure);

#endif
