/*
 * PREEMPT_RT turns most spinlocks into locks that may sleep. Until fix 8b62645b09f8 the lock of a
 * BPF ring buffer was one of them, and a sample takes it in an interrupt or inside the scheduler,
 * where sleeping hangs the host. The kernel's types show the fix, whatever its version says.
 */
#pragma once

#include "base/macros.h"

/* Whether the running kernel has that fault. */
bool realtime_ring_lock_sleeps(void);
