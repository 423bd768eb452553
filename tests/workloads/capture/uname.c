/* Preloaded, it makes the kernel look like Debian's build of $FAKE_LINUX, a 6.1 release. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *name)
{
	int ret = (int)syscall(SYS_uname, name);

	snprintf(name->release, sizeof(name->release), "6.1.0-9-amd64");
	snprintf(name->version, sizeof(name->version), "#1 SMP Debian %s-1 (2023-05-08)",
		 getenv("FAKE_LINUX"));
	return ret;
}
