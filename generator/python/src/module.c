#include "module.h"

#include "arrays.h"
#include "context.h"

static int add_classes(PyObject *module) {
    for (PyType_Spec *spec = op_classes; spec->name; spec++) {
        PyObject *type = PyType_FromSpec(spec);
        const int status = type ? PyModule_AddType(module, (PyTypeObject *)type) : -1;
        Py_XDECREF(type);
        if (status < 0)
            return -1;
    }
    return 0;
}

PyMODINIT_FUNC PyInit__binding(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = PACKAGE "._binding",
                                     .m_size = -1, .m_methods = op_functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && (arrays_import() < 0 || context_add_to(module) < 0 || add_classes(module) < 0))
        Py_CLEAR(module);
    return module;
}
