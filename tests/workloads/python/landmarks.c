/* A small file with the symbols by which kprof knows Python 3.13. */
/* NOLINTBEGIN: the names are Python's */
const unsigned long Py_Version = 0x030d00f0;
char _PyRuntime[128] = "xdebugpy";

void _PyEval_EvalFrameDefault(void);

void _PyEval_EvalFrameDefault(void)
{
}
/* NOLINTEND */
