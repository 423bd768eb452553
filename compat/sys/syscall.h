/* System calls since Linux 5.1 have the same number on x86-64 and arm64. */
#include_next <sys/syscall.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
