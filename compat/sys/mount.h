/* The calls that make a detached mount came with glibc 2.36. */
#include_next <sys/mount.h>

#if !__GLIBC_PREREQ(2, 36) && !defined(fsopen)
#include <sys/syscall.h>
#include <unistd.h>

#define FSOPEN_CLOEXEC 1
#define FSCONFIG_CMD_CREATE 6
#define FSMOUNT_CLOEXEC 1
#define MOUNT_ATTR_RDONLY 1

#define fsopen(...) ((int)syscall(SYS_fsopen, __VA_ARGS__))
#define fsconfig(...) ((int)syscall(SYS_fsconfig, __VA_ARGS__))
#define fsmount(...) ((int)syscall(SYS_fsmount, __VA_ARGS__))
#endif
