#include "runtime/runtime.h"

const struct runtime *const runtime_table[RUNTIMES_MAX + 1] = {
#define RUNTIME(name) &name##_runtime,
#include "runtime/runtimes.def"
#undef RUNTIME
};
