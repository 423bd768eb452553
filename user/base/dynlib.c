#include "base/dynlib.h"

#ifdef KPROF_STATIC

#include <nss.h>

/* A static glibc would load the host's name-service modules, built for another glibc. */
static __attribute__((constructor)) void read_users_from_files_alone(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
}

int dynlib_load(const struct dynlib *lib, void *functions UNUSED, struct error *err)
{
	return error_set(
		err, -ENOTSUP,
		"this static build of kprof leaves out what needs %s: use the ordinary build",
		lib->sonames[0]);
}

#else

#include <dlfcn.h>
#include <string.h>

int dynlib_load(const struct dynlib *lib, void *functions, struct error *err)
{
	void *handle = NULL;

	for (size_t i = 0; !handle && lib->sonames[i]; i++)
		handle = dlopen(lib->sonames[i], RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
	if (!handle)
		return error_set(err, -ELIBACC, "cannot load %s: install the package %s",
				 lib->sonames[0], lib->package);
	for (size_t i = 0; lib->symbols[i]; i++) {
		void *function = dlsym(handle, lib->symbols[i]);

		if (!function)
			return error_set(err, -ELIBBAD, "%s has no %s: upgrade the package %s",
					 lib->sonames[0], lib->symbols[i], lib->package);
		memcpy((char *)functions + i * sizeof(function), &function, sizeof(function));
	}
	return 0;
}

#endif
