/* A small file with the symbols by which kprof knows Python 3.13. */
#ifndef HEX_VERSION
#define HEX_VERSION 0x030d00f0
#endif

/* NOLINTBEGIN: the names are Python's */
const unsigned long Py_Version = HEX_VERSION;
char _PyRuntime[1024] = "xdebugpy";

const char *_PyEval_EvalFrameDefault(void);

const char *_PyEval_EvalFrameDefault(void)
{
	return "gc: collecting generation %d...\n";
}
/* NOLINTEND */
