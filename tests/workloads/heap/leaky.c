/* A Python extension with one function that leaks, and one that frees far more. */
#if __has_include(<Python.h>)
#include <Python.h>

static void *volatile block;

static PyObject *leaky_remember(PyObject *module, PyObject *bytes)
{
	(void)module;
	block = malloc(PyLong_AsSize_t(bytes));
	Py_RETURN_NONE;
}

static PyObject *leaky_transform(PyObject *module, PyObject *bytes)
{
	(void)module;
	block = malloc(PyLong_AsSize_t(bytes));
	free(block);
	Py_RETURN_NONE;
}

static PyMethodDef methods[] = { { "remember", leaky_remember, METH_O, NULL },
				 { "transform", leaky_transform, METH_O, NULL },
				 { 0 } };
static PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "leaky", .m_methods = methods };

PyMODINIT_FUNC PyInit_leaky(void)
{
	return PyModule_Create(&definition);
}
#endif
